import { type ReactElement, useRef } from 'react';
import type { Review } from '../../electron/protocol/changes.ts';
import { Button } from '../kit/Button.tsx';
import { Capped } from '../kit/Capped.tsx';
import { useArmed } from '../kit/useArmed.ts';
import { count } from '../kit/words.ts';
import { FileChange } from './FileChange.tsx';
import { isApplicable, type ReviewActions } from './useReviewActions.ts';

/** Each open file costs a request, so a longer review starts as a list. */
const MOST_OPEN = 8;

interface Props {
  task: string;
  review: Review;
  actions: ReviewActions;
}

export function ChangeList({ task, review, actions }: Props): ReactElement {
  const { fingerprint, changes, undoable } = review;
  const buttons = useRef<HTMLDivElement>(null);
  const disabled = !useArmed(buttons, fingerprint) || actions.busy;
  const applicable = changes.filter(isApplicable).length;
  const all = { fingerprint, changes };

  return (
    <>
      <p>
        {undoable > 0
          ? 'Earlier changes are in your folder; these are not.'
          : 'Nothing in your folder has changed yet.'}{' '}
        <strong className="clip">Review {count(changes.length, 'change')}.</strong>
      </p>
      <div ref={buttons} className="row">
        <Button look="primary" decisive disabled={disabled || applicable === 0} onClick={() => actions.apply(all)}>
          {applicable === changes.length || applicable === 0 ? 'Apply all' : `Apply ${applicable} of ${changes.length}`}
        </Button>
        <Button decisive disabled={disabled} onClick={() => actions.discard(all)}>
          Discard all…
        </Button>
      </div>
      <Capped items={changes} step={100}>
        {(shown) =>
          shown.map((change) => (
            <FileChange
              key={change.name}
              task={task}
              change={change}
              fingerprint={fingerprint}
              startsOpen={changes.length <= MOST_OPEN}
              disabled={disabled}
              actions={actions}
            />
          ))
        }
      </Capped>
    </>
  );
}
