import { join } from 'node:path';
import { setImmediate as breathe } from 'node:timers/promises';
import type { Database } from '../../store/database.ts';
import type { Copy } from '../copy.ts';
import { describePathError, HostFolder } from '../host/folder.ts';
import { listOverrides } from '../host/withholding/overrides.ts';
import { isAmbiguousSecretName, WithholdingRules } from '../host/withholding/rules.ts';
import { SecretCache } from '../secrets/cache.ts';
import { SecretFileSearch } from '../secrets/files.ts';

// Anything that ran on a machine could have copied a file's contents to anywhere on its disk. So a disk is reused, for
// a fork or a template, only while every file that it has seen is still allowed in. The table `seen_files` lists what a
// task's machine has seen beyond its ledger, and `starting_paths` lists everything that a template's machine has seen.
// In both, `secret` is null for a file that was never searched.

const PAGE_SIZE = 5000;
/** Keeps the worse of two records of a path: a secret (1), then not searched (null, ranked as 0.5), then clean (0). */
const KEEP_WORST = `ON CONFLICT DO UPDATE SET secret = excluded.secret
  WHERE coalesce(excluded.secret, 0.5) > coalesce(secret, 0.5)`;
const PATH = "iif(parent = '', '', parent || '/') || all_paths.name";

export function recordSeenFile(copy: Copy, path: string, secret: boolean): void {
  const sql = `INSERT INTO seen_files VALUES (?, ?, ?, ?) ${KEEP_WORST}`;
  copy.stores.db.run(sql, copy.task, copy.folder.path, path, Number(secret));
}

/** Records all files of a copy as seen. Call it when the copy is about to leave a task whose machine stays. */
export function recordCopySeen({ id, task, folder, facts, stores }: Copy): void {
  if (facts.token === undefined) return;
  const sql = `INSERT INTO seen_files SELECT ?, ?, ${PATH}, ? FROM all_paths WHERE owner = ? AND base != 'folder' AND NOT pulled ${KEEP_WORST}`;
  stores.db.run(sql, task, folder.path, facts.searchedWith === undefined ? null : 0, id);
}

export function copySeenFromTemplate(db: Database, task: string, template: string): void {
  db.run(
    `INSERT INTO seen_files SELECT ?, root, path, secret FROM starting_paths WHERE point = ? ${KEEP_WORST}`,
    task,
    template,
  );
}

export function forgetSeenByTask(db: Database, task: string): void {
  db.run('DELETE FROM seen_files WHERE task = ?', task);
}

/**
 * Gives a new template the list of everything that the task's machine has seen. The task's folders must be freshly
 * scanned.
 */
export function copySeenToTemplate(db: Database, task: string, template: string): void {
  db.transaction(() => {
    db.run('INSERT INTO starting_paths SELECT ?, root, path, secret FROM seen_files WHERE task = ?', template, task);
    const sql = `INSERT OR IGNORE INTO starting_paths SELECT ?, copies.path, ${PATH}, 0
      FROM copies JOIN all_paths ON owner = copies.id WHERE task = ? AND base != 'folder' AND NOT pulled AND NOT withheld`;
    db.run(sql, template, task);
  });
}

interface SeenFile {
  path: string;
  secret: number | null;
}

async function isKeptOut(
  host: HostFolder,
  rules: WithholdingRules,
  files: SecretFileSearch,
  { path, secret }: SeenFile,
): Promise<boolean> {
  try {
    // A file with a secret's name went in because its contents were harmless. Once the file is gone, only the record
    // shows that.
    if (rules.isPrivate(path)) return secret !== 0 || !isAmbiguousSecretName(path) || (await host.stat(path)) !== null;
    if (secret === 0 || rules.isIncluded(path)) return false;
    const stats = secret === null ? await host.stat(path) : null;
    return secret === 1 || (stats?.isFile() === true && (await files.searchFile(path, stats)) !== null);
  } catch (error) {
    describePathError(error);
    return true;
  }
}

/**
 * Finds something that a machine has seen and that a new task on these folders would not get. Returns it as the end of
 * a sentence, or null when there is nothing.
 */
export async function findExposure(
  db: Database,
  machine: { task: string } | { point: string },
  roots: readonly string[],
): Promise<string | null> {
  const [rows, id] =
    'task' in machine ? ['seen_files WHERE task', machine.task] : ['starting_paths WHERE point', machine.point];
  for (const root of db.column<string>(`SELECT DISTINCT root FROM ${rows} = ?`, id)) {
    if (!roots.includes(root)) return `the folder ${root}, which is no longer connected`;
    const host = new HostFolder(root);
    const rules = await WithholdingRules.load(host, listOverrides(db, root));
    const files = new SecretFileSearch(
      host,
      rules,
      SecretCache.forDatabase(db),
      await host.hasReliableTimes().catch(() => false),
    );
    const sql = `SELECT path, secret FROM ${rows} = ? AND root = ? AND path > ? ORDER BY path LIMIT ?`;
    for (let after: string | undefined = ''; after !== undefined; await breathe()) {
      const page: SeenFile[] = db.all(sql, id, root, after, PAGE_SIZE);
      for (const seen of page)
        if (await isKeptOut(host, rules, files, seen)) return `${join(root, seen.path)}, which is kept out now`;
      after = page.at(-1)?.path;
    }
  }
  return null;
}

/** Forgets what the machines of all other templates have seen. */
export function forgetSeenByOtherTemplates(db: Database, templates: readonly string[]): void {
  db.run('DELETE FROM starting_paths WHERE point NOT IN (SELECT value FROM json_each(?))', JSON.stringify(templates));
}

export function forgetSeenByTemplate(db: Database, template: string): void {
  db.run('DELETE FROM starting_paths WHERE point = ?', template);
}
