import type { DesktopNotice } from '../../electron/protocol/desktop/app-commands.ts';
import { useEngine } from '../engine/store.ts';
import { bridge } from '../engine/transport.ts';
import { findNotification } from './findNotification.ts';
import { showTask } from './view.ts';

function notifyInBrowser({ task, title, body }: DesktopNotice): void {
  if (document.hasFocus() || window.Notification?.permission !== 'granted') return;
  new Notification(title, { body, tag: task }).onclick = () => {
    window.focus();
    showTask(task);
  };
}

/** Keeps the title and badge up to date, and notifies a user who is elsewhere of new approvals and finished turns. */
export function startNotifications(): void {
  useEngine.subscribe(({ overview: { value: after } }, { overview: { value: before } }) => {
    if (!after || (after.approvals === before?.approvals && after.tasks === before.tasks)) return;
    const waiting = after.approvals.length;
    const news = before && findNotification(before, after);
    document.title = waiting > 0 ? `(${waiting}) Guesthouse` : 'Guesthouse';
    if (bridge) bridge.desktop.notifyUser(waiting, news);
    else if (news) notifyInBrowser(news);
  });
}
