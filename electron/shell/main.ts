import { mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { app, type BrowserWindow, dialog } from 'electron';
import { getDataFolder } from '../client/app-folders.ts';
import { adoptLoginSettings } from '../client/login.ts';
import { getErrorMessage } from '../protocol/failure.ts';
import { APP_ID } from './app-id.ts';
import { findLoginFolder, keepInBackground, recordAppCommand } from './background.ts';
import { CHANNELS } from './channels.ts';
import { installDesktopIntegration } from './desktop.ts';
import { handleIpc } from './ipc.ts';
import { installMenu } from './menu.ts';
import { confinePage, registerScheme, servePage } from './page.ts';
import { disableDnsLookups, openPreview } from './preview.ts';
import { openPullRequest } from './pull-request.ts';
import { guardQuit } from './quit.ts';
import { EngineRelay } from './relay.ts';
import { findRestorableBackupTime, restoreNewestBackup } from './restore-backup.ts';
import { clearOpenedResults, openResult, saveResultAs } from './results.ts';
import { openLink, showTerminalMenu } from './terminal.ts';
import { installTray } from './tray.ts';
import { createWindow, loadPage } from './window.ts';
import { persistWindowBounds } from './window-bounds.ts';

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
  const profile = join(getDataFolder(), 'window');
  try {
    mkdirSync(profile, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw new Error(
      `The data folder cannot be used: ${getErrorMessage(error)}. Set GUESTHOUSE_HOME to a folder that you can write to.`,
    );
  }
  app.setPath('userData', profile);
  return app.requestSingleInstanceLock();
}

async function pickFolder(window: BrowserWindow): Promise<string | null> {
  const { canceled, filePaths } = await dialog.showOpenDialog(window, {
    title: 'Choose a folder for the agent to work on',
    // Since Electron 43, the picker would otherwise open in Downloads.
    defaultPath: app.getPath('home'),
    properties: ['openDirectory', 'createDirectory'],
  });
  return canceled ? null : (filePaths[0] ?? null);
}

async function start(): Promise<void> {
  const loginFolder = findLoginFolder(process.argv);
  if (loginFolder !== undefined && !adoptLoginSettings(loginFolder)) return app.exit(0);
  if (!claimDataFolder()) return app.exit(0);
  recordAppCommand();
  // Windows shows notifications only if this id matches the one that the installer gave the app's shortcut.
  if (process.platform === 'win32') app.setAppUserModelId(APP_ID);
  registerScheme();
  disableDnsLookups();
  await Promise.all([app.whenReady(), clearOpenedResults()]);
  confinePage();
  servePage(join(APP_ROOT, 'dist', 'renderer'));

  const window = createWindow(APP_ROOT, loginFolder === undefined);
  persistWindowBounds(window);
  installMenu(window);
  installDesktopIntegration(window, installTray(window, APP_ROOT));
  const relay = new EngineRelay(ENGINE_ROOT, window);
  handleIpc(window, CHANNELS.connect, (connectionId) => relay.connect(connectionId));
  handleIpc(window, CHANNELS.send, (connectionId, message) => relay.send(connectionId, message));
  handleIpc(window, CHANNELS.backupOnOffer, () => findRestorableBackupTime(ENGINE_ROOT, relay));
  handleIpc(window, CHANNELS.restoreBackup, () => restoreNewestBackup(ENGINE_ROOT, relay));
  handleIpc(window, CHANNELS.pickFolder, () => pickFolder(window));
  handleIpc(window, CHANNELS.saveResult, (task, name) => saveResultAs(window, task, name));
  handleIpc(window, CHANNELS.openResult, openResult);
  handleIpc(window, CHANNELS.openPullRequest, openPullRequest);
  handleIpc(window, CHANNELS.openLink, (address, purpose) => openLink(window, address, purpose));
  handleIpc(window, CHANNELS.terminalMenu, (selection) => showTerminalMenu(window, selection));
  handleIpc(window, CHANNELS.openPreview, openPreview);
  guardQuit(window, relay);
  keepInBackground(window);
  await loadPage(window);
}

start().catch((error: unknown) => {
  dialog.showErrorBox('Guesthouse could not start', getErrorMessage(error));
  app.exit(1);
});
