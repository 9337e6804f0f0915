import { Redo2 } from 'lucide-react';
import { type ReactElement, useId, useState } from 'react';
import type { Checkpoint } from '../../../electron/protocol/changes.ts';
import { plural } from '../../../electron/protocol/format.ts';
import type { Task } from '../../../electron/protocol/task.ts';
import { Button } from '../../ui/Button.tsx';
import { Callout } from '../../ui/Callout.tsx';
import { ConfirmDialog } from '../../ui/Dialog.tsx';
import { formatDateTime } from '../../ui/format.ts';
import { isTurnUnderWay } from '../isTurnUnderWay.ts';
import { formatTurnTitle } from './checkpoints.ts';
import { moveToCheckpoint, type RewindResult } from './moveToCheckpoint.ts';

export function ForwardMark({ turns, onChoose }: { turns: number; onChoose(): void }): ReactElement {
  return (
    <div className="rewind-mark row">
      <span className="small muted">{plural(turns, 'rewound turn')}</span>
      <Button variant="quiet" className="small" icon={Redo2} onClick={onChoose}>
        Go forward…
      </Button>
    </div>
  );
}

interface Props {
  task: Task;
  /** The rewound checkpoints, newest first. */
  checkpoints: readonly Checkpoint[];
  onMoved(result: RewindResult): void;
  onClose(): void;
}

export function ForwardDialog({ task, checkpoints, onMoved, onClose }: Props): ReactElement {
  const [chosen, setChosen] = useState(checkpoints[0]?.number ?? 0);
  const group = useId();
  return (
    <ConfirmDialog
      title="Go forward to a rewound turn?"
      verb="Go forward"
      variant="primary"
      cancellable
      onConfirm={(cancelled) => moveToCheckpoint(task, chosen, 'forward', cancelled).then(onMoved)}
      onClose={onClose}
    >
      <p>
        The chat and the task's copies of your folders become what they were at the end of the turn that you choose.
        What the task has done in its place goes to the trash, and jobs that began there are stopped.
        {isTurnUnderWay(task) && ' The turn that is under way is stopped first.'}
      </p>
      <fieldset className="rewound-turns" aria-label="Rewound turns">
        {checkpoints.map((checkpoint) => (
          <label key={checkpoint.number} className="row">
            <input
              type="radio"
              name={group}
              checked={checkpoint.number === chosen}
              onChange={() => setChosen(checkpoint.number)}
            />
            <span className="clip grow">{formatTurnTitle(checkpoint)}</span>
            <span className="small muted">{formatDateTime(checkpoint.createdAt)}</span>
          </label>
        ))}
      </fieldset>
      <Callout>Your real folder does not change.</Callout>
    </ConfirmDialog>
  );
}
