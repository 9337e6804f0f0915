import { join } from 'node:path';
import { BrowserWindow, nativeTheme } from 'electron';
import { PAGE_ORIGIN } from './page.ts';

export function createWindow(appRoot: string, show: boolean): BrowserWindow {
  const window = new BrowserWindow({
    title: 'Guesthouse',
    icon: join(appRoot, 'dist', 'renderer', 'icon.png'),
    show,
    // Otherwise a page that starts hidden would believe that it is seen.
    paintWhenInitiallyHidden: false,
    width: 1360,
    height: 860,
    minWidth: 900,
    minHeight: 600,
    autoHideMenuBar: true,
    // These colours match the page's background, so that nothing flashes before the page loads.
    backgroundColor: nativeTheme.shouldUseDarkColors ? '#17181c' : '#ffffff',
    webPreferences: {
      preload: join(appRoot, 'dist', 'preload.cjs'),
      sandbox: true,
      contextIsolation: true,
      nodeIntegration: false,
      webviewTag: false,
      spellcheck: false,
    },
  });
  const { webContents } = window;
  webContents.setWindowOpenHandler(() => ({ action: 'deny' }));
  webContents.on('will-navigate', (event) => event.preventDefault());
  webContents.on('will-attach-webview', (event) => event.preventDefault());
  return window;
}

export function loadPage(window: BrowserWindow): Promise<void> {
  return window.loadURL(`${PAGE_ORIGIN}/index.html`);
}

export function bringForward(window: BrowserWindow): void {
  if (window.isMinimized()) window.restore();
  window.show();
}
