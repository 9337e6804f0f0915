import { randomUUID } from 'node:crypto';
import { app, BrowserWindow, type Session, session, type WebContents } from 'electron';
import { messageOf } from '../protocol/failure.ts';
import type { Result } from '../protocol/methods.ts';
import { runningEngine } from './engine.ts';
import { bringForward } from './window.ts';

/** By task and port. Null while it opens. */
const windows = new Map<string, BrowserWindow | null>();

/** No page of this app needs a name looked up, and a look-up is a way out. Must run before the app is ready. */
export function forbidLookUps(): void {
  app.commandLine.appendSwitch('host-resolver-rules', 'MAP * ~NOTFOUND, EXCLUDE 127.0.0.1');
}

function lacksSandbox(): boolean {
  return app.commandLine.hasSwitch('no-sandbox');
}

function isOfPort(address: string, port: number): boolean {
  try {
    const url = new URL(address);
    const isLocal = /^(http|ws):$/.test(url.protocol) && ['localhost', '127.0.0.1'].includes(url.hostname);
    return isLocal && Number(url.port || 80) === port;
  } catch {
    return false;
  }
}

/** In memory only. The proxy is the boundary, since it also gets what the request filter never sees, such as WebRTC's TCP. */
async function confinedSession(port: number, proxyPort: number): Promise<Session> {
  const confined = session.fromPartition(`preview-${randomUUID()}`, { cache: false });
  // Without this rule, Chromium goes round a proxy for loopback and link-local addresses.
  await confined.setProxy({ proxyRules: `http://127.0.0.1:${proxyPort}`, proxyBypassRules: '<-loopback>' });
  confined.webRequest.onBeforeRequest(({ url }, answer) =>
    answer({ cancel: !isOfPort(url, port) && !/^(blob|data):/.test(url) }),
  );
  confined.setPermissionRequestHandler((_contents, _permission, answer) => answer(false));
  confined.setPermissionCheckHandler(() => false);
  confined.setDevicePermissionHandler(() => false);
  confined.on('will-download', (event) => event.preventDefault());
  confined.setSpellCheckerLanguages([]);
  confined.setSpellCheckerEnabled(false);
  return confined;
}

function confine(page: WebContents, port: number, { proxyPort, user, password }: Result<'preview/isolate'>): void {
  page.setWebRTCIPHandlingPolicy('disable_non_proxied_udp');
  page.setWindowOpenHandler(() => ({ action: 'deny' }));
  page.on('will-navigate', (event, url) => isOfPort(url, port) || event.preventDefault());
  page.on('will-attach-webview', (event) => event.preventDefault());
  // A page must not keep its window, or the app, from closing.
  page.on('will-prevent-unload', (event) => event.preventDefault());
  page.on('select-bluetooth-device', (event, _devices, choose) => {
    event.preventDefault();
    choose('');
  });
  page.on('login', (event, _request, asker, answer) => {
    if (!asker.isProxy || asker.port !== proxyPort) return;
    event.preventDefault();
    answer(user, password);
  });
}

async function show(key: string, task: string, port: number): Promise<void> {
  const engine = await runningEngine();
  if (!engine) throw new Error('Guesthouse is reconnecting. Try again in a moment.');
  try {
    const door = await engine.peer.call('preview/isolate', { task, port });
    const confined = await confinedSession(port, door.proxyPort);
    const window = new BrowserWindow({
      title: `Sandbox preview, port ${port} (${lacksSandbox() ? "without Chromium's sandbox" : 'isolated'})`,
      width: 1100,
      height: 760,
      autoHideMenuBar: true,
      backgroundColor: '#ffffff',
      webPreferences: {
        session: confined,
        sandbox: true,
        contextIsolation: true,
        nodeIntegration: false,
        webviewTag: false,
        spellcheck: false,
        safeDialogs: true,
        // They fetch whatever source map a page names.
        devTools: false,
      },
    });
    windows.set(key, window);
    // The title is how a person tells this window from the app's own.
    window.on('page-title-updated', (event) => event.preventDefault());
    window.once('closed', () => {
      windows.delete(key);
      // Ends its service workers before the proxy's port is free for another program to take.
      void confined.clearStorageData().finally(engine.close);
    });
    const close = (): void => void (window.isDestroyed() || window.destroy());
    void engine.closed.then(close);
    engine.peer.on('event', ({ event }) => event.type === 'task/removed' && event.task === task && close());
    confine(window.webContents, port, door);
    await engine.peer.call('state/subscribe', {});
    await new Promise<void>((resolve, reject) => {
      window.once('closed', () => resolve()).webContents.once('did-navigate', () => resolve());
      window
        .loadURL(`http://localhost:${port}/`)
        .catch(({ code }) => reject(new Error(`Port ${port} cannot be shown (${code}).`)));
    });
  } catch (error) {
    engine.close();
    throw error;
  }
}

/** Shows one port of a task's sandbox in a window that reaches nothing else. Gives null, or why it did not. */
export async function openPreview(task: unknown, port: unknown): Promise<string | null> {
  if (typeof task !== 'string' || typeof port !== 'number') throw new Error('A preview is named by a task and a port.');
  // Without it, a flaw in the browser would give a page of the agent's the user's whole account.
  if (lacksSandbox() && !app.commandLine.hasSwitch('unsandboxed-previews')) {
    // An AppImage's launcher switches the sandbox off, unasked, where the system allows no namespaces.
    const remedy = process.env.APPIMAGE
      ? 'Install the deb.'
      : 'Run Guesthouse from an ordinary account, and without --no-sandbox.';
    return `This window runs without Chromium's sandbox, so it cannot isolate a preview. ${remedy}`;
  }
  const key = `${task} ${port}`;
  const open = windows.get(key);
  if (open) bringForward(open);
  if (open !== undefined) return null;
  windows.set(key, null);
  try {
    await show(key, task, port);
    return null;
  } catch (error) {
    if (!windows.get(key)) windows.delete(key);
    return messageOf(error);
  }
}
