import type { FileHandle } from 'node:fs/promises';

const CHUNK_BYTES = 1024 * 1024;

/**
 * Reads a file through one buffer, which each step overwrites, so a caller must not keep a chunk. A stream's fresh
 * buffers would cost more in garbage collection than hashing them does.
 */
export async function* readChunks(file: FileHandle): AsyncGenerator<Buffer> {
  const buffer = Buffer.allocUnsafe(Math.min((await file.stat()).size + 1, CHUNK_BYTES));
  for (;;) {
    const { bytesRead } = await file.read(buffer, 0, buffer.length, null);
    if (bytesRead === 0) return;
    yield buffer.subarray(0, bytesRead);
  }
}
