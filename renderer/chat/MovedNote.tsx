import type { ReactElement } from 'react';
import type { Task } from '../../electron/protocol/task.ts';
import { toast } from '../app/Toast.tsx';
import { OutcomeNote } from '../changes/OutcomeNote.tsx';
import { useAttempt } from '../engine/useAttempt.ts';
import { Button } from '../kit/Button.tsx';
import { Trouble } from '../kit/Callout.tsx';
import { count } from '../kit/words.ts';
import { type Moved, moveTo } from './moveTo.ts';

const WORDS = {
  back: { whole: 'Rewound.', part: 'Partly rewound.', paths: 'went back' },
  forward: { whole: 'Went forward.', part: 'Went partly forward.', paths: 'came back' },
};

function summaryOf({ direction, restored, held, stoppedTurn }: Moved): string {
  const isWhole = held.length === 0;
  if (direction === 'cancelled') {
    const state = isWhole ? 'The chat and the copy are as they were.' : 'The chat is as it was.';
    return `Cancelled. ${state}${stoppedTurn ? ' The turn had been stopped already.' : ''}`;
  }
  const { whole, part, paths } = WORDS[direction];
  const files = restored.length > 0 ? ` ${count(restored.length, 'path')} ${paths} in the task's copy.` : '';
  return `${isWhole ? whole : part}${files} Your folder has not changed.`;
}

interface Props {
  task: Task;
  moved: Moved;
  /** Whether the checkpoint that the task came from is still in the trash, so that the rewind can be undone. */
  canReturn: boolean;
  onMoved(result: Moved): void;
}

/** Shows the result of a rewind or of going forward, and offers to undo a rewind. */
export function MovedNote({ task, moved, canReturn, onMoved }: Props): ReactElement {
  const { direction, held, from } = moved;
  const { busy, error, run } = useAttempt(toast);
  return (
    <>
      <OutcomeNote
        outcome={{ summary: summaryOf(moved), held, heldStatus: direction === 'back' ? 'not rewound' : 'not restored' }}
      >
        {direction === 'back' && canReturn && (
          <Button
            className="small"
            singleClick
            disabled={busy}
            onClick={() => run(() => moveTo(task, from, 'forward').then(onMoved))}
          >
            Undo the rewind
          </Button>
        )}
      </OutcomeNote>
      <Trouble error={error} />
    </>
  );
}
