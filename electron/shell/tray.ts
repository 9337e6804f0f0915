import { join } from 'node:path';
import { app, type BrowserWindow, Menu, nativeImage, Tray } from 'electron';
import { CHANNELS } from './channels.ts';
import { bringForward } from './window.ts';

/** macOS shows an icon in the menu bar at its own size. The other systems scale it. */
const ICON_POINTS = process.platform === 'darwin' ? 18 : 32;

function loadIcon(appRoot: string): Electron.NativeImage {
  const source = nativeImage.createFromPath(join(appRoot, 'dist', 'renderer', 'icon.png'));
  return nativeImage.createFromBuffer(source.resize({ width: 2 * ICON_POINTS }).toPNG(), { scaleFactor: 2 });
}

/** Shows the tray icon. Returns a function that sets the inbox's count on it. */
export function installTray(window: BrowserWindow, appRoot: string): (count: number) => void {
  const tray = new Tray(loadIcon(appRoot));
  const open = (): void => bringForward(window);
  const openInbox = (): void => {
    // The page changes first, or the task that was left open would count as seen.
    window.webContents.send(CHANNELS.showInbox, null);
    open();
  };
  // On macOS a click opens the menu.
  if (process.platform !== 'darwin') tray.on('click', open);

  let shown: number | undefined;
  function showCount(count: number): void {
    // Replacing the menu closes it under the user's pointer, so that is done only for a new count.
    if (count === shown) return;
    shown = count;
    tray.setToolTip(count > 0 ? `Guesthouse: ${count} in the inbox` : 'Guesthouse');
    tray.setContextMenu(
      Menu.buildFromTemplate([
        { label: 'Open Guesthouse', click: open },
        { label: count > 0 ? `Inbox (${count})` : 'Inbox', click: openInbox },
        { type: 'separator' },
        { label: 'Quit', click: () => app.quit() },
      ]),
    );
  }
  showCount(0);
  return showCount;
}
