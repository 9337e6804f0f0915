import { type BrowserWindow, ipcMain } from 'electron';
import { PAGE_ORIGIN } from './page.ts';

/** The only entrance for IPC: a message counts only if the app's own page, as the window's top frame, sent it. */
export function handle(window: BrowserWindow, channel: string, handler: (...args: unknown[]) => unknown): void {
  ipcMain.handle(channel, (event, ...args) => {
    const frame = event.senderFrame;
    const trusted =
      !window.isDestroyed() &&
      event.sender === window.webContents &&
      frame?.parent === null &&
      frame.url.startsWith(`${PAGE_ORIGIN}/`);
    if (!trusted) throw new Error(`Refused ${channel} from an unknown sender.`);
    return handler(...args);
  });
}
