const BLOCK_BYTES = 4096;

/** The room that a file of this size takes in a plain copy, in whole blocks. A directory has no size, and takes one. */
export function toDiskBytes(size: number | null): number {
  return size === null ? BLOCK_BYTES : Math.ceil(size / BLOCK_BYTES) * BLOCK_BYTES;
}
