import type { ReactElement } from 'react';
import { plural } from '../../../electron/protocol/format.ts';
import type { Task } from '../../../electron/protocol/task.ts';
import { toast } from '../../app/Toast.tsx';
import { OutcomeNote } from '../../changes/OutcomeNote.tsx';
import { useMutation } from '../../engine/useMutation.ts';
import { Button } from '../../ui/Button.tsx';
import { ErrorNote } from '../../ui/Callout.tsx';
import { moveToCheckpoint, type RewindResult } from './moveToCheckpoint.ts';

const WORDS = {
  back: { whole: 'Rewound.', part: 'Partly rewound.', verb: 'went back' },
  forward: { whole: 'Went forward.', part: 'Went partly forward.', verb: 'came back' },
};

function describeMove({ direction, restored, held, stoppedTurn }: RewindResult): string {
  const isWhole = held.length === 0;
  if (direction === 'cancelled') {
    const state = isWhole ? 'The chat and the copy are as they were.' : 'The chat is as it was.';
    return `Cancelled. ${state}${stoppedTurn ? ' The turn had been stopped already.' : ''}`;
  }
  const { whole, part, verb } = WORDS[direction];
  const files = restored.length > 0 ? ` ${plural(restored.length, 'change')} ${verb} in the task's copy.` : '';
  return `${isWhole ? whole : part}${files} Your folder has not changed.`;
}

interface Props {
  task: Task;
  moved: RewindResult;
  /** Whether the checkpoint that the task came from is still in the trash, so that the rewind can be undone. */
  canReturn: boolean;
  onMoved(result: RewindResult): void;
}

/** Shows the result of a rewind or of going forward, and offers to undo a rewind. */
export function RewindNote({ task, moved, canReturn, onMoved }: Props): ReactElement {
  const { direction, held, from } = moved;
  const { busy, error, run } = useMutation(toast);
  return (
    <>
      <OutcomeNote
        outcome={{
          summary: describeMove(moved),
          held,
          heldStatus: direction === 'back' ? 'not rewound' : 'not restored',
        }}
      >
        {direction === 'back' && canReturn && (
          <Button
            className="small"
            singleClick
            disabled={busy}
            onClick={() => run(() => moveToCheckpoint(task, from, 'forward').then(onMoved))}
          >
            Undo the rewind
          </Button>
        )}
      </OutcomeNote>
      <ErrorNote error={error} />
    </>
  );
}
