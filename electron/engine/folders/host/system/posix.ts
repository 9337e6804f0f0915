import { constants } from 'node:os';
import koffi from 'koffi';
import { fromBytes, toBytes } from '../../names.ts';
import { type Attributes, orWhen, systemError } from './calls.ts';

/** What a disk answers when it lacks a feature. */
export const UNSUPPORTED = ['ENOTSUP', 'EOPNOTSUPP', 'ENOSYS', 'EINVAL'];
/** How long a list of other programs' open files is used again. */
const LISTING_MS = 1000;

export type LibraryCall = (...values: unknown[]) => Promise<number>;

export function lastError(): Error {
  const number = koffi.errno();
  const [code = `E${number}`] = Object.entries(constants.errno).find(([, each]) => each === number) ?? [];
  return systemError(code);
}

/** A function of the C library that returns -1 on failure. It runs on one of Node's threads, since a disk can hang. */
export function libraryCall(prototype: string): LibraryCall {
  const call = koffi.load(null).func(prototype);
  return (...values) =>
    new Promise((resolve, reject) => {
      call.async(...values, (error: Error | null, result: number) => {
        if (error || result < 0) reject(error ?? lastError());
        else resolve(Number(result));
      });
    });
}

export function cString(text: Buffer | string): Buffer {
  return Buffer.concat([typeof text === 'string' ? toBytes(text) : text, Buffer.of(0)]);
}

/** The `struct timespec` values of these times, on a 64-bit system. */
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

/** A file's extended attributes, but for those whose names match `systemOwned`. */
export async function readExtendedAttributes(
  list: (buffer: Buffer | null, size: number) => Promise<number>,
  get: (name: Buffer, buffer: Buffer | null, size: number) => Promise<number>,
  systemOwned: RegExp,
): Promise<Attributes> {
  const names = fromBytes(await readSized(list).catch(orWhen(UNSUPPORTED, Buffer.alloc(0)))).split('\0');
  const entries: [string, string][] = [];
  for (const name of names.filter((each) => each && !systemOwned.test(each)).sort()) {
    const value = await readSized((buffer, size) => get(cString(name), buffer, size));
    entries.push([name, value.toString('base64')]);
  }
  return Object.fromEntries(entries);
}

/** The programs that have files open for writing, by `device:inode`. */
export type Writers = Map<string, string>;

/** Listing every program's files is slow, so one listing serves for a moment, unless a `fresh` one is asked for. */
export function reusing(list: () => Promise<Writers>): (fresh?: boolean) => Promise<Writers> {
  let last: { writers: Writers; at: number } | null = null;
  return async (fresh = false) => {
    if (fresh || !last || performance.now() - last.at > LISTING_MS)
      last = { writers: await list(), at: performance.now() };
    return last.writers;
  };
}
