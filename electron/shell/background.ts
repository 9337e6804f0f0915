import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { app, type BrowserWindow, dialog, Notification } from 'electron';
import { getDataFolder } from '../client/app-folders.ts';
import { APP_COMMAND_FILE, LOGIN_OPTION } from '../protocol/autostart.ts';
import { bringForward } from './window.ts';

const RELOAD_DELAY_MS = 5000;
const TITLE = 'Guesthouse keeps running';
const WAYS_BACK: Partial<Record<NodeJS.Platform, string>> = {
  darwin: 'To come back or to quit, use its icon in the Dock or the menu bar.',
  win32: 'To come back or to quit, use its icon in the notification area.',
};
/** A Linux desktop may have no tray, and Electron cannot tell whether it has one. */
const WAY_BACK_ON_LINUX =
  'To come back, use its tray icon or start it again. To stop it, choose Quit there or press Ctrl+Q.';

/** Without a reference, a notification is garbage-collected and ignores clicks. */
let notice: Notification | undefined;

/** Returns the data folder that the system named when it started the app at login, or undefined for any other start. */
export function findLoginFolder(argv: readonly string[]): string | undefined {
  return argv.find((word) => word.startsWith(`${LOGIN_OPTION}=`))?.slice(LOGIN_OPTION.length + 1);
}

function tryWrite(path: string, text: string): void {
  try {
    writeFileSync(path, text);
  } catch {
    // A full disk must not keep the app from opening or closing.
  }
}

/** Tells the engine how this app is started, so that start at login can include it and can follow it when it moves. */
export function recordAppCommand(): void {
  // An AppImage runs from a temporary folder. Its variables are also inherited by programs that it starts.
  const { APPIMAGE, APPDIR } = process.env;
  const program = APPIMAGE && APPDIR && process.execPath.startsWith(APPDIR) ? APPIMAGE : process.execPath;
  // Chromium refuses to start as root with its sandbox on. Nobody else's choice to switch it off is made lasting.
  const switches = process.getuid?.() === 0 ? ['--no-sandbox'] : [];
  const source = app.getAppPath().endsWith('.asar') ? [] : [app.getAppPath()];
  tryWrite(join(getDataFolder(), APP_COMMAND_FILE), JSON.stringify([program, ...switches, ...source]));
}

function sayOnceThatItRuns(window: BrowserWindow): void {
  const marker = join(app.getPath('userData'), 'told-keeps-running');
  if (existsSync(marker)) return;
  tryWrite(marker, '');
  const body = `Your tasks and schedules go on. ${WAYS_BACK[process.platform] ?? WAY_BACK_ON_LINUX}`;
  if (!Notification.isSupported()) return void dialog.showMessageBox({ message: TITLE, detail: body });
  notice = new Notification({ title: TITLE, body });
  notice.on('click', () => bringForward(window)).show();
}

/** The window is hidden and not destroyed, because its page is what counts the inbox and notifies. */
export function hideWindow(window: BrowserWindow): void {
  // On macOS, hiding a window in full screen leaves its space black.
  if (process.platform === 'darwin' && window.isFullScreen())
    window.once('leave-full-screen', () => window.hide()).setFullScreen(false);
  else window.hide();
  sayOnceThatItRuns(window);
}

/** Brings the window back when the app is started again or its Dock icon is clicked, and keeps its page alive. */
export function keepInBackground(window: BrowserWindow): void {
  app.on('second-instance', (_event, argv) => findLoginFolder(argv) === undefined && bringForward(window));
  app.on('activate', () => bringForward(window));
  // Nobody sees a hidden page crash, and notifications would end with it.
  window.webContents.on('render-process-gone', () => {
    setTimeout(() => window.isDestroyed() || window.webContents.reload(), RELOAD_DELAY_MS);
  });
}
