import { closeSync, openSync, readFileSync, readSync, type WriteFileOptions, writeFileSync } from 'node:fs';
import { type FileHandle, mkdir, readFile } from 'node:fs/promises';
import { renameWithRetrySync } from './held-files.ts';

/** Reads a file as UTF-8, or returns the fallback if it cannot be read for any reason. */
export function readTextOr<T extends string | null>(path: string, fallback: T): Promise<string | T> {
  return readFile(path, 'utf8').catch(() => fallback);
}

/** Reads a file as UTF-8. One that cannot be read counts as empty. */
export function readTextOrEmptySync(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

/** Reads the first bytes of a file, or all of a shorter one. */
export function readFileStart(path: string, length: number): Buffer {
  const start = Buffer.alloc(length);
  const descriptor = openSync(path, 'r');
  try {
    return start.subarray(0, readSync(descriptor, start));
  } finally {
    closeSync(descriptor);
  }
}

/** Writes `path.new` and renames it, so that a reader sees the old file or the new one, and never a part. */
export function replaceFileSync(path: string, data: string | Buffer, options?: WriteFileOptions): void {
  writeFileSync(`${path}.new`, data, options);
  renameWithRetrySync(`${path}.new`, path);
}

/** Creates a directory and its missing parents, which only the user's own account can enter. */
export function makePrivateDirectory(path: string): Promise<unknown> {
  return mkdir(path, { recursive: true, mode: 0o700 });
}

/** Writes all of `data` at a position. A single write may take only a part. */
export async function writeAll(file: FileHandle, data: Buffer, position: number): Promise<void> {
  for (let done = 0; done < data.length; )
    done += (await file.write(data, done, data.length - done, position + done)).bytesWritten;
}
