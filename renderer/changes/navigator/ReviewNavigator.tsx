import { type ReactElement, useEffect, useEffectEvent, useRef } from 'react';
import type { Change } from '../../../electron/protocol/changes.ts';
import type { ChangeListHandle } from '../files/ChangeList.tsx';
import { leaveFullWindow, REVIEW_ID } from '../showReview.ts';
import { useReviewNotes, useReviewPosition } from '../state.ts';
import { FileTree } from './FileTree.tsx';

const KEY_STEPS: Record<string, number> = { j: 1, k: -1 };
/** A file counts as the current one only if it reaches this many pixels below the top of the list. */
const READING_LINE = 24;

interface FilterProps {
  filter: string;
  onFilter(filter: string): void;
}

export function FileFilter({ filter, onFilter }: FilterProps): ReactElement {
  return (
    <input
      className="input"
      type="search"
      aria-label="Filter files"
      placeholder="Filter files"
      spellCheck={false}
      value={filter}
      onChange={(event) => onFilter(event.target.value)}
    />
  );
}

interface Props extends FilterProps {
  task: string;
  changes: readonly Change[];
  shown: readonly Change[];
  goTo: ChangeListHandle['goTo'];
}

/**
 * The file tree, filter and keyboard shortcuts of the full-window review. They only navigate, and never apply or
 * discard.
 */
export function ReviewNavigator({ task, changes, shown, filter, onFilter, goTo }: Props): ReactElement {
  const ref = useRef<HTMLElement>(null);
  const viewed = new Set(useReviewNotes(task, (notes) => notes.viewed));

  const onKeyDown = useEffectEvent((event: KeyboardEvent) => {
    const target = event.target as HTMLInputElement;
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || target.closest('dialog')) return;
    const isTyping = target.matches('textarea, input:not([type=checkbox], [type=radio])');
    const step = KEY_STEPS[event.key];
    if (event.key === 'Escape' && !(isTyping && target.value)) leaveFullWindow();
    else if (isTyping) return;
    else if (event.key === '/') ref.current?.querySelector('input')?.select();
    else if (step) {
      const at = shown.findIndex(({ name }) => name === useReviewPosition.getState().current);
      const next = shown[Math.max(0, Math.min(shown.length - 1, at + step))];
      if (next) goTo(next.name, true);
    } else return;
    event.preventDefault();
  });

  useEffect(() => {
    const scroller = document.getElementById(REVIEW_ID);
    function onScroll(): void {
      if (!scroller) return;
      const { top, bottom } = scroller.getBoundingClientRect();
      const inSight = [...scroller.querySelectorAll<HTMLElement>('article')].filter((article) => {
        const box = article.getBoundingClientRect();
        return box.bottom > top + READING_LINE && box.top < bottom;
      });
      const names = inSight.map(({ dataset }) => dataset.name ?? null);
      // The last few files cannot scroll to the top, so if one of them is selected, it stays selected.
      const atEnd = scroller.scrollTop + scroller.clientHeight >= scroller.scrollHeight - 1;
      if (names[0] && !(atEnd && names.includes(useReviewPosition.getState().current)))
        useReviewPosition.setState({ current: names[0] });
    }
    onScroll();
    scroller?.addEventListener('scroll', onScroll);
    window.addEventListener('keydown', onKeyDown);
    return () => {
      scroller?.removeEventListener('scroll', onScroll);
      window.removeEventListener('keydown', onKeyDown);
    };
  }, []);

  return (
    <nav ref={ref} className="review-navigator" aria-label="Files">
      <FileFilter filter={filter} onFilter={onFilter} />
      <FileTree task={task} changes={shown} goTo={goTo} />
      <footer className="small muted">
        <p>
          {changes.filter(({ version }) => viewed.has(version)).length.toLocaleString('en')} of{' '}
          {changes.length.toLocaleString('en')} viewed
        </p>
        <p>
          <kbd>J</kbd> next · <kbd>K</kbd> previous · <kbd>/</kbd> filter
        </p>
      </footer>
    </nav>
  );
}
