// SQLite reuses the pages of deleted rows, but by itself never makes its file smaller.
import type { Database } from './database.ts';
import { hasRoomFor, MB } from './disk-space.ts';

/** This much may stay free in the file, since ordinary work soon needs it again. */
const SPARE_BYTES = 8 * MB;
/** Moving pages holds the engine up, so one step moves no more than this. */
const STEP_BYTES = 4 * MB;
const INCREMENTAL = 2;

function readPragma(db: Database, name: string): number {
  return db.value<number>(`PRAGMA ${name}`) ?? 0;
}

function measure(db: Database, pages: 'freelist_count' | 'page_count'): number {
  return readPragma(db, pages) * readPragma(db, 'page_size');
}

/** Gives some free pages back to the file system, at the next checkpoint. Returns whether it changed the database. */
export function releaseFreePages(db: Database): boolean {
  if (measure(db, 'freelist_count') <= SPARE_BYTES || readPragma(db, 'auto_vacuum') !== INCREMENTAL) return false;
  db.execute(`PRAGMA incremental_vacuum(${STEP_BYTES / readPragma(db, 'page_size')})`);
  return true;
}

/**
 * Rebuilds a database that was created without incremental vacuum, once it has pages to give back. That is one
 * transaction, which rewrites the whole file and renumbers row ids, so call it before the database is in use.
 */
export function enableIncrementalVacuum(db: Database): void {
  const free = measure(db, 'freelist_count');
  if (free <= SPARE_BYTES || readPragma(db, 'auto_vacuum') === INCREMENTAL) return;
  // SQLite makes a temporary copy, and then writes that to the log.
  if (!hasRoomFor(db.directory, 2 * (measure(db, 'page_count') - free))) return;
  try {
    db.execute('PRAGMA auto_vacuum = INCREMENTAL; VACUUM');
  } catch (error) {
    console.error('The database was not compacted:', error);
  }
}
