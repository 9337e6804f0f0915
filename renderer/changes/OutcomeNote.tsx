import type { ReactElement, ReactNode } from 'react';
import type { HeldPath } from '../../electron/protocol/changes.ts';
import { plural } from '../../electron/protocol/format.ts';
import { Callout } from '../ui/Callout.tsx';
import type { Outcome } from './outcome.ts';
import { PathList } from './PathList.tsx';

interface Props {
  outcome: Outcome;
  /** Renders a button beside a path that was held back. */
  control?(held: HeldPath): ReactNode;
  /** Buttons for what the user can do next. */
  children?: ReactNode;
}

export function OutcomeNote({ outcome: { summary, held, heldStatus }, control, children }: Props): ReactElement {
  if (held.length === 0) {
    return (
      <Callout tone="good">
        <div className="row wrap offer">
          <p>{summary}</p>
          {children}
        </div>
      </Callout>
    );
  }
  return (
    <Callout tone="warn">
      <p role="status">
        {summary} {plural(held.length, 'change was', 'changes were')} {heldStatus ?? 'held back'}:
      </p>
      <PathList paths={held} control={control} />
      <div className="row after-list">{children}</div>
    </Callout>
  );
}
