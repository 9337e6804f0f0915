import type { Copy } from '../copy.ts';

const RESERVED_BYTES = 256 * 1024 * 1024;

export const TOO_FULL_TO_COLLECT =
  "This computer's disk is too full to collect the task's changes. They are still in the sandbox: make room, then try again.";

/** Copying and collecting leave this many bytes free on a host's disk of this size. */
export function getReservedBytes(totalBytes: number): number {
  return Math.min(RESERVED_BYTES, totalBytes / 20);
}

/** Returns how many bytes may still be collected. */
export async function getCollectableBytes({ stores }: Copy): Promise<number> {
  const { free, total } = await stores.blobs.space();
  return free - getReservedBytes(total);
}
