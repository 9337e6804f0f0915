import { getAgentLabel } from '../../electron/protocol/agents.ts';
import { Bullets } from '../ui/Bullets.tsx';
import './settings.css';
import { Check } from 'lucide-react';
import type { ReactElement } from 'react';
import { getModeSummary, hasFullAccess } from '../../electron/protocol/isolation.ts';
import { ALWAYS_ASKS, ALWAYS_REFUSED, MODES, Mode } from '../../electron/protocol/modes.ts';
import type { Isolation, TaskAgent } from '../../electron/protocol/task.ts';
import { useMutation } from '../engine/useMutation.ts';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { Dialog } from '../ui/Dialog.tsx';

interface Props {
  current: Mode;
  isolation: Isolation;
  agent: TaskAgent | null;
  onChoose(mode: Mode): Promise<unknown>;
  onClose(): void;
}

function Limits({ title, items }: { title: string; items: readonly string[] }): ReactElement {
  return (
    <section className="small">
      <h3>{title}</h3>
      <Bullets items={items} muted />
    </section>
  );
}

export function ModeDialog({ current, isolation, agent, onChoose, onClose }: Props): ReactElement {
  const { error, run } = useMutation();
  return (
    <Dialog title="How much may the agent do without asking?" onClose={onClose}>
      <div>
        {Mode.options.map((mode) => (
          <button
            key={mode}
            type="button"
            className="mode row"
            aria-pressed={mode === current}
            data-initial={mode === current || undefined}
            onClick={(event) => event.detail < 2 && run(() => onChoose(mode).then(onClose))}
          >
            <span className="grow">
              <strong>{MODES[mode].label}</strong>
              <span className="small muted">{getModeSummary(mode, isolation, agent)}</span>
            </span>
            {mode === current && <Check className="accent" />}
          </button>
        ))}
      </div>
      <ErrorNote error={error} />
      <div className="mode-limits stack">
        {hasFullAccess(isolation) && <Callout tone="bad">With full access, none of this binds a command.</Callout>}
        {agent && (
          <Callout>
            {getAgentLabel(agent.name)} chooses what it asks about. Whatever it does in the sandbox, the limits below
            hold for what reaches your folder.
          </Callout>
        )}
        <Limits title="Refused even with full autonomy" items={ALWAYS_REFUSED} />
        <Limits title="Still asked with full autonomy" items={ALWAYS_ASKS} />
      </div>
    </Dialog>
  );
}
