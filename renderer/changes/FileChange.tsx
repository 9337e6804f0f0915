import { Check, ChevronRight, Trash2 } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { Change, ChangeKind } from '../../electron/protocol/changes.ts';
import { visible, visibleLine } from '../../electron/protocol/visible.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../kit/Button.tsx';
import { Callout } from '../kit/Callout.tsx';
import { Name } from '../kit/Exact.tsx';
import { Conflict } from './Conflict.tsx';
import { FileBody } from './FileBody.tsx';
import { ResultTools } from './ResultTools.tsx';
import { isApplicable, type ReviewActions, type Selection } from './useReviewActions.ts';

const KINDS: Record<ChangeKind, { words: string; tone: string }> = {
  added: { words: 'Added', tone: 'good' },
  modified: { words: 'Modified', tone: 'accent' },
  renamed: { words: 'Renamed', tone: 'accent' },
  deleted: { words: 'Deleted', tone: 'bad' },
};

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
  const query = useQuery('changes/diff', open || conflict ? { task, names: [name] } : null, fingerprint);
  const diff = query.data?.find((file) => file.name === name);
  const merge = query.stale || query.error ? null : (diff?.merge ?? null);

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
          decisive
          disabled={disabled}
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
            <Conflict name={name} fingerprint={fingerprint} merge={merge} disabled={disabled} actions={actions} />
          )}
        </div>
      )}
      {open && <FileBody query={query} diff={diff} selection={selection} disabled={disabled} actions={actions} />}
      {open && change.type === 'file' && change.kind !== 'deleted' && <ResultTools task={task} name={name} />}
    </article>
  );
}
