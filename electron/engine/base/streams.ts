import type { Writable } from 'node:stream';

/** Resolves when the stream can take more. Input for a process that has ended is dropped. */
export async function writeWithBackpressure(stdin: Writable, bytes: Buffer): Promise<void> {
  if (!stdin.writable || stdin.write(bytes)) return;
  await new Promise<void>((resolve) => {
    const proceed = (): void => {
      stdin.off('drain', proceed).off('close', proceed);
      resolve();
    };
    stdin.on('drain', proceed).on('close', proceed);
  });
}

/** Reads chunks to their end. Node's `consumers.buffer` does the same through a Blob, which copies them more often. */
export async function readAll(chunks: AsyncIterable<Uint8Array>): Promise<Buffer> {
  return Buffer.concat(await Array.fromAsync(chunks));
}
