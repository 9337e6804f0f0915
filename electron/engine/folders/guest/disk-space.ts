import type { Copy } from '../copy.ts';

/** Collecting leaves this many bytes free on the host's disk, or a twentieth of a small disk. */
const RESERVED_BYTES = 256 * 1024 * 1024;

export const TOO_FULL_TO_COLLECT =
  "This computer's disk is too full to collect the task's changes. They are still in the sandbox: make room, then try again.";

/** Returns how many bytes may still be collected. */
export async function getCollectableBytes({ stores }: Copy): Promise<number> {
  const { free, total } = await stores.blobs.space();
  return free - Math.min(RESERVED_BYTES, total / 20);
}
