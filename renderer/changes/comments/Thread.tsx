import './comments.css';
import { Pencil, Trash2 } from 'lucide-react';
import { type KeyboardEvent, type MouseEvent, type ReactElement, use, useRef } from 'react';
import { flushSync } from 'react-dom';
import { visibleLine } from '../../../electron/protocol/visible.ts';
import { Button } from '../../kit/Button.tsx';
import { useNotes } from '../state.ts';
import { type Anchor, type CommentedFile, editComment, FileContext, idOf, openComment } from './comments.ts';

const LONGEST = 20_000;
const STEPS: Record<string, number> = { ArrowUp: -1, ArrowDown: 1 };

function find(within: Element | null, selector: string, id: string): HTMLElement | undefined {
  return [...(within?.querySelectorAll<HTMLElement>(selector) ?? [])].find(({ dataset }) => dataset.comment === id);
}

/** Opens a comment's text box and focuses it. `from` is any element inside the same file's article. */
export function startComment(file: CommentedFile, anchor: Anchor, from: Element | null): void {
  const article = from?.closest('article') ?? null;
  flushSync(() => openComment(file, anchor));
  find(article, 'textarea', idOf(file.name, anchor))?.focus();
}

function moveOn(event: KeyboardEvent<HTMLElement>): void {
  const step = STEPS[event.key];
  if (!step) return;
  const buttons = [...(event.currentTarget.closest('article')?.querySelectorAll<HTMLElement>('.comment-button') ?? [])];
  const next = buttons[buttons.indexOf(event.currentTarget) + step];
  if (!next) return;
  event.preventDefault();
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: 'nearest' });
}

/** The button that starts a comment. Tab stops only at the first button of a list; the arrow keys reach the others. */
export function CommentButton({ anchor, isTabStop }: { anchor: Anchor; isTabStop: boolean }): ReactElement | null {
  const file = use(FileContext);
  if (!file) return null;
  const label = `Comment on ${visibleLine(anchor.place)}`;
  return (
    <button
      type="button"
      className="comment-button"
      aria-label={label}
      title={label}
      tabIndex={isTabStop ? 0 : -1}
      data-comment={idOf(file.name, anchor)}
      onClick={(event: MouseEvent) => startComment(file, anchor, event.currentTarget)}
      onKeyDown={moveOn}
    />
  );
}

/** Shows or edits the comment at `anchor`, if there is one. */
export function Thread({ anchor }: { anchor: Anchor }): ReactElement | null {
  const file = use(FileContext);
  const ref = useRef<HTMLDivElement>(null);
  const id = idOf(file?.name ?? '', anchor);
  const comment = useNotes(file?.task ?? '', ({ comments }) => comments.find((each) => each.id === id));
  if (!file || !comment) return null;
  const { task } = file;
  const { text, draft } = comment;
  const label = `Your comment on ${visibleLine(anchor.place) || 'this file'}`;

  function close(kept: string): void {
    find(ref.current?.closest('article') ?? null, 'button', id)?.focus();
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
        maxLength={LONGEST}
        data-comment={id}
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
