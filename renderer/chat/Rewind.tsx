import { History, Pencil } from 'lucide-react';
import { memo, type ReactElement } from 'react';
import type { Checkpoint } from '../../electron/protocol/changes.ts';
import type { Result } from '../../electron/protocol/methods.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { visibleLine } from '../../electron/protocol/visible.ts';
import { PathList } from '../changes/PathList.tsx';
import { call } from '../engine/connection.ts';
import { Button } from '../kit/Button.tsx';
import { Callout } from '../kit/Callout.tsx';
import { Confirm } from '../kit/Dialog.tsx';
import { count } from '../kit/words.ts';

export type Rewound = Result<'checkpoint/rewind'>;

function placeOf({ number, title }: Checkpoint): string {
  return number === 0 ? 'the start' : `the end of the turn “${visibleLine(title.replace(/\s+/g, ' '))}”`;
}

interface MarkProps {
  checkpoint: Checkpoint;
  /** The id of the request that follows it. */
  request: string;
  onChoose(what: 'rewind' | 'edit', request: string, checkpoint: Checkpoint): void;
}

export const RewindMark = memo(function RewindMark({ checkpoint, request, onChoose }: MarkProps): ReactElement {
  return (
    <div className="rewind-mark row">
      <Button
        look="quiet"
        className="small"
        icon={History}
        title={`Go back to ${placeOf(checkpoint)}`}
        onClick={() => onChoose('rewind', request, checkpoint)}
      >
        Rewind to here
      </Button>
      <Button look="quiet" className="small" icon={Pencil} onClick={() => onChoose('edit', request, checkpoint)}>
        Edit and resend
      </Button>
    </div>
  );
});

export function Consequences({ task, checkpoint }: { task: Task; checkpoint: Checkpoint }): ReactElement {
  return (
    <>
      <p>
        The task goes back to {placeOf(checkpoint)}. The chat after that is deleted, with the files that were attached
        or offered in it. So are the later changes to its copies of your folders, but nothing else in its sandbox. Jobs
        that began since are stopped. This cannot be undone.
        {(task.state === 'running' || task.state === 'waiting') && ' The turn that is under way is stopped first.'}
      </p>
      <Callout>Your real folder does not change. What you have already applied stays there.</Callout>
    </>
  );
}

interface QuestionProps {
  task: Task;
  checkpoint: Checkpoint;
  onRewound(result: Rewound): void;
  onClose(): void;
}

export function RewindQuestion({ task, checkpoint, onRewound, onClose }: QuestionProps): ReactElement {
  const rewind = (): Promise<void> =>
    call('checkpoint/rewind', { task: task.id, number: checkpoint.number }).then(onRewound);
  return (
    <Confirm title="Rewind this task?" verb="Rewind" onConfirm={rewind} onClose={onClose}>
      <Consequences task={task} checkpoint={checkpoint} />
    </Confirm>
  );
}

export function RewindNote({ result: { restored, held } }: { result: Rewound }): ReactElement {
  const files = restored.length > 0 ? `${count(restored.length, 'path')} went back in the task's copy. ` : '';
  const summary = `${files}Your folder has not changed.`;
  if (held.length === 0) return <Callout tone="good">Rewound. {summary}</Callout>;
  return (
    <Callout tone="warn">
      <p role="status">
        Partly rewound. {summary} {count(held.length, 'path')} could not go back:
      </p>
      <PathList paths={held} />
    </Callout>
  );
}
