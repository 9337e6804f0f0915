import { mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { app, type BrowserWindow, dialog } from 'electron';
import { dataFolder } from '../client/places.ts';
import { messageOf } from '../protocol/failure.ts';
import { APP_ID } from './app-id.ts';
import { keepBounds } from './bounds.ts';
import { CHANNELS } from './channels.ts';
import { serveDesktop } from './desktop.ts';
import { handle } from './ipc.ts';
import { installMenu } from './menu.ts';
import { confinePage, registerScheme, servePage } from './page.ts';
import { forbidLookUps, openPreview } from './preview.ts';
import { openPullRequest } from './pull-request.ts';
import { guardQuit } from './quit.ts';
import { Relay } from './relay.ts';
import { backupOnOffer, restoreNewest } from './restore.ts';
import { clearOpened, openResult, saveResultAs } from './results.ts';
import { openLink, showTerminalMenu } from './terminal.ts';
import { bringForward, createWindow, loadPage } from './window.ts';

const APP_ROOT = dirname(__dirname);
/**
 * In a packaged app the shell is inside an asar archive, which only Electron can read, and the engine lies beside it.
 */
const ENGINE_ROOT = APP_ROOT.endsWith('.asar') ? join(dirname(APP_ROOT), 'guesthouse') : APP_ROOT;

/**
 * Returns false if another instance already uses the data folder. Electron's single-instance lock lives in its profile,
 * so putting the profile inside the data folder allows one app per data folder.
 */
function claimDataFolder(): boolean {
  const profile = join(dataFolder(), 'window');
  try {
    mkdirSync(profile, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw new Error(
      `The data folder cannot be used: ${messageOf(error)}. Set GUESTHOUSE_HOME to a folder that you can write to.`,
    );
  }
  app.setPath('userData', profile);
  return app.requestSingleInstanceLock();
}

async function pickFolder(window: BrowserWindow): Promise<string | null> {
  const { canceled, filePaths } = await dialog.showOpenDialog(window, {
    title: 'Choose a folder for the agent to work on',
    properties: ['openDirectory', 'createDirectory'],
  });
  return canceled ? null : (filePaths[0] ?? null);
}

async function start(): Promise<void> {
  if (!claimDataFolder()) return app.exit(0);
  // Windows shows notifications only if this id matches the one that the installer gave the app's shortcut.
  if (process.platform === 'win32') app.setAppUserModelId(APP_ID);
  registerScheme();
  forbidLookUps();
  await Promise.all([app.whenReady(), clearOpened()]);
  confinePage();
  servePage(join(APP_ROOT, 'dist', 'renderer'));

  const window = createWindow(APP_ROOT);
  keepBounds(window);
  installMenu(window);
  serveDesktop(window);
  const relay = new Relay(ENGINE_ROOT, window.webContents);
  handle(window, CHANNELS.connect, (connectionId) => relay.connect(connectionId));
  handle(window, CHANNELS.send, (connectionId, message) => relay.send(connectionId, message));
  handle(window, CHANNELS.backupOnOffer, () => backupOnOffer(ENGINE_ROOT, relay));
  handle(window, CHANNELS.restoreBackup, () => restoreNewest(ENGINE_ROOT, relay));
  handle(window, CHANNELS.pickFolder, () => pickFolder(window));
  handle(window, CHANNELS.saveResult, (task, name) => saveResultAs(window, task, name));
  handle(window, CHANNELS.openResult, openResult);
  handle(window, CHANNELS.openPullRequest, openPullRequest);
  handle(window, CHANNELS.openLink, (address) => openLink(window, address));
  handle(window, CHANNELS.terminalMenu, (selection) => showTerminalMenu(window, selection));
  handle(window, CHANNELS.openPreview, openPreview);
  guardQuit(window, relay);
  app.on('second-instance', () => bringForward(window));
  await loadPage(window);
}

start().catch((error: unknown) => {
  dialog.showErrorBox('Guesthouse could not start', messageOf(error));
  app.exit(1);
});
