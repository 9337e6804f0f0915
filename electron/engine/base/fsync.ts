import { closeSync, fsyncSync, openSync, statSync } from 'node:fs';

/** Makes a file's contents durable. For a directory it makes renames durable, on systems that support that. */
export function fsyncPath(path: string): void {
  const isDirectory = statSync(path).isDirectory();
  try {
    const descriptor = openSync(path, isDirectory ? 'r' : 'r+');
    try {
      fsyncSync(descriptor);
    } finally {
      closeSync(descriptor);
    }
  } catch (error) {
    if (!isDirectory) throw error;
  }
}
