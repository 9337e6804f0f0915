/**
 * The IPC channels between the page and the shell. Messages on the `engine:` channels start with a connection id, so
 * that late messages of a closed connection cannot disturb the next connection.
 */
export const CHANNELS = {
  command: 'desktop:command',
  showInbox: 'desktop:inbox',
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
  openPullRequest: 'branch:pull-request',
  openLink: 'terminal:link',
  terminalMenu: 'terminal:menu',
  openPreview: 'preview:open',
} as const;
