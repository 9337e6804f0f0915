/** The IPC channels. Those of the engine name a link first, so that an ended connection cannot disturb the next. */
export const CHANNELS = {
  connect: 'engine:connect',
  send: 'engine:send',
  message: 'engine:message',
  closed: 'engine:closed',
  pickFolder: 'folder:pick',
  saveResult: 'result:save',
  openResult: 'result:open',
  openPreview: 'preview:open',
} as const;
