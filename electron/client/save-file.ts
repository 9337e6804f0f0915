import { createHash } from 'node:crypto';
import { open, rm } from 'node:fs/promises';
import type { Peer } from '../protocol/connection/peer.ts';
import { Failure, getErrorMessage } from '../protocol/failure.ts';
import type { ReadFilePart } from '../protocol/task-files.ts';

/** Saves the task's version of a changed file. */
export function saveChangedFile(peer: Peer, task: string, name: string, destination: string): Promise<void> {
  return saveFileInParts((offset) => peer.call('changes/read', { task, name, offset }), name, destination);
}

/** Writes a new file part by part. It never replaces a file, and never leaves a partial one. */
export async function saveFileInParts(read: ReadFilePart, name: string, destination: string): Promise<void> {
  const { size, hash } = await read(0);
  const file = await open(destination, 'wx').catch((error) => {
    throw notWritten(destination, error);
  });
  try {
    const digest = createHash('sha256');
    for (let offset = 0; offset < size; ) {
      const data = Buffer.from((await read(offset)).data, 'base64');
      if (data.length === 0) break;
      await file.writeFile(data);
      digest.update(data);
      offset += data.length;
    }
    if (digest.digest('hex') !== hash)
      throw new Failure('fingerprint_mismatch', `"${name}" changed while it was saved. Try again.`);
    await file.close();
  } catch (error) {
    await file.close();
    // On Windows a virus scanner may hold the new file for a moment. Node retries only a recursive removal.
    await rm(destination, { force: true, recursive: true, maxRetries: 4 });
    throw error;
  }
}

/** Explains why a new file could not be created. */
export function notWritten(path: string, error: NodeJS.ErrnoException): Failure {
  const why = error.code === 'EEXIST' ? 'it exists already' : getErrorMessage(error);
  return new Failure('file_refused', `${path} was not written: ${why}. Choose another name.`);
}
