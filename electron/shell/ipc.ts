import { type BrowserWindow, ipcMain } from 'electron';
import { PAGE_ORIGIN } from './page.ts';

/**
 * Registers an IPC handler that accepts only messages from the app's own page, as the top frame of `window`. All IPC
 * from the page goes through this function.
 */
export function handleIpc(window: BrowserWindow, channel: string, handler: (...args: unknown[]) => unknown): void {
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
