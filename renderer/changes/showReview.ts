import { flushSync } from 'react-dom';
import { showTask } from '../app/view.ts';
import { useReviewPosition } from './state.ts';

export const REVIEW_ID = 'review';

/** Opens a task's review in the whole window, and moves the focus there. */
export function showReview(task: string): void {
  flushSync(() => {
    showTask(task);
    useReviewPosition.setState({ fullWindowTask: task });
  });
  // The chat's message box takes the focus when a task opens, so this waits for a frame.
  requestAnimationFrame(() => document.getElementById(REVIEW_ID)?.focus());
}

export function leaveFullWindow(): void {
  // The file tree is about to be removed, so the focus moves to the review rather than being lost.
  if (document.activeElement?.closest('.review-navigator')) document.getElementById(REVIEW_ID)?.focus();
  useReviewPosition.setState({ fullWindowTask: null });
}
