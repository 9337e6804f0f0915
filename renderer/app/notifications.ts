import type { DesktopNotice } from '../../electron/protocol/desktop/app-commands.ts';
import { bridge } from '../engine/transport.ts';
import { useInbox } from '../inbox/store.ts';
import { findNotifications } from './findNotification.ts';
import { showInbox } from './view.ts';

function notifyInBrowser({ subject, title, body }: DesktopNotice): void {
  if (document.hasFocus() || window.Notification?.permission !== 'granted') return;
  new Notification(title, { body, tag: subject }).onclick = () => {
    showInbox(subject);
    window.focus();
  };
}

/** Shows the inbox's count in the title and the badge, and notifies a user who is elsewhere of new items. */
export function startNotifications(): void {
  useInbox.subscribe(({ items }, { items: before }) => {
    if (!items || items === before) return;
    document.title = items.length > 0 ? `(${items.length}) Guesthouse` : 'Guesthouse';
    bridge?.desktop.notifyUser(items.length, null);
    for (const news of before ? findNotifications(before, items) : []) {
      if (bridge) bridge.desktop.notifyUser(items.length, news);
      else notifyInBrowser(news);
    }
  });
}
