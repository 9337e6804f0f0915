/** The IPC channels. Those of the engine name a link first, so that an ended connection cannot disturb the next. */
export const CHANNELS = {
  command: 'desktop:command',
  showTask: 'desktop:task',
  attend: 'desktop:attend',
  setTheme: 'desktop:theme',
  connect: 'engine:connect',
  send: 'engine:send',
  message: 'engine:message',
  closed: 'engine:closed',
  backupOnOffer: 'backup:offer',
  restoreBackup: 'backup:restore',
  pickFolder: 'folder:pick',
  saveResult: 'result:save',
  openResult: 'result:open',
  openLink: 'terminal:link',
  terminalMenu: 'terminal:menu',
  openPreview: 'preview:open',
} as const;
