import { join } from 'node:path';
import { unlessAborted } from '../../base/abort.ts';
import type { Copy } from '../../folders/copy.ts';
import { existing } from '../../folders/git/objects.ts';
import { commitsOf, repositoriesOf, stampsOf } from '../../folders/git/records.ts';
import { runProgram } from '../../folders/guest/program.ts';
import type { Workspace } from '../../folders/workspace.ts';
import { layoutOf } from '../../sandbox/layout.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import type { Database } from '../../store/database.ts';

// What a sandbox holds besides changes. It is noted as the sandbox stops, so that nobody has to start it to find out.

const DEADLINE_MS = 15_000;
const MOST_LOOSE = 100;

/** Prints "+" and each entry of the home, work and attachments folders, and "-" and each attachment that is as it came. */
const LIST_ENTRIES = `for file in "$1"/* "$2"/* "$1"/attachments/*; do [ ! -e "$file" ] || printf '+%s\\0' "$file"; done
  for mark in "$1"/.attached/f_*; do
    [ -f "$mark" ] || continue
    file="$1/attachments/$(cat "$mark")"
    [ "$file" -nt "$mark" ] || printf '%s\\0' "-$file"
  done`;

const LIST_COMMITS = 'for place; do git -C "./$place" rev-list --no-walk --all --reflog; done';

/** Null when the sandbox does not tell. */
function ask(sandbox: Sandbox, argv: readonly string[], cwd: string): Promise<string | null> {
  const signal = AbortSignal.timeout(DEADLINE_MS);
  const output = runProgram(sandbox, argv, { cwd, limit: 4 * 1024 * 1024, failure: ['sync_failed', ''], signal });
  return unlessAborted(output, signal).then(String, () => null);
}

/** Those of these commits that are neither collected nor in the real repository. One that cannot be asked has none. */
export async function missingOnHost(copy: Copy, commits: readonly string[]): Promise<string[]> {
  let missing = new Set(commits);
  const records = repositoriesOf(copy);
  for (const { path, given } of records)
    missing = missing.difference(commitsOf(copy, path)).difference(new Set(given.inSandbox.tips));
  for (const path of new Set(['', ...records.map((record) => record.path)])) {
    const found = existing(join(copy.folder.path, path), [...missing], AbortSignal.timeout(DEADLINE_MS));
    missing = missing.difference(await found.catch(() => new Set<string>()));
  }
  return [...missing];
}

async function findOwnCommits(sandbox: Sandbox, copy: Copy): Promise<string[] | undefined> {
  const submodules = stampsOf(copy).flatMap(({ path }) => path || []);
  const tips = await ask(sandbox, ['/bin/sh', '-ec', LIST_COMMITS, 'sh', '.', ...submodules], copy.guestPath);
  return tips === null ? undefined : missingOnHost(copy, tips.match(/^[0-9a-f]{40,64}$/gm) ?? []);
}

async function findLooseFiles(sandbox: Sandbox, copies: readonly Copy[]): Promise<string[] | null> {
  const { home, work } = layoutOf(sandbox);
  const entries = (await ask(sandbox, ['/bin/sh', '-c', LIST_ENTRIES, 'sh', home, work], '/'))?.split('\0');
  if (!entries) return null;
  const marked = (sign: string): string[] => entries.flatMap((entry) => (entry[0] === sign ? entry.slice(1) : []));
  const ours = new Set([
    `${home}/attachments`,
    `${work}/lost+found`,
    ...copies.map(({ guestPath }) => guestPath),
    ...marked('-'),
  ]);
  return marked('+')
    .filter((path) => !ours.has(path))
    .slice(0, MOST_LOOSE);
}

export function inventoryOf(db: Database, task: string): { isUsed: boolean; looseFiles: string[] | null } {
  const row = db.get<{ used: number; loose: string | null }>(
    'SELECT used, loose_files AS loose FROM tasks WHERE id = ?',
    task,
  );
  return { isUsed: row?.used === 1, looseFiles: JSON.parse(row?.loose ?? 'null') };
}

export async function takeInventory({ task, copies, folders }: Workspace, sandbox: Sandbox): Promise<void> {
  const { db } = folders.stores;
  if (!inventoryOf(db, task).isUsed) return;
  const [looseFiles] = await Promise.all([
    findLooseFiles(sandbox, copies),
    ...copies
      .filter(({ facts }) => facts.git)
      .map(async (copy) => copy.remember({ ownCommits: await findOwnCommits(sandbox, copy) })),
  ]);
  db.run('UPDATE tasks SET loose_files = ? WHERE id = ?', looseFiles && JSON.stringify(looseFiles), task);
}

/** For a sandbox in which things may happen from now on. */
export function forgetInventory({ task, copies, folders }: Workspace): void {
  for (const copy of copies) copy.remember({ ownCommits: undefined });
  folders.stores.db.run('UPDATE tasks SET loose_files = NULL WHERE id = ? AND loose_files NOTNULL', task);
}
