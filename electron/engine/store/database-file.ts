// Inspects a database file without changing a byte of it.
import { closeSync, existsSync, openSync, readSync, statSync } from 'node:fs';
import { DatabaseSync } from 'node:sqlite';
import { pathToFileURL } from 'node:url';
import { Failure } from '../../protocol/failure.ts';

export const DATABASE_FILE = 'guesthouse.db';

const MAGIC = 'SQLite format 3\0';
const HEADER_BYTES = 100;
const SQLITE_DAMAGED = [11, 26];

export interface DatabaseHeader {
  /** How many migrations have run. */
  format: number;
  /** See stamp.ts. */
  stamp: number;
  /** The engine's own file uses a write-ahead log. A backup does not, and has its pages in another order. */
  usesLog: boolean;
}

/** Zero for a file that is not there. */
export function fileSize(path: string): number {
  return existsSync(path) ? (statSync(path, { throwIfNoEntry: false })?.size ?? 0) : 0;
}

/** Null unless the file begins as a SQLite database does. The write-ahead log is not looked at. */
export function readHeader(descriptor: number): DatabaseHeader | null {
  const bytes = Buffer.alloc(HEADER_BYTES);
  if (readSync(descriptor, bytes, 0, HEADER_BYTES, 0) < HEADER_BYTES) return null;
  if (bytes.toString('latin1', 0, MAGIC.length) !== MAGIC) return null;
  return { format: bytes.readInt32BE(60), stamp: bytes.readInt32BE(68), usesLog: bytes[18] === 2 };
}

/**
 * Never call it for a database that this process has open: closing any descriptor of a file drops the process's locks
 * on it.
 */
export function readFileHeader(path: string): DatabaseHeader | null {
  const descriptor = openSync(path, 'r');
  try {
    return readHeader(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** For a file that no program is writing to. Without `withLog`, SQLite makes no files beside it. */
export function openToRead(path: string, withLog = fileSize(`${path}-wal`) > 0): DatabaseSync {
  const address = pathToFileURL(path);
  if (!withLog) address.search = 'immutable=1';
  return new DatabaseSync(address, { readOnly: true, timeout: 5000 });
}

export function isCorruptionError(error: unknown): boolean {
  return SQLITE_DAMAGED.includes(((error as { errcode?: number } | null)?.errcode ?? 0) & 0xff);
}

export type DatabaseCondition =
  { state: 'absent' | 'empty' } | { state: 'damaged'; cause: unknown } | { state: 'whole' | 'too_new'; format: number };

/** Reads every page. `formats` is the number of migrations that this version has. */
export function inspectDatabase(path: string, formats: number, withLog?: boolean): DatabaseCondition {
  const stats = statSync(path, { throwIfNoEntry: false });
  // SQLite would delete the log of an empty file, even when it only reads.
  if (!stats || stats.size === 0) return { state: stats ? 'empty' : 'absent' };
  const damaged = (why: string): DatabaseCondition => ({ state: 'damaged', cause: new Error(why) });
  if (!readFileHeader(path)) return damaged('file is not a database');
  try {
    using sqlite = openToRead(path, withLog);
    const first = (sql: string): unknown => Object.values(sqlite.prepare(sql).get() ?? {})[0];
    const format = Number(first('PRAGMA user_version'));
    if (format > formats) return { state: 'too_new', format };
    const verdict = first('PRAGMA quick_check(1)');
    if (verdict !== 'ok') return damaged(`database disk image is malformed: ${verdict}`);
    if (format > 0 && first("SELECT count(*) FROM sqlite_schema WHERE name IN ('settings', 'tasks')") === 2)
      return { state: 'whole', format };
    return first('SELECT count(*) FROM sqlite_schema')
      ? damaged("It is another program's database.")
      : { state: 'empty' };
  } catch (error) {
    if (isCorruptionError(error)) return { state: 'damaged', cause: error };
    throw error;
  }
}

export function databaseTooNew(path: string, format: number, formats: number): Failure {
  return new Failure(
    'data_too_new',
    `${path} was written by a newer Guesthouse (format ${format}; this one reads up to ${formats}). ` +
      'It was left untouched. Update Guesthouse, or set GUESTHOUSE_HOME to another folder.',
  );
}
