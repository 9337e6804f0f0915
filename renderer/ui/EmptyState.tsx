import type { LucideIcon } from 'lucide-react';
import type { ReactElement, ReactNode } from 'react';

interface Props {
  icon: LucideIcon;
  title: string;
  children: ReactNode;
}

export function EmptyState({ icon: Icon, title, children }: Props): ReactElement {
  return (
    <div className="empty">
      <Icon />
      <strong>{title}</strong>
      <p className="muted">{children}</p>
    </div>
  );
}
