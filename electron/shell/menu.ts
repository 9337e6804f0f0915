import { type BrowserWindow, Menu, type MenuItemConstructorOptions, shell } from 'electron';
import { getDataFolder } from '../client/app-folders.ts';
import { APP_COMMAND_ENTRIES, type AppCommand } from '../protocol/desktop/app-commands.ts';
import { CHANNELS } from './channels.ts';

export function installMenu(window: BrowserWindow): void {
  // The menu only displays the shortcuts. The page handles them, since it knows when a key is meant for the terminal.
  const getMenuItems = (wanted: AppCommand['menu']): MenuItemConstructorOptions[] =>
    APP_COMMAND_ENTRIES.filter(([, { menu }]) => menu === wanted).map(([id, { label, keys }]) => ({
      ...{ id, label, accelerator: keys, registerAccelerator: false },
      click: () => window.webContents.send(CHANNELS.command, id),
    }));
  const appMenu: MenuItemConstructorOptions[] = process.platform === 'darwin' ? [{ role: 'appMenu' }] : [];
  Menu.setApplicationMenu(
    Menu.buildFromTemplate([
      ...appMenu,
      {
        label: 'File',
        submenu: [
          ...getMenuItems('File'),
          { type: 'separator' },
          process.platform === 'darwin' ? { role: 'close' } : { role: 'quit', label: 'Quit' },
        ],
      },
      { role: 'editMenu' },
      {
        label: 'View',
        submenu: [
          ...getMenuItems('View'),
          { type: 'separator' },
          { role: 'reload' },
          { type: 'separator' },
          { role: 'resetZoom' },
          { role: 'zoomIn' },
          { role: 'zoomOut' },
          { type: 'separator' },
          { role: 'togglefullscreen' },
        ],
      },
      { label: 'Task', submenu: getMenuItems('Task') },
      { role: 'windowMenu' },
      {
        role: 'help',
        submenu: [
          { label: 'Open the Data Folder', click: () => void shell.openPath(getDataFolder()) },
          { role: 'toggleDevTools' },
        ],
      },
    ]),
  );
}
