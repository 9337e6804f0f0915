import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Backup, BackupKind } from '../../../protocol/backups.ts';
import { fsyncPath } from '../../base/fsync.ts';
import { removeWithRetrySync, renameWithRetrySync } from '../../base/held-files.ts';
import { fileSize, inspectDatabase } from '../database-file.ts';
import { freeBytes, MB } from '../disk-space.ts';
import { MIGRATIONS } from '../migrations.ts';

const RECENT_BACKUPS = 3;
const DAILY_BACKUPS = 5;
/** No backup is made unless it leaves this much of the disk free. */
const SPARE_BYTES = 64 * MB;
const DRAFT = 'draft-';
const ABANDONED_AFTER_MS = 10 * 60 * 1000;
const NAME = new RegExp(
  `^(\\d{4}-\\d\\d-\\d\\d)T(\\d\\d)(\\d\\d)(\\d\\d\\.\\d{3})Z-(${BackupKind.options.join('|')})\\.db$`,
);

/** Writes a consistent copy of a database into an empty file. */
export type Copier = (destination: string) => void;

function backupsFolder(home: string): string {
  return join(home, 'backups');
}

function listFileNames(home: string): string[] {
  return existsSync(backupsFolder(home)) ? readdirSync(backupsFolder(home)) : [];
}

function makeFolder(home: string): string {
  if (!existsSync(backupsFolder(home))) mkdirSync(backupsFolder(home), { mode: 0o700 });
  return backupsFolder(home);
}

/** A path in the backups folder that no file has yet. */
export function newBackupPath(home: string, kind: BackupKind, time = Date.now()): string {
  const path = join(makeFolder(home), `${new Date(time).toISOString().replaceAll(':', '')}-${kind}.db`);
  return existsSync(path) || existsSync(`${path}-wal`) ? newBackupPath(home, kind, time + 1) : path;
}

/** Newest first. */
export function listBackups(home: string): Backup[] {
  return listFileNames(home)
    .toSorted()
    .toReversed()
    .flatMap((name) => {
      const [, day, hour, minute, second, kind] = NAME.exec(name) ?? [];
      const createdAt = Date.parse(`${day}T${hour}:${minute}:${second}Z`);
      if (!kind || Number.isNaN(createdAt)) return [];
      const path = join(backupsFolder(home), name);
      return [{ name, path, kind: BackupKind.parse(kind), createdAt, bytes: fileSize(path) }];
    });
}

/** The backups that the engine made. This leaves out the databases that a restore set aside. */
export function listEngineBackups(home: string): Backup[] {
  return listBackups(home).filter(({ kind }) => kind !== 'set-aside');
}

/**
 * The backups that rotation deletes, given all of them newest first. A backup that may be the last one of a replaced
 * database is always kept.
 */
export function findSurplusBackups(backups: readonly Backup[]): Backup[] {
  const routine = backups.filter(({ kind }) => kind === 'routine');
  const days = Map.groupBy(routine, ({ createdAt }) => new Date(createdAt).toDateString());
  const daily = [...days.values()].slice(0, DAILY_BACKUPS).map(([last]) => last);
  return [
    ...routine.slice(RECENT_BACKUPS).filter((backup) => !daily.includes(backup)),
    ...backups.filter(({ kind }) => kind === 'before-upgrade').slice(1),
  ];
}

/** Makes a private copy of a database, checks that it is intact, and returns its path. */
export function makeVerifiedCopy(home: string, copy: Copier): string {
  for (const name of listFileNames(home).filter((each) => each.startsWith(DRAFT))) {
    const path = join(backupsFolder(home), name);
    const changedAt = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Date.now() - changedAt > ABANDONED_AFTER_MS) removeWithRetrySync(path, { force: true });
  }
  const draft = join(makeFolder(home), DRAFT + randomUUID());
  try {
    writeFileSync(draft, '', { mode: 0o600, flag: 'wx' });
    copy(draft);
    const condition = inspectDatabase(draft, MIGRATIONS.length);
    if (condition.state !== 'whole') throw new Error(`The copy of the database is ${condition.state}.`);
    fsyncPath(draft);
    return draft;
  } catch (error) {
    removeWithRetrySync(draft, { force: true });
    throw error;
  }
}

export function hasRoomToBackUp(home: string, database: string): boolean {
  return freeBytes(home) > fileSize(database) + SPARE_BYTES;
}

/** Older backups are deleted only after the new one has proved whole. */
export function makeBackup(home: string, kind: BackupKind, copy: Copier): void {
  const draft = makeVerifiedCopy(home, copy);
  const path = newBackupPath(home, kind);
  renameWithRetrySync(draft, path);
  fsyncPath(backupsFolder(home));
  // If the clock was set back, the new backup is not the first in the list, and must still be kept.
  for (const old of findSurplusBackups(listBackups(home)))
    if (old.path !== path) removeWithRetrySync(old.path, { force: true });
}

/**
 * Takes the newest backup out of the rotation, because its database has been replaced. Returns its new path, or null if
 * there is none.
 */
export function keepLastBackup(home: string): string | null {
  const [last] = listEngineBackups(home);
  if (!last || last.kind === 'before-replacement') return last?.path ?? null;
  const path = newBackupPath(home, 'before-replacement', last.createdAt);
  renameWithRetrySync(last.path, path);
  return path;
}
