import { CircleAlert, CircleCheck, Info, type LucideIcon, TriangleAlert } from 'lucide-react';
import type { ReactElement, ReactNode } from 'react';
import { escapeHidden } from '../../electron/protocol/text/hidden-characters.ts';

type Tone = 'muted' | 'good' | 'warn' | 'bad';

const ICONS: Record<Tone, LucideIcon> = { muted: Info, good: CircleCheck, warn: TriangleAlert, bad: CircleAlert };

export function Callout({ tone = 'muted', children }: { tone?: Tone; children: ReactNode }): ReactElement {
  const Icon = ICONS[tone];
  return (
    <div className={`callout ${tone}`} role={tone === 'bad' ? 'alert' : tone === 'good' ? 'status' : undefined}>
      <Icon />
      <div className="grow">{children}</div>
    </div>
  );
}

export function ErrorNote({ error }: { error: string | null }): ReactElement | null {
  return error ? <Callout tone="bad">{escapeHidden(error)}</Callout> : null;
}

export function WarningNote({ warning }: { warning?: string | null }): ReactElement | null {
  return warning ? <Callout tone="warn">{escapeHidden(warning)}</Callout> : null;
}
