import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import type { Command } from 'commander';
import { listBackups, restoreBackup } from '../../client/backups.ts';
import type { BackupKind } from '../../protocol/backups.ts';
import { formatBytes } from '../../protocol/format.ts';
import { resolveUserPath } from '../arguments.ts';
import { APP_ROOT, call } from '../connection.ts';
import { print, printNote, printTable } from '../output.ts';

const BACKUP_KIND_NOTES: Record<BackupKind, string> = {
  routine: '',
  'before-upgrade': 'made before an upgrade',
  'before-replacement': 'the last of a database that was replaced',
  'set-aside': 'set aside by a restore',
};

/** Warns that the database was replaced, until the user dismisses the warning. */
export async function printStorageWarning(): Promise<void> {
  const { warning } = await call('storage/warning', {});
  if (warning) printNote(`Warning: ${warning} "guesthouse database dismiss" ends this warning.`);
}

/** Leaves the name of a listed backup as it is, and makes the path of any other existing file absolute. */
async function resolveBackup(backup: string): Promise<string> {
  const isListed = (await listBackups(APP_ROOT)).some(({ name }) => name === backup);
  return isListed || !existsSync(resolveUserPath(backup)) ? backup : resolveUserPath(backup);
}

export function addDatabaseCommands(program: Command): void {
  const group = program
    .command('database')
    .description("list the backups of Guesthouse's own database, newest first")
    .action(async () => {
      const backups = await listBackups(APP_ROOT);
      printTable(backups, 'No backups.', ({ name, createdAt, bytes, kind }) => [
        name,
        new Date(createdAt).toLocaleString(),
        formatBytes(bytes),
        BACKUP_KIND_NOTES[kind],
      ]);
    });
  group
    .command('restore [backup]')
    .description('stop the engine, set the database aside, and restore this backup or file, or else the newest backup')
    .action(async (backup?: string) => {
      const result = await restoreBackup(APP_ROOT, backup === undefined ? undefined : await resolveBackup(backup));
      const wayBack = result.setAside ? [`The database that was there is kept as ${result.setAside}.`] : [];
      print(result, [`Restored ${basename(result.restored)}. Your own folders were not changed.`, ...wayBack]);
    });
  group
    .command('dismiss')
    .description('end the warning that the database was replaced')
    .action(async () => print(await call('storage/warning', { dismiss: true }), 'The warning is dismissed.'));
}
