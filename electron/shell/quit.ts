import { setTimeout as sleep } from 'node:timers/promises';
import { app, type BrowserWindow, dialog } from 'electron';
import type { Session } from '../client/session.ts';
import { hasWorkRunning } from '../protocol/jobs-and-terminals.ts';
import { connectToRunningEngine } from './engine.ts';
import type { EngineRelay } from './relay.ts';

const ANSWER_TIMEOUT_MS = 3_000;
const STOP_TIMEOUT_MS = 15_000;

/** Resolves to null if `work` fails or times out, because a broken engine must not keep the app open. */
function tryWithin<T>(milliseconds: number, work: Promise<T>): Promise<T | null> {
  return Promise.race([work.catch(() => null), sleep(milliseconds, null)]);
}

async function confirmQuit(window: BrowserWindow, engine: Session, signal: AbortSignal): Promise<boolean> {
  const tasks = await tryWithin(ANSWER_TIMEOUT_MS, engine.peer.call('task/list', {}));
  const running = tasks?.filter((task) => task.state === 'running' || hasWorkRunning(task)).length ?? 0;
  if (running === 0 || signal.aborted) return true;
  const { response } = await dialog.showMessageBox(window, {
    type: 'warning',
    message: running === 1 ? 'A task is still working.' : `${running} tasks are still working.`,
    detail:
      'Quitting interrupts the work, and ends jobs and terminals. Chats, and changes that wait for your review, are kept.',
    buttons: ['Keep working', 'Quit'],
    defaultId: 0,
    cancelId: 0,
    signal,
  });
  return response === 1;
}

/** Makes closing the window and quitting do the same: ask if work would be interrupted, stop the engine, then exit. */
export function guardQuit(window: BrowserWindow, relay: EngineRelay): void {
  let phase: 'open' | 'leaving' | 'done' = 'open';
  /** This aborts on a termination signal. The app then quits without asking, and closes the question if it is open. */
  const signalled = new AbortController();

  async function shutDown(): Promise<void> {
    const engine = await tryWithin(ANSWER_TIMEOUT_MS, connectToRunningEngine());
    const { signal } = signalled;
    if (engine && !(await confirmQuit(window, engine, signal)) && !signal.aborted) {
      engine.close();
      phase = 'open';
      return;
    }
    relay.end();
    window.hide();
    if (engine) {
      const stopped = engine.peer.call('engine/stop', {}).then(() => engine.closed);
      await tryWithin(STOP_TIMEOUT_MS, stopped);
    }
    phase = 'done';
    app.quit();
  }

  function intercept(event: { preventDefault(): void }): void {
    if (phase === 'done') return;
    event.preventDefault();
    if (phase === 'leaving') return;
    phase = 'leaving';
    void shutDown();
  }

  window.on('close', intercept);
  app.on('before-quit', intercept);
  for (const name of ['SIGTERM', 'SIGINT', 'SIGHUP']) {
    process.on(name, () => {
      signalled.abort();
      app.quit();
    });
  }
}
