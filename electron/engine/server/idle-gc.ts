const IDLE_SECONDS = 2;

/**
 * Returns a function to call each second with whether the engine is working. Once the engine is idle, it collects the
 * garbage. V8 does that only when more is allocated, so an idle engine would keep the buffers of its last transfer.
 */
export function createIdleGc(): (isWorking: boolean) => void {
  let quiet = 0;
  return (isWorking) => {
    quiet = isWorking ? 0 : quiet + 1;
    if (quiet === IDLE_SECONDS) globalThis.gc?.({ type: 'major', flavor: 'last-resort' });
  };
}
