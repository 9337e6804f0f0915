import { join } from 'node:path';
import { unlessAborted } from '../../base/abort.ts';
import type { Copy } from '../../folders/copy.ts';
import { findExistingObjects } from '../../folders/git/host/objects.ts';
import { listRepositories, listRepositoryStamps, listTaskCommits } from '../../folders/git/work/records.ts';
import { runGuestProgram } from '../../folders/guest/program.ts';
import type { Workspace } from '../../folders/workspace.ts';
import { getLayout } from '../../sandbox/layout.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import type { Database } from '../../store/database.ts';
import { getSandboxUse, type SandboxUse, updateTask } from '../../store/tables/tasks.ts';

const DEADLINE_MS = 15_000;
const MAX_LOOSE_FILES = 100;

/** Prints "+" and each entry of the home, work and attachments folders, and "-" and each unchanged attachment. */
const LIST_ENTRIES = `for file in "$1"/* "$2"/* "$1"/attachments/*; do [ ! -e "$file" ] || printf '+%s\\0' "$file"; done
  for mark in "$1"/.attached/f_*; do
    [ -f "$mark" ] || continue
    file="$1/attachments/$(cat "$mark")"
    [ "$file" -nt "$mark" ] || printf '%s\\0' "-$file"
  done`;

const LIST_COMMITS = 'for place; do git -C "./$place" rev-list --no-walk --all --reflog; done';

/** Null when the program fails, or does not answer in time. */
function queryGuest(sandbox: Sandbox, argv: readonly string[], cwd: string): Promise<string | null> {
  const signal = AbortSignal.timeout(DEADLINE_MS);
  const output = runGuestProgram(sandbox, argv, { cwd, limit: 4 * 1024 * 1024, failure: ['sync_failed', ''], signal });
  return unlessAborted(output, signal).then(String, () => null);
}

/** The commits that are neither collected nor in the real repository. A repository that cannot be read counts as empty. */
export async function findCommitsMissingOnHost(copy: Copy, commits: readonly string[]): Promise<string[]> {
  let missing = new Set(commits);
  const records = listRepositories(copy);
  for (const { path, given } of records)
    missing = missing.difference(listTaskCommits(copy, path)).difference(new Set(given.inSandbox.tips));
  for (const path of new Set(['', ...records.map((record) => record.path)])) {
    const found = findExistingObjects(join(copy.folder.path, path), [...missing], AbortSignal.timeout(DEADLINE_MS));
    missing = missing.difference(await found.catch(() => new Set<string>()));
  }
  return [...missing];
}

async function findOwnCommits(sandbox: Sandbox, copy: Copy): Promise<string[] | undefined> {
  const submodules = listRepositoryStamps(copy).flatMap(({ path }) => path || []);
  const tips = await queryGuest(sandbox, ['/bin/sh', '-ec', LIST_COMMITS, 'sh', '.', ...submodules], copy.guestPath);
  return tips === null ? undefined : findCommitsMissingOnHost(copy, tips.match(/^[0-9a-f]{40,64}$/gm) ?? []);
}

async function findLooseFiles(sandbox: Sandbox, copies: readonly Copy[]): Promise<string[] | null> {
  const { home, work } = getLayout(sandbox);
  const entries = (await queryGuest(sandbox, ['/bin/sh', '-c', LIST_ENTRIES, 'sh', home, work], '/'))?.split('\0');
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
    .slice(0, MAX_LOOSE_FILES);
}

/**
 * What a sandbox holds besides changes: loose files, and commits that were never collected. It is taken as the sandbox
 * stops, so that a later warning about lost work need not start it.
 */
export class Inventory {
  readonly #db: Database;
  readonly #workspace: Pick<Workspace, 'task' | 'copies'>;

  constructor(db: Database, workspace: Pick<Workspace, 'task' | 'copies'>) {
    this.#db = db;
    this.#workspace = workspace;
  }

  read(): SandboxUse {
    return getSandboxUse(this.#db, this.#workspace.task);
  }

  async take(sandbox: Sandbox): Promise<void> {
    const { task, copies } = this.#workspace;
    if (!this.read().isUsed) return;
    const [looseFiles] = await Promise.all([
      findLooseFiles(sandbox, copies),
      ...copies
        .filter(({ facts }) => facts.git)
        .map(async (copy) => copy.updateFacts({ ownCommits: await findOwnCommits(sandbox, copy) })),
    ]);
    updateTask(this.#db, task, { loose_files: looseFiles });
  }

  /** Call it when commands may run again. Otherwise a crash would leave an outdated inventory standing. */
  forget(): void {
    const { task, copies } = this.#workspace;
    for (const copy of copies) copy.updateFacts({ ownCommits: undefined });
    if (this.read().looseFiles) updateTask(this.#db, task, { loose_files: null });
  }
}
