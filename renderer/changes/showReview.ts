import { flushSync } from 'react-dom';
import { showTask } from '../app/view.ts';
import { usePlace } from './state.ts';

export const REVIEW_ID = 'review';

/** Opens a task's review in the whole window, and moves the focus there. */
export function showReview(task: string): void {
  flushSync(() => {
    showTask(task);
    usePlace.setState({ whole: task });
  });
  // After the chat's box, which takes the focus when a task opens.
  requestAnimationFrame(() => document.getElementById(REVIEW_ID)?.focus());
}

export function leaveWholeWindow(): void {
  // The tree is about to go, and would take the keyboard's place with it.
  if (document.activeElement?.closest('.review-navigator')) document.getElementById(REVIEW_ID)?.focus();
  usePlace.setState({ whole: null });
}
