import { setImmediate } from 'node:timers/promises';

/**
 * The longest time for which a run of synchronous calls may block the event loop. It is short because a transfer that
 * goes on meanwhile, such as a waking machine's memory, moves only one buffer in each turn.
 */
const MAX_BLOCKING_MS = 1;

let due = 0;
let yielding: Promise<void> | null = null;

/** Whether synchronous calls have kept the event loop waiting, so that `yieldTurn` should come before the next. */
export function isTurnDue(): boolean {
  return performance.now() > due;
}

export function yieldTurn(): Promise<void> {
  yielding ??= setImmediate().then(() => {
    yielding = null;
    due = performance.now() + MAX_BLOCKING_MS;
  });
  return yielding;
}

/** Lets the event loop turn if that is due. */
export async function pace(): Promise<void> {
  if (isTurnDue()) await yieldTurn();
}

/** Makes a synchronous call, after a turn of the event loop if that is due. */
export async function paced<T>(call: () => T): Promise<T> {
  if (isTurnDue()) await yieldTurn();
  return call();
}
