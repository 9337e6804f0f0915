import type { Copy } from '../copy.ts';
import { hasEverChanged } from '../history/history.ts';
import { describePathError, isRecentlyChanged, toFileStamp } from '../host/folder.ts';
import {
  isPrivateReason,
  WITHHOLD_REASONS,
  type WithholdingRules,
  type WithholdReason,
} from '../host/withholding/rules.ts';
import { SecretCache } from '../secrets/cache.ts';
import { recordSeenFile } from '../templates/seen-files.ts';
import { hasStepsAt, listStepsAt } from '../writer/journal.ts';
import { isChanged, type PathState, withHostVersion } from './reconcile.ts';
import { asFile, FOLDER, sameContent, type Version } from './version.ts';

// These functions handle a path that is withheld after the sandbox has had it. If the task never touched the path, it
// leaves the ledger. Otherwise it stays there, marked as withheld, so that its change can still be reviewed, applied,
// undone and rewound.

export function holdsSecret({ stores }: Copy, version: Version): boolean {
  const file = asFile(version);
  return file !== null && SecretCache.forDatabase(stores.db).getFinding(file.hash) !== null;
}

/**
 * Whether this version was made in the task's sandbox and applied from there, to a file that never held a secret of the
 * user's. Sending such a version back reveals nothing to the task.
 */
export function isTasksOwnWork(copy: Copy, path: string, version: Version): boolean {
  const steps = listStepsAt(copy, path);
  const wrote = (some: Version): boolean =>
    steps.some(({ after, fromSandbox }) => fromSandbox && sameContent(after, some));
  return wrote(version) && steps.every(({ before }) => !holdsSecret(copy, before) || wrote(before));
}

function wasTouchedByTask(copy: Copy, state: PathState): boolean {
  return state.withheld || isChanged(state) || hasEverChanged(copy, state.path) || hasStepsAt(copy, state.path);
}

function recordExposure(copy: Copy, { path, guest }: PathState): void {
  if (asFile(guest)) recordSeenFile(copy, path, holdsSecret(copy, guest) && !isTasksOwnWork(copy, path, guest));
}

function noteWithdrawal(copy: Copy): void {
  if (!copy.facts.hasWithdrawn) copy.updateFacts({ hasWithdrawn: true });
}

/** Takes a path of the real folder out of the copy because it is now withheld. Call it in a transaction. */
export function withdrawPath(copy: Copy, path: string, why: WithholdReason): void {
  copy.ledger.update(path, (state) => {
    if (state.host === null || state.withheld) return state;
    noteWithdrawal(copy);
    if (isPrivateReason(why)) recordExposure(copy, state);
    // Git's own data can never be applied, so there is no change to keep track of.
    if (why !== WITHHOLD_REASONS.git && wasTouchedByTask(copy, state)) return { ...state, withheld: true };
    return withHostVersion({ ...state, time: null, timeUnsent: false, links: null }, null, null);
  });
}

async function readHostVersion(
  copy: Copy,
  known: PathState,
  signal?: AbortSignal,
): Promise<Pick<PathState, 'host' | 'stamp'>> {
  const { host } = copy;
  try {
    const stats = (await host.findNonDirectoryParent(known.path)) === null ? await host.stat(known.path) : null;
    if (!stats) return { host: null, stamp: null };
    if (known.stamp === toFileStamp(stats)) return known;
    const isSettled = !isRecentlyChanged(stats) && !stats.isDirectory() && (await host.hasReliableTimes());
    const { version } = await host.observe(known.path, stats, () => signal?.throwIfAborted());
    return { host: version, stamp: isSettled ? toFileStamp(stats) : null };
  } catch (error) {
    describePathError(error);
    return known;
  }
}

/**
 * Marks the changes at withheld paths, whatever made them, and reads the real files of all marked paths again. Marks
 * are removed only where `wasScanned`, since a file must have been searched for secrets before it goes in again.
 */
export async function updateWithheldPaths(
  copy: Copy,
  rules: WithholdingRules,
  wasScanned: (path: string) => boolean = () => false,
  signal?: AbortSignal,
): Promise<void> {
  const { ledger } = copy;
  const updates = new Map<string, (state: PathState) => PathState>();
  for (const known of [...ledger.changed().filter(({ withheld }) => !withheld), ...ledger.withheld()]) {
    const { path, copy: version } = known;
    if (known.pulled) continue;
    const why = rules.getReason(path, (version ?? known.base) === FOLDER);
    // A rewind or a discard can give the copy a version of the user's that the sandbox never had.
    const isSecret =
      version !== known.guest &&
      holdsSecret(copy, version) &&
      !rules.isIncluded(path) &&
      !isTasksOwnWork(copy, path, version);
    if (why === null && !isSecret && !known.withheld) continue;
    // A withheld file that the task never had stays unknown, so that no decision can replace it.
    const isFollowed = why !== null && (known.base !== null || known.host !== null);
    const { host, stamp } = isFollowed ? await readHostVersion(copy, known, signal) : known;
    const isPrivate = isSecret || isPrivateReason(why);
    // A file that only the task has, at a path that is merely ignored, can stay in the sandbox.
    const withheld = isPrivate || (why !== null && host !== null) || (known.withheld && !wasScanned(path));
    if (withheld === known.withheld && host === known.host && stamp === known.stamp) continue;
    updates.set(path, (state) => {
      if (withheld && !state.withheld && state.host !== null) noteWithdrawal(copy);
      if (isPrivate) recordExposure(copy, state);
      return withHostVersion({ ...state, withheld }, host, stamp);
    });
  }
  if (updates.size === 0) return;
  copy.stores.db.transaction(() => {
    for (const [path, update] of updates) ledger.update(path, update);
  });
}
