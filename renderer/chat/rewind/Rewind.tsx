import { History, Pencil } from 'lucide-react';
import { memo, type ReactElement } from 'react';
import type { Checkpoint } from '../../../electron/protocol/changes.ts';
import type { Task } from '../../../electron/protocol/task.ts';
import { TRASH_RETENTION } from '../../trash/retention.ts';
import { Button } from '../../ui/Button.tsx';
import { Callout } from '../../ui/Callout.tsx';
import { ConfirmDialog } from '../../ui/Dialog.tsx';
import { isTurnUnderWay } from '../isTurnUnderWay.ts';
import { describeCheckpoint } from './checkpoints.ts';
import { moveToCheckpoint, type RewindResult } from './moveToCheckpoint.ts';

interface MarkProps {
  checkpoint: Checkpoint;
  /** The id of the request that follows the checkpoint. */
  request: string;
  onChoose(what: 'rewind' | 'edit', request: string, checkpoint: Checkpoint): void;
}

export const RewindMark = memo(function RewindMark({ checkpoint, request, onChoose }: MarkProps): ReactElement {
  return (
    <div className="rewind-mark row">
      <Button
        variant="quiet"
        className="small"
        icon={History}
        title={`Go back to ${describeCheckpoint(checkpoint)}`}
        onClick={() => onChoose('rewind', request, checkpoint)}
      >
        Rewind to here
      </Button>
      <Button variant="quiet" className="small" icon={Pencil} onClick={() => onChoose('edit', request, checkpoint)}>
        Edit and resend
      </Button>
    </div>
  );
});

export function RewindConsequences({ task, checkpoint }: { task: Task; checkpoint: Checkpoint }): ReactElement {
  return (
    <>
      <p>
        The task goes back to {describeCheckpoint(checkpoint)}. The chat after that goes to the trash, with its files
        and the later changes to the task's copies of your folders. You can go forward again {TRASH_RETENTION}.
      </p>
      <p>
        {isTurnUnderWay(task) && 'The turn that is under way is stopped first. '}Jobs that began since are stopped.{' '}
        {task.agent && 'The agent starts afresh, with a recap of the chat up to here. '}Nothing else in the sandbox
        changes.
      </p>
      <Callout>
        Your real folder does not change. What you have applied since stays there: the review offers to take it back
        out, and never does so unasked.
      </Callout>
    </>
  );
}

interface DialogProps {
  task: Task;
  checkpoint: Checkpoint;
  onMoved(result: RewindResult): void;
  onClose(): void;
}

export function RewindDialog({ task, checkpoint, onMoved, onClose }: DialogProps): ReactElement {
  return (
    <ConfirmDialog
      title="Rewind this task?"
      verb="Rewind"
      variant="primary"
      cancellable
      onConfirm={(cancelled) => moveToCheckpoint(task, checkpoint.number, 'back', cancelled).then(onMoved)}
      onClose={onClose}
    >
      <RewindConsequences task={task} checkpoint={checkpoint} />
    </ConfirmDialog>
  );
}
