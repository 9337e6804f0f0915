import { Check, ChevronRight, Trash2 } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { Change, ChangeKind } from '../../electron/protocol/changes.ts';
import { visible, visibleLine } from '../../electron/protocol/visible.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../kit/Button.tsx';
import { Callout, Trouble } from '../kit/Callout.tsx';
import { Name } from '../kit/Exact.tsx';
import { Progress } from '../kit/Spinner.tsx';
import { Diff } from './Diff.tsx';
import { isApplicable, type ReviewActions, type Selection } from './useReviewActions.ts';

const KINDS: Record<ChangeKind, { words: string; tone: string }> = {
  added: { words: 'Added', tone: 'good' },
  modified: { words: 'Modified', tone: 'accent' },
  renamed: { words: 'Renamed', tone: 'accent' },
  deleted: { words: 'Deleted', tone: 'bad' },
};

function FileDiff({ task, name, fingerprint }: { task: string; name: string; fingerprint: string }): ReactElement {
  const { data, error } = useQuery('changes/diff', { task, names: [name] }, fingerprint);
  const diff = data?.find((file) => file.name === name);
  const notes = diff?.hunks || diff?.notes.length ? diff.notes : ['There is no text to compare.'];
  return (
    <div className="file-diff">
      {(error || !data || notes.length > 0) && (
        <div className="file-notes stack small muted">
          <Trouble error={error} />
          {!data && !error && <Progress>Comparing…</Progress>}
          {data && notes.map((note) => <p key={note}>{visible(note)}</p>)}
        </div>
      )}
      {diff?.hunks && !error && <Diff hunks={diff.hunks} />}
    </div>
  );
}

interface Props {
  task: string;
  change: Change;
  fingerprint: string;
  startsOpen: boolean;
  disabled: boolean;
  actions: ReviewActions;
}

export function FileChange({ task, change, fingerprint, startsOpen, disabled, actions }: Props): ReactElement {
  const [open, setOpen] = useState(startsOpen);
  const { name, conflict, caution, blocked } = change;
  const { words, tone } = KINDS[change.kind];
  const selection: Selection = { fingerprint, changes: [change], names: [name] };
  const shownName = visibleLine(name);
  const guarded = { decisive: true, disabled };

  return (
    <article className="file" aria-label={shownName}>
      <header className="row">
        <button type="button" className="file-toggle row grow" aria-expanded={open} onClick={() => setOpen(!open)}>
          <ChevronRight className="chevron muted" />
          <Name className="grow" text={change.type === 'folder' ? `${name}/` : name} />
          <span className={`tag ${tone}`}>{change.type === 'link' ? `${words} link` : words}</span>
        </button>
        <Button
          look="quiet"
          icon={Check}
          label={`Apply ${shownName}`}
          decisive
          disabled={disabled || !isApplicable(change)}
          onClick={() => actions.apply(selection)}
        />
        <Button
          look="quiet"
          icon={Trash2}
          label={`Discard ${shownName}`}
          {...guarded}
          onClick={() => actions.discard(selection)}
        />
      </header>
      {!open && change.from !== undefined && (
        <p className="file-flags small muted">
          Was <Name text={change.from} />
        </p>
      )}
      {(blocked || caution || conflict) && (
        <div className="file-flags stack small">
          {blocked && <Callout tone="bad">Cannot be applied. {visible(blocked)}</Callout>}
          {caution && !blocked && <Callout tone="warn">{visible(caution)}</Callout>}
          {conflict && (
            <Callout tone="warn">
              <div className="stack">
                This also changed in your folder. Choose which version to keep.
                <div className="row wrap">
                  <Button {...guarded} onClick={() => actions.resolve(name, fingerprint, 'host')}>
                    Keep mine
                  </Button>
                  <Button {...guarded} onClick={() => actions.resolve(name, fingerprint, 'task')}>
                    Keep the task's
                  </Button>
                </div>
              </div>
            </Callout>
          )}
        </div>
      )}
      {open && <FileDiff task={task} name={name} fingerprint={fingerprint} />}
    </article>
  );
}
