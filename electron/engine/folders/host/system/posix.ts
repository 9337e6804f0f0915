import type { BigIntStats } from 'node:fs';
import { constants } from 'node:os';
import koffi from 'koffi';
import { decodePath, encodePath } from '../../state/paths.ts';
import { type Attributes, fallbackOn, systemError } from './calls.ts';

/** A file system returns these error codes when it lacks a feature. */
export const UNSUPPORTED_CODES = ['ENOTSUP', 'EOPNOTSUPP', 'ENOSYS', 'EINVAL'];
/** How long a listing of other programs' open files is reused. */
const LISTING_CACHE_MS = 1000;

export type LibraryCall = (...values: unknown[]) => Promise<number>;

export function lastError(): Error {
  const number = koffi.errno();
  const [code = `E${number}`] = Object.entries(constants.errno).find(([, each]) => each === number) ?? [];
  return systemError(code);
}

/** Binds a C library function that returns -1 on failure. It runs on Node's thread pool, since a disk can hang. */
export function bindLibraryCall(prototype: string): LibraryCall {
  const call = koffi.load(null).func(prototype);
  return (...values) =>
    new Promise((resolve, reject) => {
      call.async(...values, (error: Error | null, result: number) => {
        if (error || result < 0) reject(error ?? lastError());
        else resolve(Number(result));
      });
    });
}

/** Like `bindLibraryCall`, but the call is made on the calling thread, which costs far less. */
export function bindDirectCall(prototype: string): LibraryCall {
  const call = koffi.load(null).func(prototype);
  return async (...values) => {
    const result = call(...values);
    if (result < 0) throw lastError();
    return Number(result);
  };
}

export function cString(text: Buffer | string): Buffer {
  return Buffer.concat([typeof text === 'string' ? encodePath(text) : text, Buffer.of(0)]);
}

/** Encodes times as an array of `struct timespec` for a 64-bit system. */
export function timespecs(...times: bigint[]): BigInt64Array {
  const billion = 1_000_000_000n;
  return BigInt64Array.from(
    times.flatMap((time) => {
      const nanoseconds = ((time % billion) + billion) % billion;
      return [(time - nanoseconds) / billion, nanoseconds];
    }),
  );
}

/** Calls `read` once for the size, and once for the data. */
async function readSized(read: (buffer: Buffer | null, size: number) => Promise<number>): Promise<Buffer> {
  const buffer = Buffer.alloc(await read(null, 0));
  return buffer.length === 0 ? buffer : buffer.subarray(0, await read(buffer, buffer.length));
}

/** Reads a file's extended attributes, except those whose names match `systemOwned`. */
export async function readExtendedAttributes(
  list: (buffer: Buffer | null, size: number) => Promise<number>,
  get: (name: Buffer, buffer: Buffer | null, size: number) => Promise<number>,
  systemOwned: RegExp,
): Promise<Attributes> {
  const names = decodePath(await readSized(list).catch(fallbackOn(UNSUPPORTED_CODES, Buffer.alloc(0)))).split('\0');
  const entries: [string, string][] = [];
  for (const name of names.filter((each) => each && !systemOwned.test(each)).sort()) {
    const value = await readSized((buffer, size) => get(cString(name), buffer, size));
    entries.push([name, value.toString('base64')]);
  }
  return Object.fromEntries(entries);
}

/** Maps `device:inode` to a description of the program that has that file open for writing. */
export type Writers = Map<string, string>;

/**
 * Returns a function that names the program that is writing to a file. Listing every program's open files is slow, so a
 * listing is reused briefly unless the caller asks for a `fresh` one.
 */
export function cacheWriters(
  list: () => Promise<Writers>,
): (file: BigIntStats, fresh: boolean) => Promise<string | null> {
  let last: { writers: Writers; at: number } | null = null;
  return async ({ dev, ino }, fresh) => {
    if (fresh || !last || performance.now() - last.at > LISTING_CACHE_MS)
      last = { writers: await list(), at: performance.now() };
    return last.writers.get(`${dev}:${ino}`) ?? null;
  };
}
