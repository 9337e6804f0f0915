import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Failure } from '../../../../protocol/failure.ts';
import { joinFirstFew } from '../../../base/names.ts';
import { isInGitDirectory, toFoldedSegments } from '../../../gate/verdict/path-folding.ts';
import type { Copy } from '../../copy.ts';
import type { WithholdingRules } from '../../host/withholding/rules.ts';
import { ancestorsOf, nameOf } from '../../state/paths.ts';
import { inConflict, isChanged } from '../../state/reconcile.ts';
import { type Checkout, findCheckoutFor, toCheckoutPath, toFolderPath } from '../host/checkout.ts';
import type { TreeChanges, TreeEntries } from '../host/objects.ts';
import { GITLINK, isSameEntry } from '../host/objects.ts';
import { gitFields, joinWithNuls } from '../host/run.ts';
import { containsPlaceholder, isPlaceholder, placeholderFailure } from '../mirror/placeholder.ts';
import { type EarlierEdit, editsAsOf, leafOrNull, listPendingWork } from '../work/earlier-work.ts';
import type { CommitFile } from '../work/records.ts';
import type { SandboxBranch } from '../work/sandbox-branches.ts';
import { CONFLICT, type MergeOutcome, type PathWork } from './separate.ts';

// These functions decide which files a branch changes in one repository. Paths are those of the sandbox's repository.

const MAX_NAMED = 5;

export const LEFT_OFF = {
  ignored: 'git ignores them',
  withheld: 'they stay in the sandbox, and are not among the changes',
  nested: 'they lie in another repository, which is not a submodule that the base has checked out',
} as const;
type LeftOffReason = (typeof LEFT_OFF)[keyof typeof LEFT_OFF];

/** The task's work cannot be put on top of this base. */
export class BranchConflictError extends Failure {}

/** The state that all repositories of a folder share while a branch is built. */
export interface BranchContext {
  copy: Copy;
  rules: WithholdingRules;
  checkouts: readonly Checkout[];
  /**
   * The task's work that is in the real folder now, by folder path. `allEarlier` adds the work that became a change
   * again.
   */
  earlier: ReadonlyMap<string, readonly EarlierEdit[]>;
  allEarlier: ReadonlyMap<string, readonly EarlierEdit[]>;
  /** The folder paths that the task worked on and the branch leaves out, each with the reason. */
  leftOff: Map<string, LeftOffReason>;
}

export function formatNames(paths: readonly string[]): string {
  return joinFirstFew(
    paths.map((path) => `"${path}"`),
    MAX_NAMED,
  );
}

/** The task's work on a file, up to and including one of its commits. */
export function editInCommit({ copy, allEarlier }: BranchContext, checkout: Checkout, file: CommitFile): PathWork {
  const path = toFolderPath(checkout, file.path);
  return {
    earlier: editsAsOf(allEarlier.get(path) ?? [], file.createdAt),
    before: leafOrNull(file.base),
    after: file.entry,
    hasUserChanged:
      leafOrNull(copy.ledger.get(path).host) !== leafOrNull(file.base) && copy.ledger.get(path).host !== null,
  };
}

/** The task's work on each file according to the ledger: the waiting changes, and what has been applied. */
export function editsInLedger({ copy, checkouts, earlier }: BranchContext, checkout: Checkout): Map<string, PathWork> {
  const edits = new Map<string, PathWork>();
  for (const path of new Set([...earlier.keys(), ...listPendingWork(copy).map((state) => state.path)])) {
    if (findCheckoutFor(checkouts, path) !== checkout) continue;
    const state = copy.ledger.get(path);
    if (isChanged(state) && isPlaceholder(state.copy)) continue;
    if (containsPlaceholder(copy, state.copy)) throw placeholderFailure(path);
    edits.set(toCheckoutPath(checkout, path) as string, {
      earlier: earlier.get(path) ?? [],
      before: leafOrNull(state.base),
      after: leafOrNull(state.copy),
      hasUserChanged: inConflict(state),
    });
  }
  return edits;
}

/**
 * Maps each path to the last change that a sandbox branch's commits make to it. A merge counts as one change of all its
 * files.
 */
export function findLastChanges(
  { tip, commits }: SandboxBranch,
  filesOf: (commit: string) => readonly CommitFile[],
): Map<string, CommitFile> {
  const byId = new Map(commits.map((commit) => [commit.id, commit]));
  const last = new Map<string, CommitFile>();
  for (let commit = byId.get(tip); commit; commit = byId.get(commit.parents[0] ?? '')) {
    for (const file of filesOf(commit.id)) if (!last.has(file.path)) last.set(file.path, file);
    // A hostile sandbox could name a commit as its own ancestor, so each commit is visited only once.
    byId.delete(commit.id);
  }
  return last;
}

/** Whether a file that the task has committed is never collected automatically, as with an ignored file. */
export function staysInSandbox({ copy, rules }: BranchContext, checkout: Checkout, path: string): boolean {
  const name = toFolderPath(checkout, path);
  const { pulled, withheld } = copy.ledger.get(name);
  return !pulled && !withheld && rules.getReason(name, false) !== null;
}

export function checkOutsideGit(paths: Iterable<string>): void {
  for (const path of paths) {
    if (!isInGitDirectory(toFoldedSegments(path))) continue;
    throw new Failure(
      'git_failed',
      `The task has committed "${path}", which is in git's own folder .git. Have it drop that commit.`,
    );
  }
}

/** Returns those of these paths that git ignores and does not track. */
async function findIgnored(directory: string, paths: readonly string[]): Promise<Set<string>> {
  if (paths.length === 0) return new Set();
  const input = [joinWithNuls(paths.map((path) => `./${path}`))];
  // `git check-ignore` fails when none of the paths is ignored.
  const ignored = await gitFields(directory, ['check-ignore', '-z', '--stdin'], { input }).catch(() => []);
  return new Set(ignored.map((path) => path.slice(2)));
}

/** Removes the edits that the user's own git would not commit in this repository, and records the reason for each. */
export async function dropUncommittableEdits(
  { copy, leftOff }: BranchContext,
  checkout: Checkout,
  edits: Map<string, PathWork>,
  base: TreeEntries,
): Promise<void> {
  const root = join(checkout.top, checkout.prefix);
  const leave = (path: string, reason: LeftOffReason): void => {
    leftOff.set(toFolderPath(checkout, path), reason);
    edits.delete(path);
  };
  const tracked = new Set([...base.keys()].flatMap(ancestorsOf));
  const isRepository = (folder: string): boolean =>
    !tracked.has(folder) && (base.get(folder)?.mode === GITLINK || existsSync(join(root, folder, '.git')));
  for (const path of edits.keys()) if (ancestorsOf(path).some(isRepository)) leave(path, LEFT_OFF.nested);

  // A new file that the user has fetched by name is meant for the branch, even if git ignores it.
  const isChosen = (path: string, { earlier }: PathWork): boolean => {
    const state = copy.ledger.get(toFolderPath(checkout, path));
    return state.pulled && (isChanged(state) || earlier.some(({ isDelivered }) => isDelivered));
  };
  const added = [...edits].flatMap(([path, edit]) =>
    base.has(path) || !edit.after || isChosen(path, edit) ? [] : path,
  );
  for (const path of await findIgnored(root, added)) leave(path, LEFT_OFF.ignored);
}

/** Finds the paths at which one side has a file and the other a folder. */
function findTypeClashes(outcomes: ReadonlyMap<string, MergeOutcome>, base: TreeEntries): string[] {
  const staying = [...base.keys()].filter((path) => outcomes.get(path) !== null);
  const [files, folders] = [new Set(staying), new Set(staying.flatMap(ancestorsOf))];
  const added = [...outcomes].flatMap(([path, outcome]) => (outcome && !base.has(path) ? path : []));
  return added.filter((path) => folders.has(path) || ancestorsOf(path).some((parent) => files.has(parent)));
}

/** Returns the outcomes, or throws if one of them is a conflict. `onto` names the base in the error message. */
export function requireNoConflicts(
  { copy }: BranchContext,
  checkout: Checkout,
  outcomes: ReadonlyMap<string, MergeOutcome>,
  base: TreeEntries,
  onto: string,
): TreeChanges {
  const conflicts = [...outcomes].flatMap(([path, outcome]) => (outcome === CONFLICT ? path : []));
  const names = [...conflicts, ...findTypeClashes(outcomes, base)].map((path) => toFolderPath(checkout, path));
  if (names.length === 0) return new Map(outcomes as TreeChanges);
  const inReview = names.filter((name) => inConflict(copy.ledger.get(name)));
  throw new BranchConflictError(
    'git_failed',
    inReview.length > 0
      ? `The task's work conflicts with yours on ${onto} in ${formatNames(inReview)}. Resolve the conflict in the changes, then take the branch.`
      : `The task's work in ${formatNames(names)} conflicts with ${onto}: it builds on lines or files that ${onto} does not have, such as ` +
          "uncommitted work of yours. Commit that work first, or discard the task's change.",
  );
}

/** Whether the work changes a file of this name, in any folder. */
export function changesFile(work: TreeChanges, base: TreeEntries, name: string): boolean {
  return [...work].some(([path, entry]) => nameOf(path) === name && !isSameEntry(entry, base.get(path)));
}
