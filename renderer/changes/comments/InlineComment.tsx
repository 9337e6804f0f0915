import './comments.css';
import { Pencil, Trash2 } from 'lucide-react';
import { type KeyboardEvent, type MouseEvent, type ReactElement, use, useRef } from 'react';
import { flushSync } from 'react-dom';
import { escapeLine } from '../../../electron/protocol/text/hidden-characters.ts';
import { Button } from '../../ui/Button.tsx';
import { useReviewNotes } from '../state.ts';
import {
  type CommentAnchor,
  type CommentedFile,
  CommentedFileContext,
  editComment,
  findComment,
  getCommentId,
  openComment,
} from './comments.ts';

const MAX_COMMENT_LENGTH = 20_000;
const KEY_STEPS: Record<string, number> = { ArrowUp: -1, ArrowDown: 1 };

function findCommentElement(within: Element | null, selector: string, id: string): HTMLElement | undefined {
  return [...(within?.querySelectorAll<HTMLElement>(selector) ?? [])].find(({ dataset }) => dataset.comment === id);
}

/** Opens a comment's text box and focuses it. `from` is any element inside the same file's article. */
export function startComment(file: CommentedFile, anchor: CommentAnchor, from: Element | null): void {
  const article = from?.closest('article') ?? null;
  flushSync(() => openComment(file, anchor));
  findCommentElement(article, 'textarea', getCommentId(file, anchor))?.focus();
}

function focusAdjacentButton(event: KeyboardEvent<HTMLElement>): void {
  const step = KEY_STEPS[event.key];
  if (!step) return;
  const buttons = [...(event.currentTarget.closest('article')?.querySelectorAll<HTMLElement>('.comment-button') ?? [])];
  const next = buttons[buttons.indexOf(event.currentTarget) + step];
  if (!next) return;
  event.preventDefault();
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: 'nearest' });
}

/** The button that starts a comment. Tab stops only at the first button of a list; the arrow keys reach the others. */
export function CommentButton({
  anchor,
  isTabStop,
}: {
  anchor: CommentAnchor;
  isTabStop: boolean;
}): ReactElement | null {
  const file = use(CommentedFileContext);
  if (!file) return null;
  const label = `Comment on ${escapeLine(anchor.place)}`;
  return (
    <button
      type="button"
      className="comment-button"
      aria-label={label}
      title={label}
      tabIndex={isTabStop ? 0 : -1}
      data-comment={getCommentId(file, anchor)}
      onClick={(event: MouseEvent) => startComment(file, anchor, event.currentTarget)}
      onKeyDown={focusAdjacentButton}
    />
  );
}

/** Shows or edits the comment at `anchor`, if there is one. */
export function InlineComment({ anchor }: { anchor: CommentAnchor }): ReactElement | null {
  const file = use(CommentedFileContext);
  const ref = useRef<HTMLDivElement>(null);
  const comment = useReviewNotes(file?.task ?? '', ({ comments }) => file && findComment(comments, file, anchor));
  if (!file || !comment) return null;
  const { task } = file;
  const { id, text, draft } = comment;
  const anchorId = getCommentId(file, anchor);
  const label = `Your comment on ${escapeLine(anchor.place) || 'this file'}`;

  function close(kept: string): void {
    findCommentElement(ref.current?.closest('article') ?? null, 'button', anchorId)?.focus();
    editComment(task, id, { text: kept.trim(), draft: null });
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.nativeEvent.isComposing) return;
    // Escape keeps what was typed, since users also press it to leave other things.
    if (event.key === 'Escape' || (event.key === 'Enter' && (event.ctrlKey || event.metaKey))) {
      event.preventDefault();
      close(draft ?? text);
    }
  }

  if (draft === null) {
    return (
      <div ref={ref} className="comment">
        <div className="row">
          <span className="clip grow small muted">{label}, not sent yet</span>
          <Button
            variant="quiet"
            className="small"
            icon={Pencil}
            label="Edit this comment"
            onClick={() => startComment(file, anchor, ref.current)}
          />
          <Button
            variant="quiet"
            className="small"
            icon={Trash2}
            label="Delete this comment"
            singleClick
            onClick={() => close('')}
          />
        </div>
        <p className="comment-text">{text}</p>
      </div>
    );
  }
  return (
    <div ref={ref} className="comment stack">
      <textarea
        className="input"
        aria-label={label}
        placeholder="What should the agent do differently here?"
        rows={3}
        maxLength={MAX_COMMENT_LENGTH}
        data-comment={anchorId}
        value={draft}
        onChange={(event) => editComment(task, id, { draft: event.target.value })}
        onKeyDown={onKeyDown}
      />
      <div className="row">
        <Button variant="primary" disabled={!draft.trim()} title="Ctrl+Enter" onClick={() => close(draft)}>
          {text ? 'Save comment' : 'Add comment'}
        </Button>
        <Button onClick={() => close(text)}>Cancel</Button>
      </div>
    </div>
  );
}
