// What the user is told when the database cannot be used.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Failure } from '../../protocol/failure.ts';
import { listBackups, listEngineBackups } from './backups/backups.ts';
import { DATABASE_FILE, fileSize } from './database-file.ts';
import { STAMP_FILE } from './stamp.ts';

/** The contents of these folders mean nothing without the database that describes them. */
const DESCRIBED_FOLDERS = ['tasks', 'blobs', 'starting-points'];
const UNHARMED = 'Nothing was deleted, and your own folders are not affected.';

/** Whether the data folder shows that it has had a database. */
export function hasHadDatabase(home: string): boolean {
  const path = join(home, DATABASE_FILE);
  const isFilled = (folder: string): boolean => existsSync(folder) && readdirSync(folder).length > 0;
  return (
    DESCRIBED_FOLDERS.some((name) => isFilled(join(home, name))) ||
    listBackups(home).length > 0 ||
    existsSync(join(home, STAMP_FILE)) ||
    // A first start that was cut off leaves a log too, but never without the file.
    (fileSize(`${path}-wal`) > 0 && fileSize(path) === 0)
  );
}

function describeRemedies(home: string, first: string): string {
  const second =
    listEngineBackups(home).length > 0
      ? ', or restore the latest backup with "guesthouse database restore".'
      : '. Guesthouse has no backup of it.';
  return `${first}${second} To start afresh instead, move the whole data folder aside.`;
}

export function databaseMissing(home: string): Failure {
  const path = join(home, DATABASE_FILE);
  return new Failure(
    'database_missing',
    `Guesthouse's database, ${path}, is ${existsSync(path) ? 'empty' : 'missing'}. ${UNHARMED} ${describeRemedies(home, 'Put the file back')}`,
  );
}

export function databaseDamaged(home: string): Failure {
  return new Failure(
    'database_damaged',
    `Guesthouse's database, ${join(home, DATABASE_FILE)}, is damaged. ${UNHARMED} ${describeRemedies(home, 'Put a good copy in its place')}`,
  );
}

export function replacedInUse(home: string): Failure {
  return new Failure(
    'database_missing',
    `Guesthouse's database, ${join(home, DATABASE_FILE)}, was replaced while it was in use, so the engine has stopped. ` +
      `${UNHARMED} Try again to go on with the file that is there now, or put the earlier one back first.`,
  );
}
