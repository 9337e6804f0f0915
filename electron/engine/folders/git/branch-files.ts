import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { hostNames, isInGit } from '../../gate/verdict/names.ts';
import type { Copy } from '../copy.ts';
import type { Withholding } from '../host/withhold.ts';
import { ancestorsOf, nameOf, toBytes } from '../names.ts';
import { inConflict, isChanged } from '../reconcile.ts';
import { type Checkout, checkoutOf, inCheckout, inFolder } from './checkout.ts';
import { gitFields } from './host.ts';
import type { Line } from './lines.ts';
import { holdsNotice, isNotice, madeFromNotice } from './notice.ts';
import { type Entry, GITLINK, isSame } from './objects.ts';
import type { CommitFile } from './records.ts';
import { CONFLICT, type Edit, type Outcome } from './separate.ts';
import { asOf, type Delta, leafOf, pendingWork } from './work.ts';

// These functions decide which files a branch changes in one repository. Paths are those of the sandbox's repository.

const MOST_NAMED = 5;

export const LEFT_OFF = {
  ignored: 'git ignores them',
  withheld: 'they stay in the sandbox, and are not among the changes',
  nested: 'they lie in another repository, which is not a submodule that the base has checked out',
} as const;
type Reason = (typeof LEFT_OFF)[keyof typeof LEFT_OFF];

/** The task's work cannot be put on top of this base. */
export class Conflict extends Failure {}

/** The state that all repositories of a folder share while a branch is built. */
export interface Taking {
  copy: Copy;
  rules: Withholding;
  checkouts: readonly Checkout[];
  /**
   * The task's work that is in the real folder now, by folder path. `allEarlier` adds the work that became a change
   * again.
   */
  earlier: ReadonlyMap<string, readonly Delta[]>;
  allEarlier: ReadonlyMap<string, readonly Delta[]>;
  /** The folder paths that the task worked on and the branch leaves out, each with the reason. */
  leftOff: Map<string, Reason>;
}

export function named(paths: readonly string[]): string {
  const names = paths.slice(0, MOST_NAMED).map((path) => `"${path}"`);
  return names.join(', ') + (paths.length > MOST_NAMED ? ` and ${paths.length - MOST_NAMED} more` : '');
}

/** The task's work on a file, up to and including one of its commits. */
export function editInCommit({ copy, allEarlier }: Taking, checkout: Checkout, file: CommitFile): Edit {
  const path = inFolder(checkout, file.path);
  return {
    earlier: asOf(allEarlier.get(path) ?? [], file.createdAt),
    before: leafOf(file.base),
    after: file.entry,
    isOvertaken: leafOf(copy.ledger.get(path).host) !== leafOf(file.base) && copy.ledger.get(path).host !== null,
  };
}

/** The task's work on each file according to the ledger: the waiting changes, and what has been applied. */
export function editsInLedger({ copy, checkouts, earlier }: Taking, checkout: Checkout): Map<string, Edit> {
  const edits = new Map<string, Edit>();
  for (const path of new Set([...earlier.keys(), ...pendingWork(copy).map((state) => state.path)])) {
    if (checkoutOf(checkouts, path) !== checkout) continue;
    const state = copy.ledger.get(path);
    if (isChanged(state) && isNotice(state.copy)) continue;
    if (holdsNotice(copy, state.copy)) throw madeFromNotice(path);
    edits.set(inCheckout(checkout, path) as string, {
      earlier: earlier.get(path) ?? [],
      before: leafOf(state.base),
      after: leafOf(state.copy),
      isOvertaken: inConflict(state),
    });
  }
  return edits;
}

/**
 * Maps each path to the last change that a sandbox branch's commits make to it. A merge counts as one change of all its
 * files.
 */
export function lastChanges(
  { tip, commits }: Line,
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
export function staysInSandbox({ copy, rules }: Taking, checkout: Checkout, path: string): boolean {
  const name = inFolder(checkout, path);
  const { pulled, withheld } = copy.ledger.get(name);
  return !pulled && !withheld && rules.why(name, false) !== null;
}

export function checkOutsideGit(paths: Iterable<string>): void {
  for (const path of paths) {
    if (!isInGit(hostNames(path))) continue;
    throw new Failure(
      'git_failed',
      `The task has committed "${path}", which is in git's own folder .git. Have it drop that commit.`,
    );
  }
}

/** Returns those of these paths that git ignores and does not track. */
async function ignoredAmong(directory: string, paths: readonly string[]): Promise<Set<string>> {
  if (paths.length === 0) return new Set();
  const input = [toBytes(paths.map((path) => `./${path}\0`).join(''))];
  // `git check-ignore` fails when none of the paths is ignored.
  const ignored = await gitFields(directory, ['check-ignore', '-z', '--stdin'], { input }).catch(() => []);
  return new Set(ignored.map((path) => path.slice(2)));
}

/** Removes the edits that the user's own git would not commit in this repository, and records the reason for each. */
export async function leaveOff(
  { copy, leftOff }: Taking,
  checkout: Checkout,
  edits: Map<string, Edit>,
  base: ReadonlyMap<string, Entry>,
): Promise<void> {
  const root = join(checkout.top, checkout.prefix);
  const leave = (path: string, reason: Reason): void => {
    leftOff.set(inFolder(checkout, path), reason);
    edits.delete(path);
  };
  const tracked = new Set([...base.keys()].flatMap(ancestorsOf));
  const isRepository = (folder: string): boolean =>
    !tracked.has(folder) && (base.get(folder)?.mode === GITLINK || existsSync(join(root, folder, '.git')));
  for (const path of edits.keys()) if (ancestorsOf(path).some(isRepository)) leave(path, LEFT_OFF.nested);

  // A new file that the user has fetched by name is meant for the branch, even if git ignores it.
  const isChosen = (path: string, { earlier }: Edit): boolean => {
    const state = copy.ledger.get(inFolder(checkout, path));
    return state.pulled && (isChanged(state) || earlier.some(({ isDelivered }) => isDelivered));
  };
  const added = [...edits].flatMap(([path, edit]) =>
    base.has(path) || !edit.after || isChosen(path, edit) ? [] : path,
  );
  for (const path of await ignoredAmong(root, added)) leave(path, LEFT_OFF.ignored);
}

/** Finds the paths at which one side has a file and the other a folder. */
function clashesIn(outcomes: ReadonlyMap<string, Outcome>, base: ReadonlyMap<string, Entry>): string[] {
  const staying = [...base.keys()].filter((path) => outcomes.get(path) !== null);
  const [files, folders] = [new Set(staying), new Set(staying.flatMap(ancestorsOf))];
  const added = [...outcomes].flatMap(([path, outcome]) => (outcome && !base.has(path) ? path : []));
  return added.filter((path) => folders.has(path) || ancestorsOf(path).some((parent) => files.has(parent)));
}

/** Returns the outcomes, or throws if one of them is a conflict. `onto` names the base in the error message. */
export function withoutConflicts(
  { copy }: Taking,
  checkout: Checkout,
  outcomes: ReadonlyMap<string, Outcome>,
  base: ReadonlyMap<string, Entry>,
  onto: string,
): Map<string, Entry | null> {
  const conflicts = [...outcomes].flatMap(([path, outcome]) => (outcome === CONFLICT ? path : []));
  const names = [...conflicts, ...clashesIn(outcomes, base)].map((path) => inFolder(checkout, path));
  if (names.length === 0) return new Map(outcomes as Map<string, Entry | null>);
  const inReview = names.filter((name) => inConflict(copy.ledger.get(name)));
  throw new Conflict(
    'git_failed',
    inReview.length > 0
      ? `The task's work conflicts with yours on ${onto} in ${named(inReview)}. Resolve the conflict in the changes, then take the branch.`
      : `The task's work in ${named(names)} conflicts with ${onto}: it builds on lines or files that ${onto} does not have, such as ` +
          "uncommitted work of yours. Commit that work first, or discard the task's change.",
  );
}

/** Whether the work changes a file of this name, in any folder. */
export function changesFile(
  work: ReadonlyMap<string, Entry | null>,
  base: ReadonlyMap<string, Entry>,
  name: string,
): boolean {
  return [...work].some(([path, entry]) => nameOf(path) === name && !isSame(entry, base.get(path)));
}
