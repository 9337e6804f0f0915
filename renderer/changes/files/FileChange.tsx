import { Check, ChevronRight, MessageSquarePlus, Trash2 } from 'lucide-react';
import { type ReactElement, useMemo, useRef, useState } from 'react';
import type { Change } from '../../../electron/protocol/changes.ts';
import { plural } from '../../../electron/protocol/format.ts';
import { escapeHidden, escapeLine } from '../../../electron/protocol/text/hidden-characters.ts';
import { useQuery } from '../../engine/useQuery.ts';
import { Button } from '../../ui/Button.tsx';
import { Callout, WarningNote } from '../../ui/Callout.tsx';
import { UntrustedLine } from '../../ui/UntrustedText.tsx';
import { useArmed } from '../../ui/useArmed.ts';
import { useNearViewport } from '../../ui/useNearViewport.ts';
import { CommentedFileContext, getCommentId } from '../comments/comments.ts';
import { InlineComment, startComment } from '../comments/InlineComment.tsx';
import { countDiffLines } from '../diff/hunks.ts';
import type { DiffLayout } from '../documents/DocumentView.tsx';
import { getKindLabels } from '../kinds.ts';
import type { Selection } from '../selection.ts';
import { isApplicable, type ReviewActions } from '../useReviewActions.ts';
import { Conflict } from './Conflict.tsx';
import { FileBody } from './FileBody.tsx';
import { ResultButtons } from './ResultButtons.tsx';

const WHOLE_FILE = { place: '', quote: '' };
const MAX_NAMED = 3;

function Companions({ changes }: { changes: readonly Change[] }): ReactElement {
  return (
    <p className="muted">
      Goes together with{' '}
      {changes.slice(0, MAX_NAMED).map(({ name }, at) => (
        <span key={name}>
          {at > 0 && ', '}
          <UntrustedLine text={name} />
        </span>
      ))}
      {changes.length > MAX_NAMED && ` and ${plural(changes.length - MAX_NAMED, 'other file')}`}
    </p>
  );
}

interface Props {
  task: string;
  change: Change;
  /** All the changes that are decided together with this change, itself included. */
  group: readonly Change[] | undefined;
  fingerprint: string;
  layout: DiffLayout;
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
  const { name, folder, path, conflict, caution, blocked, movedFrom, movedTo } = change;
  const companions = group?.filter((other) => other.name !== name) ?? [];
  const notMoved = companions.filter((other) => other.name !== movedFrom && other.name !== movedTo);
  const { words, tone } = getKindLabels(change);
  const article = useRef<HTMLElement>(null);
  const [wasNear, setWasNear] = useState(false);
  useNearViewport(article, (near) => near && setWasNear(true));
  // The buttons disarm when they move. A document above can take a minute to load, and then pushes this file down.
  const disabled = !useArmed(article, fingerprint) || actions.busy;
  const selection: Selection = { fingerprint, changes: [change], names: [name] };
  const shownName = escapeLine(name);
  const file = useMemo(() => ({ task, name, folder, path }), [task, name, folder, path]);
  const needsDiff = (open || conflict) && (eager || wasNear);
  const query = useQuery('changes/diff', needsDiff ? { task, names: [name] } : null, fingerprint);
  const diff = query.data?.find((each) => each.name === name && each.version === change.version);
  const counts = useMemo(() => countDiffLines(diff?.hunks ?? ''), [diff]);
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
          <UntrustedLine className="grow" text={change.type === 'folder' ? `${name}/` : name} />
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
            data-comment={getCommentId(file, WHOLE_FILE)}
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
          Was <UntrustedLine text={change.from} />
        </p>
      )}
      {(blocked || caution || conflict || group || change.withheld) && (
        <div className="file-flags stack small">
          {movedTo && (
            <p>
              The task moved this to <UntrustedLine text={movedTo} />
            </p>
          )}
          {movedFrom && (
            <p>
              The task moved this here from <UntrustedLine text={movedFrom} />
            </p>
          )}
          {notMoved.length > 0 && <Companions changes={notMoved} />}
          {change.withheld && (
            <p className="muted">Kept out of the sandbox since this change was made. You can still apply it.</p>
          )}
          {blocked && <Callout tone="bad">Cannot be applied. {escapeHidden(blocked)}</Callout>}
          {!blocked && <WarningNote warning={caution} />}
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
      <CommentedFileContext value={file}>
        <InlineComment anchor={WHOLE_FILE} />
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
      </CommentedFileContext>
      {open && change.type === 'file' && change.kind !== 'deleted' && <ResultButtons task={task} name={name} />}
    </article>
  );
}
