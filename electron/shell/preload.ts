import { contextBridge, ipcRenderer, webUtils } from 'electron';
import type { ShellBridge } from '../protocol/desktop/bridge.ts';
import { CHANNELS } from './channels.ts';

interface EngineConnection {
  id: number;
  onMessage(message: string): void;
  onClose(): void;
}

let connection: EngineConnection | null = null;

ipcRenderer.on(CHANNELS.message, (_event, id: number, message: string) => {
  if (connection?.id === id) connection.onMessage(message);
});
ipcRenderer.on(CHANNELS.closed, (_event, id: number) => {
  if (connection?.id === id) connection.onClose();
});

const bridge: ShellBridge = {
  desktop: {
    listen(onCommand, onNotice) {
      ipcRenderer.on(CHANNELS.command, (_event, name) => onCommand(name));
      ipcRenderer.on(CHANNELS.showInbox, (_event, subject) => onNotice(subject));
    },
    notifyUser: (waiting, news) => void ipcRenderer.invoke(CHANNELS.attend, waiting, news),
    setTheme: (theme) => void ipcRenderer.invoke(CHANNELS.setTheme, theme),
    // Before version 29, Electron has no webUtils and puts the path on the file.
    getDroppedPath: (file) =>
      webUtils ? webUtils.getPathForFile(file as File) : ((file as { path?: string }).path ?? ''),
  },
  connect(onMessage, onClose) {
    // The id is random because a counter would restart, and repeat ids, when the page reloads.
    connection = { id: Math.random(), onMessage, onClose };
    return ipcRenderer.invoke(CHANNELS.connect, connection.id);
  },
  send: (message) => void ipcRenderer.invoke(CHANNELS.send, connection?.id, message),
  backupOnOffer: () => ipcRenderer.invoke(CHANNELS.backupOnOffer),
  restoreBackup: () => ipcRenderer.invoke(CHANNELS.restoreBackup),
  pickFolder: () => ipcRenderer.invoke(CHANNELS.pickFolder),
  saveResult: (task, name) => ipcRenderer.invoke(CHANNELS.saveResult, task, name),
  openResult: (task, name) => ipcRenderer.invoke(CHANNELS.openResult, task, name),
  openPullRequest: (task, folder) => ipcRenderer.invoke(CHANNELS.openPullRequest, task, folder),
  openLink: (address, purpose) => ipcRenderer.invoke(CHANNELS.openLink, address, purpose),
  terminalMenu: (selection) => ipcRenderer.invoke(CHANNELS.terminalMenu, selection),
  openPreview: (task, port) => ipcRenderer.invoke(CHANNELS.openPreview, task, port),
};

contextBridge.exposeInMainWorld('guesthouse', bridge);
