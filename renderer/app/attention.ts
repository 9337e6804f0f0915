import type { News } from '../../electron/protocol/commands.ts';
import { termsOf } from '../actions/describe.ts';
import type { Overview } from '../engine/reducers.ts';
import { useEngine } from '../engine/store.ts';
import { bridge } from '../engine/transport.ts';
import { titleOf } from '../kit/words.ts';
import { showTask } from './view.ts';

/** It names no arguments, which would show on a locked screen. */
function newsBetween(before: Overview, after: Overview): News | null {
  const known = new Set(before.approvals.map(({ id }) => id));
  // A review is offered anew with each edit, so it is told of only as the end of a turn.
  const fresh = after.approvals.find(({ id, kind }) => kind !== 'apply' && !known.has(id));
  for (const task of after.tasks) {
    const news = (body: string): News => ({ task: task.id, title: titleOf(task), body });
    if (fresh?.task === task.id) return news(`Waiting for you: ${termsOf(fresh).request}`);
    if (before.tasks.find(({ id }) => id === task.id)?.state !== 'running') continue;
    if (task.state === 'failed') return news('The turn failed.');
    if (task.state === 'idle')
      return news(
        after.approvals.some((each) => each.task === task.id) ? 'Changes wait for your review.' : 'Finished.',
      );
  }
  return null;
}

function notifyInBrowser({ task, title, body }: News): void {
  if (document.hasFocus() || window.Notification?.permission !== 'granted') return;
  new Notification(title, { body, tag: task }).onclick = () => {
    window.focus();
    showTask(task);
  };
}

/** Tells the user of waiting decisions and ended turns while they look elsewhere. */
export function callForAttention(): void {
  useEngine.subscribe(({ overview: { value: after } }, { overview: { value: before } }) => {
    if (!after || (after.approvals === before?.approvals && after.tasks === before.tasks)) return;
    const waiting = after.approvals.length;
    const news = before && newsBetween(before, after);
    document.title = waiting > 0 ? `(${waiting}) Guesthouse` : 'Guesthouse';
    if (bridge) bridge.desktop.attend(waiting, news);
    else if (news) notifyInBrowser(news);
  });
}
