import { app, type BrowserWindow, Notification, nativeTheme } from 'electron';
import { type DesktopNotice, THEMES, type Theme } from '../protocol/desktop/app-commands.ts';
import { CHANNELS } from './channels.ts';
import { handleIpc } from './ipc.ts';
import { bringForward } from './window.ts';

/** Shortens the text and replaces markup characters, which some notification services would interpret. */
function toNotificationText(text: unknown): string {
  return String(text).slice(0, 200).replaceAll('<', '‹').replaceAll('>', '›').replaceAll('&', '＆');
}

/**
 * Lets the page set the badge, show notifications and choose the theme. Notifications have no buttons, because the user
 * should decide on an action only where its arguments are shown.
 */
export function installDesktopIntegration(window: BrowserWindow, showCount: (count: number) => void): void {
  /** Open notifications, by task or schedule. Without a reference, a notification is garbage-collected and ignores clicks. */
  const shown = new Map<string, Notification>();

  function notify({ subject, title, body }: DesktopNotice): void {
    shown.get(subject)?.close();
    const notification = new Notification({ title: toNotificationText(title), body: toNotificationText(body) });
    notification.on('click', () => {
      // The page changes first, or the task that was left open would count as seen.
      window.webContents.send(CHANNELS.showInbox, subject);
      bringForward(window);
    });
    shown.set(subject, notification);
    notification.show();
  }

  window.on('focus', () => {
    window.flashFrame(false);
    for (const notification of shown.values()) notification.close();
    shown.clear();
  });

  handleIpc(window, CHANNELS.attend, (waiting, news) => {
    const count = Math.max(0, Math.trunc(Number(waiting)) || 0);
    app.setBadgeCount(count);
    showCount(count);
    if (!news || window.isFocused()) return;
    // Windows and most Linux desktops have no badge, so the window flashes instead.
    if (waiting && process.platform !== 'darwin') window.flashFrame(true);
    notify(news as DesktopNotice);
  });

  handleIpc(window, CHANNELS.setTheme, (theme) => {
    if (Object.hasOwn(THEMES, String(theme))) nativeTheme.themeSource = theme as Theme;
  });
}
