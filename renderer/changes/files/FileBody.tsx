import { Check, Trash2 } from 'lucide-react';
import { type ReactElement, useRef, useState } from 'react';
import type { Change, FileDiff } from '../../../electron/protocol/changes.ts';
import { escapeHidden } from '../../../electron/protocol/text/hidden-characters.ts';
import { call } from '../../engine/connection.ts';
import type { Query } from '../../engine/useQuery.ts';
import { Button } from '../../ui/Button.tsx';
import { ErrorNote } from '../../ui/Callout.tsx';
import { Segmented } from '../../ui/Field.tsx';
import { guessLanguage } from '../../ui/highlight/highlight.ts';
import { Progress } from '../../ui/Spinner.tsx';
import { useArmed } from '../../ui/useArmed.ts';
import { Diff } from '../diff/Diff.tsx';
import { type DiffLayout, DocumentView } from '../documents/DocumentView.tsx';
import type { Selection } from '../selection.ts';
import type { ReviewActions } from '../useReviewActions.ts';

interface Props {
  task: string;
  change: Change;
  query: Query<FileDiff[]>;
  diff: FileDiff | undefined;
  /** Whether the change has several hunks that can be applied or discarded separately. */
  hasSelectableHunks: boolean;
  /** A selection of this whole change and nothing else. */
  selection: Selection;
  layout: DiffLayout;
  disabled: boolean;
  actions: ReviewActions;
}

export function FileBody(props: Props): ReactElement {
  const { task, change, query, diff, hasSelectableHunks, selection, layout, disabled, actions } = props;
  const { error, stale } = query;
  const { name, version } = change;
  const [view, setView] = useState<'document' | 'text'>('document');
  const hunks = diff?.hunks ?? '';
  const notes = hunks || diff?.notes.length ? (diff?.notes ?? []) : ['There is no text to compare.'];
  const asDocument = Boolean(diff?.document) && (view === 'document' || !hunks);
  const ref = useRef<HTMLDivElement>(null);
  // A stale diff may number its hunks differently from the review whose fingerprint would be sent with the number.
  const hunksDisabled = !useArmed(ref, hunks) || disabled || stale;

  function controls(hunk: number): ReactElement {
    const buttonProps = { variant: 'quiet', className: 'small', singleClick: true } as const;
    return (
      <>
        <Button
          {...buttonProps}
          icon={Check}
          label={`Apply part ${hunk + 1}`}
          disabled={hunksDisabled || change.blocked !== null}
          onClick={() => actions.apply({ ...selection, hunk })}
        >
          Apply
        </Button>
        <Button
          {...buttonProps}
          icon={Trash2}
          label={`Discard part ${hunk + 1}`}
          disabled={hunksDisabled}
          onClick={() => actions.discard({ ...selection, hunk })}
        >
          Discard…
        </Button>
      </>
    );
  }

  return (
    <div ref={ref} className={`file-diff ${diff || error ? '' : 'awaited'}`}>
      {(error || !diff || notes.length > 0) && (
        <div className="file-notes stack small muted">
          <ErrorNote error={error} />
          {!diff && !error && <Progress>Comparing…</Progress>}
          {diff && notes.map((note) => <p key={note}>{escapeHidden(note)}</p>)}
        </div>
      )}
      {diff?.document && hunks && (
        <div className="file-views row">
          <Segmented<typeof view>
            label="View"
            value={view}
            options={{ document: diff.document === 'csv' ? 'Cells' : 'Contents', text: 'Text of the file' }}
            onChange={setView}
          />
        </div>
      )}
      {asDocument && !error && (
        <DocumentView task={task} name={name} version={version} modified={change.kind === 'modified'} layout={layout} />
      )}
      {hunks && !asDocument && !error && (
        <Diff
          hunks={hunks}
          language={guessLanguage(name)}
          split={layout === 'split' && change.kind === 'modified'}
          controls={hasSelectableHunks ? controls : undefined}
          read={(from, count) => call('changes/lines', { task, name, version, from, count })}
        />
      )}
    </div>
  );
}
