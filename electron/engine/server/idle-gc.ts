import { MB } from '../store/disk-space.ts';

/** The collection also drops compiled code, so it does not run in the short pause between two commands. */
const IDLE_SECONDS = 10;
/** Requests and timers leave garbage too, so an idle engine is collected again when it has grown by this much. */
const REGROWTH_BYTES = 5 * MB;
/** A smaller engine has nothing worth trimming, and need not load the C library's bindings for it. */
const MIN_BYTES_TO_TRIM = 120 * MB;

/** glibc keeps freed memory that lies below any live allocation, such as the buffers of a saved state. */
async function trimHeap(): Promise<void> {
  if (process.platform !== 'linux' || process.memoryUsage.rss() < MIN_BYTES_TO_TRIM) return;
  const { default: koffi } = await import('koffi');
  koffi.load(null).func('int malloc_trim(size_t)')(0);
}

/**
 * Returns a function to call each second with whether the engine is working. Once the engine is idle, it collects the
 * garbage. V8 does that only when more is allocated, so an idle engine would keep the buffers of its last transfer.
 */
export function createIdleGc(): (isWorking: boolean) => void {
  let quiet = 0;
  let settledBytes = 0;
  let lastBytes = 0;
  return (isWorking) => {
    quiet = isWorking ? 0 : quiet + 1;
    if (quiet === IDLE_SECONDS) globalThis.gc?.({ type: 'major', flavor: 'last-resort' });
    // The buffers are freed in the background, after the collection. Other C libraries have no such call.
    if (quiet === IDLE_SECONDS + 1) trimHeap().catch(() => {});
    if (quiet <= IDLE_SECONDS + 1) return;
    const bytes = process.memoryUsage.rss();
    settledBytes = quiet === IDLE_SECONDS + 2 ? bytes : Math.min(settledBytes, bytes);
    // A collection pauses the engine, so it waits until the growth has stopped.
    if (bytes > settledBytes + REGROWTH_BYTES && bytes < lastBytes + MB) quiet = 0;
    lastBytes = bytes;
  };
}
