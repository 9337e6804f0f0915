import type { FileHandle } from 'node:fs/promises';

/** What a file carries beside its bytes and its inode's fields, by name, in base64: extended attributes and its ACL. */
export type Attributes = Record<string, string>;

/** The attribute that holds the flags of Windows, such as "hidden". */
export const FLAGS = 'flags';

/** In nanoseconds since 1970. */
export interface Times {
  accessed: bigint;
  modified: bigint;
  /** Set only on systems that allow it. */
  created?: bigint;
}

/** The calls that the writer needs and Node lacks. None follows a link. Each fails as Node's do, with a `code`. */
export interface SystemCalls {
  /** Swaps two names in one step. False where the system or the disk cannot. */
  exchange(from: Buffer, to: Buffer): Promise<boolean>;
  /** A rename that fails with EEXIST instead of replacing anything. False where the system or the disk cannot. */
  renameExclusive(from: Buffer, to: Buffer): Promise<boolean>;
  readAttributes(path: Buffer): Promise<Attributes>;
  /** Null removes it. */
  writeAttribute(path: Buffer, name: string, value: Buffer | null): Promise<void>;
  setTimes(path: Buffer, times: Times): Promise<void>;
  /** Words for a program that has the file open for writing, such as `python3 (process 412)`, or null. */
  findWriter(path: Buffer): Promise<string | null>;
  /** Opens a file to be rewritten, and keeps other programs out of it where the system can. Fails with EBUSY if one has it open. */
  openExclusive(path: Buffer): Promise<FileHandle>;
}

export const UNNAMED_PROGRAM = 'another program';

export function systemError(code: string): Error {
  return Object.assign(new Error(code), { code });
}

/** Gives `fallback` for a failure with one of these codes. */
export function orWhen<T>(codes: readonly string[], fallback: T): (error: NodeJS.ErrnoException) => T {
  return (error) => {
    if (codes.includes(error.code ?? '')) return fallback;
    throw error;
  };
}
