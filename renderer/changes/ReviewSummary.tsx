import { type ReactElement, useRef } from 'react';
import type { Change, Review } from '../../electron/protocol/changes.ts';
import { plural } from '../../electron/protocol/format.ts';
import { hasFullAccess } from '../../electron/protocol/isolation.ts';
import { useView } from '../app/view.ts';
import { useOverview } from '../engine/store.ts';
import { Button } from '../ui/Button.tsx';
import { useArmed } from '../ui/useArmed.ts';
import { isApplicable, type ReviewActions } from './useReviewActions.ts';

interface Props {
  review: Review;
  /** The changes that pass the filter. The buttons never affect the others. */
  shown: Change[];
  actions: ReviewActions;
}

export function ReviewSummary({ review, shown, actions }: Props): ReactElement {
  const { fingerprint, changes, undoable } = review;
  const buttons = useRef<HTMLDivElement>(null);
  const disabled = !useArmed(buttons, `${fingerprint} ${shown.length}`) || actions.busy || shown.length === 0;
  const applicable = shown.filter(isApplicable).length;
  const rewound = changes.filter((change) => change.rewound).length;
  const shownTask = useView((view) => view.task);
  const isFull = useOverview(({ tasks }) => hasFullAccess(tasks.find(({ id }) => id === shownTask)?.isolation));
  const isDelivered = changes.every(({ folder }) =>
    review.repositories.some((each) => each.folder === folder && each.branch?.upToDate),
  );
  const isAll = shown.length === changes.length;
  const selection = { fingerprint, changes: shown, names: isAll ? undefined : shown.map(({ name }) => name) };
  const all = isAll ? 'all' : `${shown.length.toLocaleString('en')} shown`;

  return (
    <div className="review-summary">
      <p>
        {undoable > 0
          ? 'Earlier changes are in your folder; these are not.'
          : isFull
            ? 'These are in the copy, and not in your folder yet.'
            : 'Nothing in your folder has changed yet.'}{' '}
        <strong className="clip">
          {isDelivered
            ? `${plural(changes.length, 'change')} taken as a branch.`
            : `Review ${plural(changes.length, 'change')}.`}
        </strong>
        {rewound > 0 &&
          ` After a rewind, ${plural(rewound, 'change')} would take applied work back out of your folder. Discard ${rewound === 1 ? 'it' : 'them'} to keep that work.`}
      </p>
      <div ref={buttons} className="row wrap">
        <Button
          variant={isDelivered ? 'plain' : 'primary'}
          singleClick
          disabled={disabled || applicable === 0}
          onClick={() => actions.apply(selection)}
        >
          {applicable === shown.length || applicable === 0 ? `Apply ${all}` : `Apply ${applicable} of ${shown.length}`}
        </Button>
        <Button singleClick disabled={disabled} onClick={() => actions.discard(selection)}>
          Discard {all}…
        </Button>
      </div>
    </div>
  );
}
