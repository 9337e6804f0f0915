import { Check, Trash2 } from 'lucide-react';
import { type ReactElement, useMemo, useRef } from 'react';
import type { FileDiff } from '../../electron/protocol/changes.ts';
import { visible } from '../../electron/protocol/visible.ts';
import type { Query } from '../engine/useQuery.ts';
import { Button } from '../kit/Button.tsx';
import { Trouble } from '../kit/Callout.tsx';
import { Progress } from '../kit/Spinner.tsx';
import { useArmed } from '../kit/useArmed.ts';
import { Diff } from './Diff.tsx';
import { countHunks } from './hunks.ts';
import type { ReviewActions, Selection } from './useReviewActions.ts';

interface Props {
  query: Query<FileDiff[]>;
  diff: FileDiff | undefined;
  /** The whole of this one change. */
  selection: Selection;
  disabled: boolean;
  actions: ReviewActions;
}

export function FileBody({ query: { data, error, stale }, diff, selection, disabled, actions }: Props): ReactElement {
  const notes = diff?.hunks || diff?.notes.length ? diff.notes : ['There is no text to compare.'];
  const hunks = diff?.hunks ?? '';
  const divisible = useMemo(() => diff?.divisible && countHunks(diff.hunks) > 1, [diff]);
  const ref = useRef<HTMLDivElement>(null);
  // A stale diff numbers its hunks otherwise than the review whose fingerprint would be sent with them.
  const waiting = !useArmed(ref, hunks) || disabled || stale;
  const blocked = selection.changes.some((change) => change.blocked);

  function controls(hunk: number): ReactElement {
    const look = { look: 'quiet', className: 'small', decisive: true } as const;
    return (
      <>
        <Button
          {...look}
          icon={Check}
          label={`Apply part ${hunk + 1}`}
          disabled={waiting || blocked}
          onClick={() => actions.apply({ ...selection, hunk })}
        >
          Apply
        </Button>
        <Button
          {...look}
          icon={Trash2}
          label={`Discard part ${hunk + 1}`}
          disabled={waiting}
          onClick={() => actions.discard({ ...selection, hunk })}
        >
          Discard…
        </Button>
      </>
    );
  }

  return (
    <div ref={ref} className="file-diff">
      {(error || !data || notes.length > 0) && (
        <div className="file-notes stack small muted">
          <Trouble error={error} />
          {!data && !error && <Progress>Comparing…</Progress>}
          {data && notes.map((note) => <p key={note}>{visible(note)}</p>)}
        </div>
      )}
      {hunks && !error && <Diff hunks={hunks} controls={divisible ? controls : undefined} />}
    </div>
  );
}
