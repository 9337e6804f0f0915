import { History, Pencil } from 'lucide-react';
import { memo, type ReactElement } from 'react';
import type { Checkpoint } from '../../electron/protocol/changes.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { Button } from '../kit/Button.tsx';
import { Callout } from '../kit/Callout.tsx';
import { Confirm } from '../kit/Dialog.tsx';
import { KEPT } from '../trash/words.ts';
import { placeOf } from './checkpoints.ts';
import { isTurnUnderWay } from './isTurnUnderWay.ts';
import { type Moved, moveTo } from './moveTo.ts';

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
        title={`Go back to ${placeOf(checkpoint)}`}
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

export function Consequences({ task, checkpoint }: { task: Task; checkpoint: Checkpoint }): ReactElement {
  return (
    <>
      <p>
        The task goes back to {placeOf(checkpoint)}. The chat after that goes to the trash, with its files and the later
        changes to the task's copies of your folders. You can go forward again {KEPT}.
      </p>
      <p>
        {isTurnUnderWay(task) && 'The turn that is under way is stopped first. '}Jobs that began since are stopped.
        Nothing else in the sandbox changes.
      </p>
      <Callout>
        Your real folder does not change. What you have applied since stays there: the review offers to take it back
        out, and never does so unasked.
      </Callout>
    </>
  );
}

interface QuestionProps {
  task: Task;
  checkpoint: Checkpoint;
  onMoved(result: Moved): void;
  onClose(): void;
}

export function RewindQuestion({ task, checkpoint, onMoved, onClose }: QuestionProps): ReactElement {
  return (
    <Confirm
      title="Rewind this task?"
      verb="Rewind"
      variant="primary"
      cancellable
      onConfirm={(cancelled) => moveTo(task, checkpoint.number, 'back', cancelled).then(onMoved)}
      onClose={onClose}
    >
      <Consequences task={task} checkpoint={checkpoint} />
    </Confirm>
  );
}
