import { chmodSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import type { BackupRestoreResult } from '../../../protocol/backups.ts';
import { Failure } from '../../../protocol/failure.ts';
import { fsyncPath } from '../../base/fsync.ts';
import { removeWithRetrySync, renameWithRetrySync } from '../../base/held-files.ts';
import {
  DATABASE_FILE,
  databaseTooNew,
  fileSize,
  inspectDatabase,
  openToRead,
  readFileHeader,
} from '../database-file.ts';
import { MB } from '../disk-space.ts';
import { MIGRATIONS } from '../migrations.ts';
import { isDatabaseReplaced, moveLog } from '../open.ts';
import { SpaceReserve } from '../reserve.ts';
import { writeStampRecord } from '../stamp.ts';
import { listBackups, listEngineBackups, makeVerifiedCopy, newBackupPath } from './backups.ts';
import { carryRevocations } from './revocations.ts';

const FORMATS = MIGRATIONS.length;

function findNewestIntact(home: string): string {
  const found = listEngineBackups(home).find(({ path }) => inspectDatabase(path, FORMATS).state === 'whole');
  if (found) return found.path;
  throw new Failure('not_found', `${home} has no backup that can be restored. Nothing was changed.`);
}

/** `wanted` is the name of a backup, or else the path of a file. */
function findNamedBackup(home: string, wanted: string): string {
  const path = listBackups(home).find(({ name }) => name === wanted)?.path ?? wanted;
  const condition = inspectDatabase(path, FORMATS);
  if (condition.state === 'whole') return path;
  if (condition.state === 'too_new') throw databaseTooNew(path, condition.format, FORMATS);
  if (condition.state === 'absent')
    throw new Failure('not_found', `There is no backup ${wanted}. "guesthouse database" lists them.`);
  throw new Failure(
    'database_damaged',
    `${path} is ${condition.state}, so it was not restored. Choose another backup.`,
  );
}

function refuseNewer(path: string): void {
  const { format = 0 } = (fileSize(path) > 0 && readFileHeader(path)) || {};
  // Damage can put any number into a header, and SQLite is the better judge of that.
  if (format > FORMATS && inspectDatabase(path, FORMATS, false).state === 'too_new')
    throw databaseTooNew(path, format, FORMATS);
}

/**
 * If a crash cuts this off, the database is missing at worst. No write-ahead log is ever left beside another database's
 * file.
 */
function putInPlace(home: string, draft: string): string | null {
  const path = join(home, DATABASE_FILE);
  if (isDatabaseReplaced(home) || fileSize(path) === 0) moveLog(home, () => newBackupPath(home, 'set-aside'));
  const aside = newBackupPath(home, 'set-aside');
  const wasThere = existsSync(path);
  const isWayBack = inspectDatabase(path, FORMATS).state === 'whole';
  if (wasThere) {
    chmodSync(path, 0o600);
    renameWithRetrySync(path, aside);
  }
  moveLog(home, () => aside);
  writeStampRecord(home, { replaced: true, previous: isWayBack ? aside : null });
  renameWithRetrySync(draft, path);
  fsyncPath(home);
  return wasThere ? aside : null;
}

/**
 * Makes a backup the database, and sets the present one aside. Without `wanted`, the newest intact backup is used.
 * `lockFolder` resolves once no engine runs, and none can start.
 */
export async function restoreDatabase(
  home: string,
  wanted: string | undefined,
  lockFolder: () => Promise<Disposable>,
): Promise<BackupRestoreResult> {
  const path = join(home, DATABASE_FILE);
  refuseNewer(path);
  await using held = new AsyncDisposableStack();
  // An engine makes a backup as it stops. If its database has gone, that is the backup to restore, so the lock comes
  // first. Otherwise that backup must neither be chosen nor rotate the chosen one away, so the lock comes last.
  const waitsFirst = wanted === undefined && existsSync(home) && !existsSync(path);
  if (waitsFirst) held.use(await lockFolder());
  const restored = wanted === undefined ? findNewestIntact(home) : findNamedBackup(home, wanted);
  new SpaceReserve(home).freeSpace(fileSize(restored) + MB);
  const draft = makeVerifiedCopy(home, (destination) => {
    using sqlite = openToRead(restored);
    sqlite.prepare('VACUUM INTO ?').run(destination);
  });
  held.defer(() => removeWithRetrySync(draft, { force: true }));
  if (!waitsFirst) held.use(await lockFolder());
  if (!isDatabaseReplaced(home) && inspectDatabase(path, FORMATS).state === 'whole') carryRevocations(path, draft);
  return { restored, setAside: putInPlace(home, draft) };
}
