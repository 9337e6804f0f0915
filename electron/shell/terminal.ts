import { type BrowserWindow, clipboard, dialog, Menu, shell } from 'electron';
import type { TerminalMenuChoice } from '../protocol/desktop/bridge.ts';
import { describeLinkPrompt, parseWebAddress } from '../protocol/text/links.ts';

/** Some systems report that a menu has closed before they report the click that closed it. */
const LATE_CLICK_MS = 1000;
const SIGN_IN_CAUTION = 'The MCP server named this page for signing in. Open it only if you expect that site.';

/** Opens a link in the browser once the user confirms. The shell asks, so that the page cannot open a URL by itself. */
export async function openLink(window: BrowserWindow, address: unknown, purpose: unknown): Promise<void> {
  const url = typeof address === 'string' ? parseWebAddress(address) : null;
  if (!url) throw new Error('Only an http or https address can be opened.');
  const { title, caution } = describeLinkPrompt(url);
  const { response } = await dialog.showMessageBox(window, {
    type: 'question',
    message: title,
    detail: `${url.href}\n\n${purpose === 'sign-in' ? SIGN_IN_CAUTION : caution}`,
    buttons: ['Cancel', 'Open'],
    defaultId: 0,
    cancelId: 0,
  });
  if (response === 1) await shell.openExternal(url.href);
}

/**
 * Shows the terminal's context menu. It is a native menu, so that only a real click gives the clipboard to the page.
 */
export function showTerminalMenu(window: BrowserWindow, selection: unknown): Promise<TerminalMenuChoice | null> {
  if (typeof selection !== 'string') throw new Error('A selection is text.');
  const keys = (letter: string): { accelerator: string; registerAccelerator: boolean } => ({
    accelerator: `${process.platform === 'darwin' ? 'Command' : 'Control+Shift'}+${letter}`,
    registerAccelerator: false,
  });
  return new Promise((resolve) => {
    Menu.buildFromTemplate([
      { label: 'Copy', ...keys('C'), enabled: selection !== '', click: () => void clipboard.writeText(selection) },
      { label: 'Paste', ...keys('V'), click: () => window.webContents.paste() },
      { type: 'separator' },
      { label: 'Select All', ...keys('A'), click: () => resolve('selectAll') },
      { label: 'Find', ...keys('F'), click: () => resolve('find') },
    ]).popup({ window, callback: () => void setTimeout(resolve, LATE_CLICK_MS, null) });
  });
}
