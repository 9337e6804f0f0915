import { Check, ChevronRight, MessageSquarePlus, Trash2 } from 'lucide-react';
import { type ReactElement, useMemo, useRef, useState } from 'react';
import type { Change } from '../../electron/protocol/changes.ts';
import { visible, visibleLine } from '../../electron/protocol/visible.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../kit/Button.tsx';
import { Callout } from '../kit/Callout.tsx';
import { Name } from '../kit/Exact.tsx';
import { useArmed } from '../kit/useArmed.ts';
import { count } from '../kit/words.ts';
import { Conflict } from './Conflict.tsx';
import { FileContext, idOf } from './comments/comments.ts';
import { startComment, Thread } from './comments/Thread.tsx';
import type { Layout } from './documents/DocumentView.tsx';
import { FileBody } from './FileBody.tsx';
import { countsOf } from './hunks.ts';
import { KINDS } from './kinds.ts';
import { ResultTools } from './ResultTools.tsx';
import type { Selection } from './selection.ts';
import { useNear } from './useNear.ts';
import { isApplicable, type ReviewActions } from './useReviewActions.ts';

const WHOLE_FILE = { place: '', quote: '' };
const MOST_NAMED = 3;

function Companions({ changes }: { changes: readonly Change[] }): ReactElement {
  return (
    <p className="muted">
      Goes together with{' '}
      {changes.slice(0, MOST_NAMED).map(({ name }, at) => (
        <span key={name}>
          {at > 0 && ', '}
          <Name text={name} />
        </span>
      ))}
      {changes.length > MOST_NAMED && ` and ${count(changes.length - MOST_NAMED, 'other file')}`}
    </p>
  );
}

interface Props {
  task: string;
  change: Change;
  /** All the changes that are decided together with this change, itself included. */
  group: readonly Change[] | undefined;
  fingerprint: string;
  layout: Layout;
  open: boolean;
  viewed: boolean;
  /** Whether the diff is fetched at once. Otherwise it is fetched when the file comes near the viewport. */
  eager: boolean;
  onOpen(open: boolean): void;
  onViewed(viewed: boolean): void;
  actions: ReviewActions;
}

export function FileChange(props: Props): ReactElement {
  const { task, change, group, fingerprint, layout, open, viewed, eager, onOpen, onViewed, actions } = props;
  const { name, conflict, caution, blocked } = change;
  const companions = group?.filter((other) => other.name !== name) ?? [];
  const { words, tone } = KINDS[change.kind];
  const article = useRef<HTMLElement>(null);
  const [wasNear, setWasNear] = useState(false);
  useNear(article, (near) => near && setWasNear(true));
  // The buttons disarm when they move. A document above can take a minute to load, and then pushes this file down.
  const disabled = !useArmed(article, fingerprint) || actions.busy;
  const selection: Selection = { fingerprint, changes: [change], names: [name] };
  const shownName = visibleLine(name);
  const file = useMemo(() => ({ task, name }), [task, name]);
  const needsDiff = (open || conflict) && (eager || wasNear);
  const query = useQuery('changes/diff', needsDiff ? { task, names: [name] } : null, fingerprint);
  const diff = query.data?.find((each) => each.name === name && each.version === change.version);
  const counts = useMemo(() => countsOf(diff?.hunks ?? ''), [diff]);
  const merge = query.stale || query.error || group ? null : (diff?.merge ?? null);
  const isWide = layout !== 'narrow';

  /** Keeps the sticky header visible. Collapsing the file would otherwise scroll it away with the lines below it. */
  function keepHeaderVisible(): void {
    requestAnimationFrame(() => article.current?.firstElementChild?.scrollIntoView({ block: 'nearest' }));
  }

  return (
    <article ref={article} className="file" aria-label={shownName} data-name={name}>
      <header className="row">
        <button
          type="button"
          className="file-toggle row grow"
          aria-expanded={open}
          onClick={() => {
            onOpen(!open);
            keepHeaderVisible();
          }}
        >
          <ChevronRight className="chevron muted" />
          <Name className="grow" text={change.type === 'folder' ? `${name}/` : name} />
          {isWide && !query.stale && !diff?.document && counts.hunks > 0 && (
            <span className="file-counts small">
              <span className="good">+{counts.added.toLocaleString('en')}</span>{' '}
              <span className="bad">−{counts.removed.toLocaleString('en')}</span>
            </span>
          )}
          <span className={`tag ${tone}`}>{change.type === 'link' ? `${words} link` : words}</span>
        </button>
        {isWide && (
          <label className="file-viewed row small muted">
            <input
              type="checkbox"
              checked={viewed}
              onChange={() => {
                onViewed(!viewed);
                keepHeaderVisible();
              }}
            />
            Viewed
          </label>
        )}
        {isWide && (
          <Button
            variant="quiet"
            icon={MessageSquarePlus}
            label={`Comment on ${shownName}`}
            data-comment={idOf(name, WHOLE_FILE)}
            onClick={() => startComment(file, WHOLE_FILE, article.current)}
          />
        )}
        <Button
          variant="quiet"
          icon={Check}
          label={`Apply ${shownName}`}
          singleClick
          disabled={disabled || !isApplicable(change) || (needsDiff && !diff && !query.error)}
          onClick={() => actions.apply(selection)}
        >
          {isWide && 'Apply'}
        </Button>
        <Button
          variant="quiet"
          icon={Trash2}
          label={`Discard ${shownName}`}
          singleClick
          disabled={disabled}
          onClick={() => actions.discard(selection)}
        />
      </header>
      {!open && change.from !== undefined && (
        <p className="file-flags small muted">
          Was <Name text={change.from} />
        </p>
      )}
      {(blocked || caution || conflict || group || change.withheld) && (
        <div className="file-flags stack small">
          {group && <Companions changes={companions} />}
          {change.withheld && (
            <p className="muted">Kept out of the sandbox since this change was made. You can still apply it.</p>
          )}
          {blocked && <Callout tone="bad">Cannot be applied. {visible(blocked)}</Callout>}
          {caution && !blocked && <Callout tone="warn">{visible(caution)}</Callout>}
          {conflict && (
            <Conflict
              change={change}
              companions={companions}
              fingerprint={fingerprint}
              merge={merge}
              disabled={disabled}
              actions={actions}
            />
          )}
        </div>
      )}
      <FileContext value={file}>
        <Thread anchor={WHOLE_FILE} />
        {open && (
          <FileBody
            task={task}
            change={change}
            query={query}
            diff={diff}
            hasSelectableHunks={Boolean(diff?.divisible) && counts.hunks > 1}
            selection={selection}
            layout={layout}
            disabled={disabled}
            actions={actions}
          />
        )}
      </FileContext>
      {open && change.type === 'file' && change.kind !== 'deleted' && <ResultTools task={task} name={name} />}
    </article>
  );
}
