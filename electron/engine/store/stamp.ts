// How the engine knows that the database is the one that it last used.
//
// The database has a number in its header, the stamp, which a stamp file beside it repeats. Each engine that changes
// the database gives it a random stamp, and adds one in each second with a change. So an older copy, another folder's
// database and a copy that has been changed elsewhere all differ from the stamp file. A stamp is recorded only once it
// is in the database's main file, so a main file that differs does not belong with the write-ahead log beside it
// either.
import { randomInt } from 'node:crypto';
import { join } from 'node:path';
import * as z from 'zod';
import { readTextOrEmptySync, replaceFileSync } from '../base/files.ts';
import { fsyncPath } from '../base/fsync.ts';
import { parseJson } from '../base/json.ts';
import type { DatabaseHeader } from './database-file.ts';

export const STAMP_FILE = 'guesthouse.stamp';

/** The stamp file is not flushed to the disk each second, so after a power cut it may be this far behind. */
const MAX_STAMP_LAG = 4096;

const StampRecord = z.union([
  z.object({ stamps: z.array(z.number()) }),
  /**
   * The database has been replaced, and no engine has dealt with that yet. `previous` is a backup of the one before.
   */
  z.object({ replaced: z.literal(true), previous: z.string().nullable() }),
]);
export type StampRecord = z.infer<typeof StampRecord>;

export function newStamp(): number {
  return randomInt(MAX_STAMP_LAG + 1, 2 ** 30);
}

export function matchesStamp({ stamp, usesLog }: DatabaseHeader, stamps: readonly number[]): boolean {
  return usesLog && stamps.some((recorded) => stamp >= recorded && stamp <= recorded + MAX_STAMP_LAG);
}

/** Null when the stamp file is missing or cannot be read. */
export function readStampRecord(home: string): StampRecord | null {
  return parseJson(readTextOrEmptySync(join(home, STAMP_FILE)), StampRecord);
}

export function writeStampRecord(home: string, record: StampRecord, durably = true): void {
  replaceFileSync(join(home, STAMP_FILE), JSON.stringify(record), { mode: 0o600, flush: durably });
  if (durably) fsyncPath(home);
}
