import { join } from 'node:path';
import type { Checkout } from './checkout.ts';
import type { GitConfig } from './config.ts';
import type { GitEntry, TreeEntries } from './objects.ts';
import { gitFields } from './run.ts';

export interface IndexEntry extends GitEntry {
  /** The path in the sandbox's repository. */
  path: string;
  /** This is above 0 for one side of a merge conflict. */
  stage: number;
  isSkipped: boolean;
  isAssumedUnchanged: boolean;
}

/** The part of the user's index that lies in the folder. */
export interface GitIndex {
  entries: IndexEntry[];
  /** The status letter of each file that may differ from its entry. `A` marks a file added with `git add -N`. */
  differing: Map<string, string>;
}

/** No filter is run, so a filtered file counts as differing as soon as it has been touched. */
export async function readIndex(
  { top, prefix }: Checkout,
  settings: GitConfig,
  signal?: AbortSignal,
): Promise<GitIndex> {
  const place = { cwd: join(top, prefix), env: settings.withoutFilters };
  const diff = ['diff-files', '-z', '--name-status', '--relative', '--ignore-submodules', '--ita-invisible-in-index'];
  const [listed, differences] = await Promise.all([
    gitFields(place, ['ls-files', '-z', '--stage', '-v'], { signal }),
    gitFields(place, diff, { signal }),
  ]);
  const entries = listed.map((field) => {
    const [, tag = '', mode = '', id = '', stage, path = ''] = /^(\S) (\d+) (\w+) (\d)\t(.*)$/s.exec(field) ?? [];
    return { path, mode, id, stage: Number(stage), isSkipped: /s/i.test(tag), isAssumedUnchanged: /[a-z]/.test(tag) };
  });
  const differing = new Map<string, string>();
  for (let at = 0; at < differences.length; at += 2) differing.set(differences[at + 1] ?? '', differences[at] ?? '');
  return { entries, differing };
}

export interface StagedChanges {
  /** The entries that differ from the commit's. */
  entries: IndexEntry[];
  /** The paths whose committed entries have to be removed from the index first. */
  removed: string[];
  intended: string[];
}

/** Works out how an index differs from a commit, at the paths that go into the copy. */
export function findStagedChanges(
  index: GitIndex,
  commit: TreeEntries,
  goesIn: (path: string) => boolean,
): StagedChanges {
  const isIntended = ({ path }: IndexEntry): boolean => index.differing.get(path) === 'A';
  const isCommitted = ({ path, mode, id, stage }: IndexEntry): boolean =>
    stage === 0 && commit.get(path)?.id === id && commit.get(path)?.mode === mode;
  const same = new Set(index.entries.filter(isCommitted).map(({ path }) => path));
  const others = index.entries.filter(({ path }) => !same.has(path) && goesIn(path));
  return {
    entries: others.filter((entry) => !isIntended(entry)),
    removed: [...commit.keys()].filter((path) => !same.has(path) && goesIn(path)),
    intended: others.filter(isIntended).map(({ path }) => path),
  };
}
