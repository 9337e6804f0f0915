import { join } from 'node:path';
import { removeWithRetrySync, renameWithRetrySync } from '../base/held-files.ts';
import { hasRoomToBackUp, keepLastBackup, makeBackup, newBackupPath } from './backups/backups.ts';
import { Database } from './database.ts';
import { databaseDamaged, databaseMissing, hasHadDatabase } from './database-errors.ts';
import {
  DATABASE_FILE,
  databaseTooNew,
  fileSize,
  inspectDatabase,
  openToRead,
  readFileHeader,
} from './database-file.ts';
import { enableIncrementalVacuum } from './free-pages.ts';
import { MIGRATIONS } from './migrations.ts';
import { matchesStamp, readStampRecord, writeStampRecord } from './stamp.ts';

/**
 * Whether this is the database that the data folder was last used with. It is `unknown` for a folder with no stamp
 * file.
 */
export type DatabaseOrigin = { kind: 'same' | 'unknown' } | { kind: 'replaced'; previous: string | null };

/**
 * Whether another file has replaced the database that the stamp file describes. The write-ahead log beside it then
 * belongs to the old one.
 */
export function isDatabaseReplaced(home: string): boolean {
  const [record, path] = [readStampRecord(home), join(home, DATABASE_FILE)];
  if (!record || 'replaced' in record || fileSize(path) === 0) return false;
  const header = readFileHeader(path);
  return header !== null && !matchesStamp(header, record.stamps);
}

/**
 * Moves the write-ahead log away, since SQLite would replay it onto any file that it finds. `destination` gives a
 * database's path, without "-wal".
 */
export function moveLog(home: string, destination: () => string): void {
  const path = join(home, DATABASE_FILE);
  if (fileSize(`${path}-wal`) > 0) renameWithRetrySync(`${path}-wal`, `${destination()}-wal`);
  for (const suffix of ['-wal', '-shm']) removeWithRetrySync(path + suffix, { force: true });
}

function backUpBeforeUpgrade(home: string, path: string): void {
  if (!hasRoomToBackUp(home, path)) return;
  using sqlite = openToRead(path);
  makeBackup(home, 'before-upgrade', (destination) => sqlite.prepare('VACUUM INTO ?').run(destination));
}

/**
 * Opens the database of a data folder whose lock the caller holds. A missing, damaged or too new database is refused
 * before anything is changed: an engine with an empty one would take the stored files for rubbish.
 */
export function openDatabase(home: string): { db: Database; origin: DatabaseOrigin } {
  const path = join(home, DATABASE_FILE);
  const isReplaced = isDatabaseReplaced(home);
  const condition = inspectDatabase(path, MIGRATIONS.length, isReplaced ? false : undefined);
  if (condition.state === 'too_new') throw databaseTooNew(path, condition.format, MIGRATIONS.length);
  if (condition.state === 'damaged') throw Object.assign(databaseDamaged(home), { cause: condition.cause });
  if (condition.state !== 'whole' && hasHadDatabase(home)) throw databaseMissing(home);

  if (isReplaced) {
    moveLog(home, () => newBackupPath(home, 'set-aside'));
    writeStampRecord(home, { replaced: true, previous: keepLastBackup(home) });
  }
  if (condition.state === 'whole' && condition.format < MIGRATIONS.length) backUpBeforeUpgrade(home, path);
  const record = readStampRecord(home);
  const origin: DatabaseOrigin =
    record && 'replaced' in record
      ? { kind: 'replaced', previous: record.previous }
      : { kind: record ? 'same' : 'unknown' };
  const db = new Database(path);
  enableIncrementalVacuum(db);
  return { db, origin };
}
