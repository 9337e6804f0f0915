import { app, type BrowserWindow, Notification, nativeTheme } from 'electron';
import { type News, THEMES, type Theme } from '../protocol/commands.ts';
import { CHANNELS } from './channels.ts';
import { handle } from './ipc.ts';
import { bringForward } from './window.ts';

/** Some notification services read markup. */
function plain(text: unknown): string {
  return String(text).slice(0, 200).replaceAll('<', '‹').replaceAll('>', '›').replaceAll('&', '＆');
}

/** The badge, notifications and the theme. A notification has no buttons: a decision is made beside its arguments. */
export function serveDesktop(window: BrowserWindow): void {
  /** By task. One that nothing refers to is collected, and then loses its click. */
  const shown = new Map<string, Notification>();

  function notify({ task, title, body }: News): void {
    shown.get(task)?.close();
    const notification = new Notification({ title: plain(title), body: plain(body) });
    notification.on('click', () => {
      bringForward(window);
      window.webContents.send(CHANNELS.showTask, task);
    });
    shown.set(task, notification);
    notification.show();
  }

  window.on('focus', () => {
    window.flashFrame(false);
    for (const notification of shown.values()) notification.close();
    shown.clear();
  });

  handle(window, CHANNELS.attend, (waiting, news) => {
    app.setBadgeCount(Math.max(0, Math.trunc(Number(waiting)) || 0));
    if (!news || window.isFocused()) return;
    // Windows and most Linux desktops have no badge.
    if (waiting && process.platform !== 'darwin') window.flashFrame(true);
    notify(news as News);
  });

  handle(window, CHANNELS.setTheme, (theme) => {
    if (Object.hasOwn(THEMES, String(theme))) nativeTheme.themeSource = theme as Theme;
  });
}
