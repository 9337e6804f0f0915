import { flushSync } from 'react-dom';
import { useView } from '../app/view.ts';

export const REVIEW_ID = 'review';

/** Opens a task's Changes pane at full width, and moves the focus there. */
export function showReview(task: string): void {
  flushSync(() => useView.setState({ page: 'task', task, wideReview: true }));
  // After the chat's box, which takes the focus when a task opens.
  requestAnimationFrame(() => document.getElementById(REVIEW_ID)?.focus());
}
