import { setImmediate as yieldTurn } from 'node:timers/promises';

/** The longest time for which a run of synchronous calls may block the event loop. */
const MAX_BLOCKING_MS = 8;

let due = 0;

/** Makes a synchronous call. If such calls have kept the event loop waiting, it gets a turn first. */
export async function paced<T>(call: () => T): Promise<T> {
  if (performance.now() > due) {
    await yieldTurn();
    due = performance.now() + MAX_BLOCKING_MS;
  }
  return call();
}
