import type { Copy } from '../copy.ts';

/** Collecting stops before the host's disk has less room than this, or on a small disk than a twentieth of it. */
const KEEP_FREE = 256 * 1024 * 1024;

export const TOO_FULL_TO_COLLECT =
  "This computer's disk is too full to collect the task's changes. They are still in the sandbox: make room, then try again.";

/** How many bytes may still be collected. */
export async function roomToCollect({ stores }: Copy): Promise<number> {
  const { free, total } = await stores.blobs.space();
  return free - Math.min(KEEP_FREE, total / 20);
}
