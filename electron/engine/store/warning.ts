// A warning about the data folder, which clients show until the user dismisses it.
import { basename, join } from 'node:path';
import { plural } from '../../protocol/format.ts';
import type { Database } from './database.ts';

export const WARNING_SETTING = 'storage/warning';
const WARNED_FOLDERS_SETTING = 'storage/unknown-tasks';

export function readWarning(db: Database): string | null {
  return db.getSetting(WARNING_SETTING);
}

export function dismissWarning(db: Database): void {
  db.deleteSetting(WARNING_SETTING);
}

function save(db: Database, sentences: readonly string[], folders: readonly string[]): void {
  db.transaction(() => {
    db.saveSetting(WARNING_SETTING, sentences.join(' '));
    db.saveSetting(WARNED_FOLDERS_SETTING, JSON.stringify(folders));
  });
}

/** `folders` and `files` are the task folders and stored files that this database does not know. */
export function warnOfReplacement(
  db: Database,
  previous: string | null,
  folders: readonly string[],
  files: number,
): void {
  const kept = [
    ...(folders.length > 0 ? [plural(folders.length, 'task folder')] : []),
    ...(files > 0 ? [plural(files, 'stored file')] : []),
  ].join(' and ');
  const wayBack = previous
    ? [`To return to the earlier one, run "guesthouse database restore ${basename(previous)}".`]
    : ['Your instructions, notes and saved prompts are as they were in the backup.'];
  const sentences = [
    "Guesthouse's database was replaced by a backup or another copy, so recent tasks and applies may be missing from it.",
    kept
      ? `Nothing was deleted: Guesthouse has kept ${kept} that this database does not know.`
      : 'Nothing was deleted.',
    'Waiting approvals were cancelled. Rules that you had revoked may be back, so look them over.',
    ...wayBack,
  ];
  save(db, sentences, folders);
}

/** The user is warned of each folder only once. */
export function warnOfUnknownTasks(db: Database, folders: readonly string[]): void {
  const told: string[] = JSON.parse(db.getSetting(WARNED_FOLDERS_SETTING) ?? '[]');
  const news = folders.filter((folder) => !told.includes(folder));
  if (news.length === 0) return;
  const sentences = [
    readWarning(db) ?? [],
    `${join(db.directory, 'tasks')} has ${plural(news.length, 'task folder')} that the database does not know.`,
    'Nothing was deleted. If the database was replaced, put the earlier one back, or choose a backup from "guesthouse database".',
  ];
  save(db, sentences.flat(), folders);
}
