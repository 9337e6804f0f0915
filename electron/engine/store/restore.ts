import { chmodSync, existsSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Restoration } from '../../protocol/backups.ts';
import { Failure } from '../../protocol/failure.ts';
import { fsyncPath } from '../base/fsync.ts';
import { draftCopy, listBackups, madeBackups, newBackupPath } from './backups.ts';
import { conditionOf, DATABASE_FILE, headerOf, openToRead, sizeOf, tooNew } from './database-file.ts';
import { MB } from './disk-space.ts';
import { MIGRATIONS } from './migrations.ts';
import { isStranger, moveLog } from './open.ts';
import { Reserve } from './reserve.ts';
import { carryRevocations } from './revocations.ts';
import { writeStampRecord } from './stamp.ts';

const FORMATS = MIGRATIONS.length;

function newestWhole(home: string): string {
  const found = madeBackups(home).find(({ path }) => conditionOf(path, FORMATS).state === 'whole');
  if (found) return found.path;
  throw new Failure('not_found', `${home} has no backup that can be restored. Nothing was changed.`);
}

/** `wanted` is the name of a backup, or else the path of a file. */
function named(home: string, wanted: string): string {
  const path = listBackups(home).find(({ name }) => name === wanted)?.path ?? wanted;
  const condition = conditionOf(path, FORMATS);
  if (condition.state === 'whole') return path;
  if (condition.state === 'too_new') throw tooNew(path, condition.format, FORMATS);
  if (condition.state === 'absent')
    throw new Failure('not_found', `There is no backup ${wanted}. "guesthouse database" lists them.`);
  throw new Failure(
    'database_damaged',
    `${path} is ${condition.state}, so it was not restored. Choose another backup.`,
  );
}

function refuseNewer(path: string): void {
  const { format = 0 } = (sizeOf(path) > 0 && headerOf(path)) || {};
  // Damage can put any number into a header, and SQLite is the better judge of that.
  if (format > FORMATS && conditionOf(path, FORMATS, false).state === 'too_new') throw tooNew(path, format, FORMATS);
}

/**
 * If a crash cuts this off, the database is missing at worst. No write-ahead log is ever left beside another database's
 * file.
 */
function putInPlace(home: string, draft: string): string | null {
  const path = join(home, DATABASE_FILE);
  if (isStranger(home) || sizeOf(path) === 0) moveLog(home, () => newBackupPath(home, 'set-aside'));
  const aside = newBackupPath(home, 'set-aside');
  const wasThere = existsSync(path);
  const isWayBack = conditionOf(path, FORMATS).state === 'whole';
  if (wasThere) {
    chmodSync(path, 0o600);
    renameSync(path, aside);
  }
  moveLog(home, () => aside);
  writeStampRecord(home, { replaced: true, previous: isWayBack ? aside : null });
  renameSync(draft, path);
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
  takeFolder: () => Promise<Disposable>,
): Promise<Restoration> {
  const path = join(home, DATABASE_FILE);
  refuseNewer(path);
  await using held = new AsyncDisposableStack();
  // An engine makes a backup as it stops. If its database has gone, that is the backup to restore, so the lock comes
  // first. Otherwise that backup must neither be chosen nor rotate the chosen one away, so the lock comes last.
  const waitsFirst = wanted === undefined && existsSync(home) && !existsSync(path);
  if (waitsFirst) held.use(await takeFolder());
  const restored = wanted === undefined ? newestWhole(home) : named(home, wanted);
  new Reserve(home).makeRoom(sizeOf(restored) + MB);
  const draft = draftCopy(home, (destination) => {
    using sqlite = openToRead(restored);
    sqlite.prepare('VACUUM INTO ?').run(destination);
  });
  held.defer(() => rmSync(draft, { force: true }));
  if (!waitsFirst) held.use(await takeFolder());
  if (!isStranger(home) && conditionOf(path, FORMATS).state === 'whole') carryRevocations(path, draft);
  return { restored, setAside: putInPlace(home, draft) };
}
