import type { FileHandle } from 'node:fs/promises';

/** A file's extended attributes and ACL, by name, with values in base64. */
export type Attributes = Record<string, string>;

/** The name of the attribute that holds Windows file flags, such as "hidden". */
export const FLAGS_ATTRIBUTE = 'flags';

/** File times in nanoseconds since 1970. */
interface Times {
  accessed: bigint;
  modified: bigint;
  /** The creation time is set only on systems that allow it. */
  created?: bigint;
}

/** The system calls that the writer needs and Node lacks. None follows a link. Errors have a `code`, as Node's do. */
export interface SystemCalls {
  /** Swaps two paths atomically. Returns false if the system or the disk cannot. */
  exchange(from: Buffer, to: Buffer): Promise<boolean>;
  /** Renames, but fails with EEXIST instead of replacing anything. Returns false if the system or the disk cannot. */
  renameExclusive(from: Buffer, to: Buffer): Promise<boolean>;
  readAttributes(path: Buffer): Promise<Attributes>;
  /** A null value removes the attribute. */
  writeAttribute(path: Buffer, name: string, value: Buffer | null): Promise<void>;
  setTimes(path: Buffer, times: Times): Promise<void>;
  /** Describes a program that has the file open for writing, such as `python3 (process 412)`, or returns null. */
  findWriter(path: Buffer): Promise<string | null>;
  /**
   * Opens a file for rewriting, and locks other programs out where the system can. Fails with EBUSY if another has it
   * open.
   */
  openExclusive(path: Buffer): Promise<FileHandle>;
}

export const UNNAMED_PROGRAM = 'another program';

export function systemError(code: string): Error {
  return Object.assign(new Error(code), { code });
}

/** Returns an error handler that gives `fallback` for these error codes and rethrows any other error. */
export function fallbackOn<T>(codes: readonly string[], fallback: T): (error: NodeJS.ErrnoException) => T {
  return (error) => {
    if (codes.includes(error.code ?? '')) return fallback;
    throw error;
  };
}
