import { listBackups, restoreBackup } from '../client/backups.ts';
import { messageOf } from '../protocol/failure.ts';
import type { Relay } from './relay.ts';

/** When the newest backup was made. Null when there is none, or when the database is not what keeps the engine away. */
export async function backupOnOffer(appRoot: string, relay: Relay): Promise<number | null> {
  if (!relay.lacksDatabase) return null;
  const backups = await listBackups(appRoot).catch(() => []);
  return backups.find(({ kind }) => kind !== 'set-aside')?.createdAt ?? null;
}

/** Resolves to null, or to the reason why not. The page can never have a working database replaced. */
export async function restoreNewest(appRoot: string, relay: Relay): Promise<string | null> {
  if (!relay.lacksDatabase) return 'The database is not missing or damaged, so nothing was restored.';
  return restoreBackup(appRoot).then(() => null, messageOf);
}
