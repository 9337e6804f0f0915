import type { Copy } from './copy.ts';
import { hasEverChanged } from './history.ts';
import { isRecent, reasonFor, stampOf } from './host/folder.ts';
import { isPrivateReason, WHY, type Why, type Withholding } from './host/withhold.ts';
import { hostSeen, isChanged, type PathState } from './reconcile.ts';
import { Scanner } from './secrets/scanner.ts';
import { noteSeen } from './seen.ts';
import { asFile, FOLDER, sameContent, type Version } from './version.ts';
import { hasStepsAt, listStepsAt } from './writer/journal.ts';

// These functions handle a path that is withheld after the sandbox has had it. If the task never touched the path, it
// leaves the ledger. Otherwise it stays there, marked as withheld, so that its change can still be reviewed, applied,
// undone and rewound.

export function holdsSecret({ stores }: Copy, version: Version): boolean {
  const file = asFile(version);
  return file !== null && Scanner.of(stores.db).secretIn(file.hash) !== null;
}

/**
 * Whether this version was made in the task's sandbox and applied from there, to a file that never held a secret of the
 * user's. Sending such a version back reveals nothing to the task.
 */
export function isOwnWork(copy: Copy, path: string, version: Version): boolean {
  const steps = listStepsAt(copy, path);
  const wrote = (some: Version): boolean =>
    steps.some(({ after, fromSandbox }) => fromSandbox && sameContent(after, some));
  return wrote(version) && steps.every(({ before }) => !holdsSecret(copy, before) || wrote(before));
}

function isTouched(copy: Copy, state: PathState): boolean {
  return state.withheld || isChanged(state) || hasEverChanged(copy, state.path) || hasStepsAt(copy, state.path);
}

function noteExposure(copy: Copy, { path, guest }: PathState): void {
  if (asFile(guest)) noteSeen(copy, path, holdsSecret(copy, guest) && !isOwnWork(copy, path, guest));
}

/** Takes a path of the real folder out of the copy because it is now withheld. Call it in a transaction. */
export function withdraw(copy: Copy, path: string, why: Why): void {
  copy.ledger.update(path, (state) => {
    if (state.host === null || state.withheld) return state;
    if (isPrivateReason(why)) noteExposure(copy, state);
    // Git's own data can never be applied, so there is no change to keep track of.
    if (why !== WHY.git && isTouched(copy, state)) return { ...state, withheld: true };
    return hostSeen({ ...state, time: null, timeUnsent: false, links: null }, null, null);
  });
}

async function lookAtHost(copy: Copy, known: PathState): Promise<Pick<PathState, 'host' | 'stamp'>> {
  const { host } = copy;
  try {
    const stats = (await host.badParent(known.path)) === null ? await host.stat(known.path) : null;
    if (!stats) return { host: null, stamp: null };
    if (known.stamp === stampOf(stats)) return known;
    const isSettled = !isRecent(stats) && !stats.isDirectory() && (await host.hasReliableTimes());
    return { host: (await host.observe(known.path, stats)).version, stamp: isSettled ? stampOf(stats) : null };
  } catch (error) {
    reasonFor(error);
    return known;
  }
}

/**
 * Marks the changes at withheld paths, whatever made them, and reads the real files of all marked paths again. Marks
 * are removed only `afterWholeScan`, since a file must have been searched for secrets before it goes in again.
 */
export async function followWithheld(copy: Copy, rules: Withholding, afterWholeScan: boolean): Promise<void> {
  const { ledger } = copy;
  const updates = new Map<string, (state: PathState) => PathState>();
  for (const known of [...ledger.changed().filter(({ withheld }) => !withheld), ...ledger.withheld()]) {
    const { path, copy: version } = known;
    if (known.pulled) continue;
    const why = rules.why(path, (version ?? known.base) === FOLDER);
    // A rewind or a discard can give the copy a version of the user's that the sandbox never had.
    const isSecret =
      version !== known.guest && holdsSecret(copy, version) && !rules.isLetIn(path) && !isOwnWork(copy, path, version);
    if (why === null && !isSecret && !known.withheld) continue;
    // A withheld file that the task never had stays unknown, so that no decision can replace it.
    const isFollowed = why !== null && (known.base !== null || known.host !== null);
    const { host, stamp } = isFollowed ? await lookAtHost(copy, known) : known;
    const isPrivate = isSecret || isPrivateReason(why);
    // A file that only the task has, at a path that is merely ignored, can stay in the sandbox.
    const withheld = isPrivate || (why !== null && host !== null) || (known.withheld && !afterWholeScan);
    if (withheld === known.withheld && host === known.host && stamp === known.stamp) continue;
    updates.set(path, (state) => {
      if (isPrivate) noteExposure(copy, state);
      return hostSeen({ ...state, withheld }, host, stamp);
    });
  }
  if (updates.size === 0) return;
  copy.stores.db.transaction(() => {
    for (const [path, update] of updates) ledger.update(path, update);
  });
}
