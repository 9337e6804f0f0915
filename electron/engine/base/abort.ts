/** Waits for `work` for at most `milliseconds`, and returns whether it resolved or rejected in that time. */
export async function settlesWithin(work: Promise<unknown>, milliseconds: number): Promise<boolean> {
  const { promise, resolve } = Promise.withResolvers<boolean>();
  const timer = setTimeout(resolve, milliseconds, false);
  Promise.allSettled([work]).then(() => resolve(true));
  return promise.finally(() => clearTimeout(timer));
}

/** Stops waiting for `work` when the signal aborts. The work itself goes on. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** Runs `onAbort` if the signal aborts before `work` has settled. */
export async function whileAbortable<T>(signal: AbortSignal, onAbort: () => void, work: Promise<T>): Promise<T> {
  if (signal.aborted) onAbort();
  signal.addEventListener('abort', onAbort, { once: true });
  try {
    return await work;
  } finally {
    signal.removeEventListener('abort', onAbort);
  }
}

/** A signal for work that nobody can cancel. */
export const NEVER_ABORTED = new AbortController().signal;
