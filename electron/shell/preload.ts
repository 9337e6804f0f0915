import { contextBridge, ipcRenderer } from 'electron';
import type { Bridge } from '../protocol/bridge.ts';
import { CHANNELS } from './channels.ts';

interface Link {
  id: number;
  onMessage(message: string): void;
  onClose(): void;
}

let link: Link | null = null;

ipcRenderer.on(CHANNELS.message, (_event, id: number, message: string) => {
  if (link?.id === id) link.onMessage(message);
});
ipcRenderer.on(CHANNELS.closed, (_event, id: number) => {
  if (link?.id === id) link.onClose();
});

const bridge: Bridge = {
  connect(onMessage, onClose) {
    // Not a counter, which would start again when the page reloads.
    link = { id: Math.random(), onMessage, onClose };
    return ipcRenderer.invoke(CHANNELS.connect, link.id);
  },
  send: (message) => void ipcRenderer.invoke(CHANNELS.send, link?.id, message),
  pickFolder: () => ipcRenderer.invoke(CHANNELS.pickFolder),
  saveResult: (task, name) => ipcRenderer.invoke(CHANNELS.saveResult, task, name),
  openResult: (task, name) => ipcRenderer.invoke(CHANNELS.openResult, task, name),
  openPreview: (task, port) => ipcRenderer.invoke(CHANNELS.openPreview, task, port),
};

contextBridge.exposeInMainWorld('guesthouse', bridge);
