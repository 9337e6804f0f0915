import { listBackups, restoreBackup } from '../client/backups.ts';
import { getErrorMessage } from '../protocol/failure.ts';
import type { EngineRelay } from './relay.ts';

/** Returns the time of the newest backup, or null if there is none or the database is not why the engine fails. */
export async function findRestorableBackupTime(appRoot: string, relay: EngineRelay): Promise<number | null> {
  if (!relay.lacksDatabase) return null;
  const backups = await listBackups(appRoot).catch(() => []);
  return backups.find(({ kind }) => kind !== 'set-aside')?.createdAt ?? null;
}

/** Resolves to an error message, or to null. The check ensures that the page can never replace a working database. */
export async function restoreNewestBackup(appRoot: string, relay: EngineRelay): Promise<string | null> {
  if (!relay.lacksDatabase) return 'The database is not missing or damaged, so nothing was restored.';
  return restoreBackup(appRoot).then(() => null, getErrorMessage);
}
