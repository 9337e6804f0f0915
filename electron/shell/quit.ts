import { setTimeout as sleep } from 'node:timers/promises';
import { app, type BrowserWindow, dialog, powerMonitor } from 'electron';
import type { Session } from '../client/session.ts';
import { hideWindow } from './background.ts';
import { connectToRunningEngine } from './engine.ts';
import { describeQuit } from './quit-question.ts';
import type { EngineRelay } from './relay.ts';
import { bringForward } from './window.ts';

const ANSWER_TIMEOUT_MS = 3_000;
const STOP_TIMEOUT_MS = 15_000;
const UNANSWERED = {
  message: 'Guesthouse could not find out what is still at work.',
  detail: 'Quitting stops all tasks, jobs and schedules. Chats, waiting decisions and changes to review are kept.',
};

/** Resolves to null if `work` fails or times out, because a broken engine must not keep the app open. */
function tryWithin<T>(milliseconds: number, work: Promise<T>): Promise<T | null> {
  return Promise.race([work.catch(() => null), sleep(milliseconds, null)]);
}

async function confirmQuit(window: BrowserWindow, { peer }: Session, signal: AbortSignal): Promise<boolean> {
  const [tasks, schedules, autostart] = await Promise.all([
    tryWithin(ANSWER_TIMEOUT_MS, peer.call('task/list', {})),
    tryWithin(ANSWER_TIMEOUT_MS, peer.call('schedule/list', {})),
    tryWithin(ANSWER_TIMEOUT_MS, peer.call('autostart/read', {})),
  ]);
  const question = describeQuit({
    tasks: tasks ?? [],
    schedules: schedules ?? [],
    startsAtLogin: Boolean(autostart?.on && !autostart.problem),
    isLingering: Boolean(autostart?.lingering && !autostart.entries.some(({ part }) => part === 'app')),
  });
  // An engine that is too busy to answer is the most likely to be at work.
  const asked = question ?? (tasks && schedules ? null : UNANSWERED);
  if (!asked || signal.aborted) return true;
  // A dialog that belongs to a hidden window cannot be seen.
  bringForward(window);
  const { response } = await dialog.showMessageBox(window, {
    type: 'warning',
    ...asked,
    buttons: ['Keep running', 'Quit'],
    defaultId: 0,
    cancelId: 0,
    signal,
  });
  return response === 1;
}

/**
 * Makes closing hide the window, and makes quitting ask about what it would stop, stop the engine and then exit. The
 * login service takes that stop as deliberate. When the system ends the app, nothing is asked.
 */
export function guardQuit(window: BrowserWindow, relay: EngineRelay): void {
  let phase: 'open' | 'leaving' | 'done' = 'open';
  /** This aborts on a termination signal or a logout. The app then closes the question if it is open. */
  const signalled = new AbortController();

  async function stopEngine(engine: Session): Promise<void> {
    // A supervised engine may be meant to outlive a logout. If it is not, its service manager stops it.
    if (signalled.signal.aborted && (await engine.peer.call('autostart/read', {}).catch(() => null))?.supervised)
      return;
    await engine.peer.call('engine/stop', {});
    await engine.closed;
  }

  async function shutDown(): Promise<void> {
    const engine = await tryWithin(ANSWER_TIMEOUT_MS, connectToRunningEngine());
    const { signal } = signalled;
    if (engine && !signal.aborted && !(await confirmQuit(window, engine, signal)) && !signal.aborted) {
      engine.close();
      phase = 'open';
      return;
    }
    relay.end();
    window.hide();
    // An engine that has been told to stop goes on doing so after the app has gone.
    if (engine) await tryWithin(signal.aborted ? ANSWER_TIMEOUT_MS : STOP_TIMEOUT_MS, stopEngine(engine));
    phase = 'done';
    app.quit();
  }

  function quitUnasked(): void {
    signalled.abort();
    app.quit();
  }

  window.on('close', (event) => {
    if (phase === 'done') return;
    event.preventDefault();
    if (phase === 'open') hideWindow(window);
  });
  app.on('before-quit', (event) => {
    if (phase === 'done') return;
    event.preventDefault();
    if (phase === 'leaving') return;
    phase = 'leaving';
    void shutDown();
  });
  // Linux ends a session with a signal, and macOS and Windows each with an event of their own.
  for (const name of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(name, quitUnasked);
  if (process.platform === 'darwin') powerMonitor.on('shutdown', quitUnasked);
  window.on('session-end', quitUnasked);
}
