import type { Stats } from 'node:fs';
import pLimit from 'p-limit';
import type { HeldPath } from '../../../protocol/changes.ts';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import type { Copy } from '../copy.ts';
import { recordDelivered } from '../git/work/earlier-work.ts';
import { SECRET_RULES_VERSION, SecretCache } from '../secrets/cache.ts';
import { SecretFileSearch } from '../secrets/files.ts';
import { type SecretFinding, withEvidence } from '../secrets/finding.ts';
import { SizeGuard } from '../space/size-guard.ts';
import { keepGroupsWhole } from '../state/companions.ts';
import { joinPath, nameOf, parentOf } from '../state/paths.ts';
import { isChanged, type PathState, withHostVersion } from '../state/reconcile.ts';
import { asFile, FOLDER, type Version } from '../state/version.ts';
import { isTasksOwnWork, updateWithheldPaths, withdrawPath } from '../state/withheld.ts';
import { recordSeenFile } from '../templates/seen-files.ts';
import { withFastWalk } from './fast-walk.ts';
import { describePathError, isRecentlyChanged, toDirectoryIdentity, toFileStamp } from './folder.ts';
import { MovedExclusions } from './withholding/moved-exclusions.ts';
import {
  isPrivateReason,
  isSecretReason,
  WITHHOLD_REASONS,
  type WithholdingRules,
  type WithholdReason,
} from './withholding/rules.ts';

export const SCAN_BATCH_SIZE = 2000;
export const MAX_LISTED_PATHS = 500;

export interface ScanOptions {
  /** Limits the scan to these directories and any new directories below them. */
  only?: Iterable<string>;
  signal?: AbortSignal;
  onProgress?(paths: number): void;
}

/** What a scan found at one path. */
type ScannedPath = Pick<PathState, 'path' | 'stamp' | 'time' | 'links'> & { version: Version };

const ABSENT = { version: null, stamp: null, time: null, links: null };

function toHardLinkId(stats: Stats): string | null {
  return stats.isFile() && stats.nlink > 1 ? `${stats.dev}:${stats.ino}:${stats.nlink}` : null;
}

function sortAndLimit(paths: HeldPath[]): HeldPath[] {
  return paths.sort((a, b) => (a.path < b.path ? -1 : 1)).slice(0, MAX_LISTED_PATHS);
}

export function folderTooLarge(folder: string): Failure {
  return new Failure(
    'folder_too_large',
    `${folder} has more than ${LIMITS.pathsPerFolder.toLocaleString('en')} files and folders. Connect a smaller ` +
      'folder, or list what the task does not need in a .guesthouseignore file there.',
  );
}

/**
 * Throws unless the connected folder is still there, because a missing file proves a deletion only in the same folder.
 * Another directory in its place is accepted if it shares an entry's name, as after a restore from backup or a remount.
 */
export async function checkFolderPresent(copy: Copy): Promise<void> {
  const { path } = copy.folder;
  const missing = (what: string): Failure =>
    new Failure(
      'folder_missing',
      `The folder ${path} ${what}. Put it back or reconnect its drive, then try again. The task's changes are kept.`,
    );
  const stats = await copy.host.stat('').catch(() => null);
  if (!stats?.isDirectory()) throw missing('is missing');
  const names = await copy.host.list('').catch(() => null);
  if (!names) throw missing('cannot be read');
  const identity = toDirectoryIdentity(stats);
  if (identity === copy.facts.identity) return;
  const known = copy.ledger.children('').filter((state) => state.host !== null);
  const present = new Set(names);
  if (known.length > 0 && !known.some((state) => present.has(state.path))) throw missing('was replaced by another');
  copy.updateFacts({ identity });
}

/** Updates the ledger from the real folder. A path that cannot be read keeps the state in which it was last seen. */
export async function scanHost(copy: Copy, rules: WithholdingRules, options: ScanOptions = {}): Promise<void> {
  const { ledger } = copy;
  await checkFolderPresent(copy);
  const host = options.only ? copy.host : await withFastWalk(copy.host);
  const reliable = await host.hasReliableTimes();
  const secretCache = SecretCache.forDatabase(copy.stores.db);
  const files = new SecretFileSearch(host, rules, secretCache, reliable);
  const moved = new MovedExclusions(copy.stores.db, host, rules);
  const sizes = new SizeGuard(copy, rules);
  const isSearched = copy.facts.searchedWith === SECRET_RULES_VERSION;
  const limit = pLimit(8);
  const unavailable: HeldPath[] = [];
  const secrets: HeldPath[] = [];
  const found: ScannedPath[] = [];
  const withdrawn: { path: string; why: WithholdReason }[] = [];
  let keptOut = 0;
  let seen = 0;
  // A folder that was moved in may have brought an ignore file with it.
  if (options.only) rules.refresh();

  async function flush(): Promise<void> {
    // A drive that was unplugged during the scan leaves an empty mount point, which must not count as deletions.
    await checkFolderPresent(copy);
    if (found.length + withdrawn.length === 0) return;
    copy.stores.db.transaction(() => {
      // A file's secret findings must be saved before the ledger marks that file as unchanged.
      secretCache.save();
      for (const { path, why } of withdrawn.splice(0)) withdrawPath(copy, path, why);
      const followed = new Map<string, Version>();
      for (const { path, version, stamp, time, links } of found.splice(0)) {
        ledger.update(path, (state) => {
          const timeUnsent = time !== null && (state.timeUnsent || time !== state.time);
          const withheld = state.withheld && version === null;
          const next = withHostVersion({ ...state, time, timeUnsent, links, withheld }, version, stamp);
          if (isChanged(state) && !isChanged(next)) recordDelivered(copy, state);
          if (next.copy !== state.copy) followed.set(path, state.copy);
          return next;
        });
      }
      keepGroupsWhole(ledger, followed);
    });
  }

  function recordPath(
    path: string,
    known: PathState | undefined,
    version: Version,
    stamp: string | null,
    stats?: Stats,
  ): void {
    if (known?.host === FOLDER && version !== FOLDER) {
      for (const below of ledger.descendants(path)) if (!below.pulled) found.push({ path: below.path, ...ABSENT });
    }
    const [time, links] = stats ? [stats.mtimeMs, toHardLinkId(stats)] : [null, null];
    const last = known ? { ...known, version: known.host } : ABSENT;
    const isBack = known?.withheld && version !== null;
    if (isBack || version !== last.version || stamp !== last.stamp || time !== last.time || links !== last.links)
      found.push({ path, version, stamp, time, links });
  }

  function withholdPath(
    path: string,
    known: PathState | undefined,
    why: WithholdReason,
    finding = rules.findings.get(path),
  ): void {
    if (finding) rules.findings.set(path, finding);
    if (isSecretReason(why)) secrets.push({ path, reason: withEvidence(why, finding) });
    else if (isPrivateReason(why)) keptOut++;
    if (!known || known.withheld) return;
    for (const state of [known, ...(known.host === FOLDER ? ledger.descendants(path) : [])])
      if (!state.pulled) withdrawn.push({ path: state.path, why });
  }

  async function scanPath(path: string, stats: Stats | null, known: PathState | undefined): Promise<void> {
    if (!stats) return recordPath(path, known, null, null);
    moved.track(path, stats);
    const why = await rules.getReasonForEntry(path, stats);
    if (why) return withholdPath(path, known, why);
    if (stats.isDirectory()) {
      // The watcher gives no hints for the contents of a directory that was moved into another's place, so it is
      // entered.
      const stamp = `${stats.ino}:${stats.birthtimeMs}`;
      if (!options.only || known?.stamp !== stamp) queue.push(path);
      return recordPath(path, known, FOLDER, stamp, stats);
    }
    // A socket or a pipe is not the user's data, so it is skipped silently.
    if (!stats.isFile() && !stats.isSymbolicLink()) return recordPath(path, known, null, null);
    const earlier = !known && !rules.isIncluded(path) && files.getCachedFinding(stats);
    if (earlier) return withholdPath(path, known, WITHHOLD_REASONS.secret, earlier);
    const isSame = isSearched && known?.stamp === toFileStamp(stats) && !known.withheld;
    if (!isSame) sizes.check(path, stats, known?.host);
    const { version, finding } = isSame ? fromLedger(known.host) : await files.observe(path, stats);
    if (finding && !rules.isIncluded(path) && !isTasksOwnWork(copy, path, version))
      return withholdPath(path, known, WITHHOLD_REASONS.secret, finding);
    // This is recorded now, because the file may be gone or free of secrets by the time it is withheld again.
    if (rules.isIncluded(path)) recordSeenFile(copy, path, finding !== null);
    recordPath(
      path,
      known,
      version,
      isSame || (reliable && !isRecentlyChanged(stats)) ? toFileStamp(stats) : null,
      stats,
    );
  }

  function fromLedger(version: Version): { version: Version; finding: SecretFinding | null } {
    const file = asFile(version);
    return { version, finding: file && secretCache.getFinding(file.hash) };
  }

  const queue: string[] = [];
  const visited = new Set<string>();
  for (const directory of options.only ?? ['']) {
    const real =
      directory === '' ||
      (ledger.get(directory).host === FOLDER &&
        (await host.findNonDirectoryParent(`${directory}/x`).catch(() => '')) === null);
    if (real) queue.push(directory);
  }
  for (let directory = queue.pop(); directory !== undefined; directory = queue.pop()) {
    const parent = directory;
    if (visited.has(parent)) continue;
    visited.add(parent);
    const names = await host
      .list(parent)
      .catch((error) => void unavailable.push({ path: parent, reason: describePathError(error) }));
    if (!names) continue;
    seen += names.length;
    if (seen > LIMITS.pathsPerFolder) throw folderTooLarge(copy.folder.path);
    const known = new Map(ledger.children(parent).map((state) => [nameOf(state.path), state]));
    const listed = new Set(names);
    await files.enterDirectory(parent, names);
    for (const [name, state] of known)
      if (!listed.has(name) && !state.pulled) recordPath(state.path, state, null, null);
    for (let start = 0; start < names.length; start += SCAN_BATCH_SIZE) {
      await limit.map(names.slice(start, start + SCAN_BATCH_SIZE), async (name) => {
        const path = joinPath(parent, name);
        if (options.signal?.aborted || known.get(name)?.pulled) return;
        try {
          await scanPath(path, await host.stat(path), known.get(name));
        } catch (error) {
          unavailable.push({ path, reason: describePathError(error) });
        }
      });
      options.signal?.throwIfAborted();
      if (found.length >= SCAN_BATCH_SIZE) await flush();
      options.onProgress?.(seen - Math.max(0, names.length - start - SCAN_BATCH_SIZE));
    }
  }
  await flush();
  const digest = options.only ? undefined : rules.digest;
  await updateWithheldPaths(copy, rules, !options.only);
  const elsewhere = options.only ? (copy.facts.secrets ?? []).filter(({ path }) => !visited.has(parentOf(path))) : [];
  copy.updateFacts({
    secrets: sortAndLimit([...elsewhere, ...secrets]),
    warnings: rules.warnings,
    linkedRules: rules.indirectIgnoreFiles,
    ...(digest && {
      unavailable: sortAndLimit(unavailable),
      keptOut,
      rules: digest,
      searchedWith: SECRET_RULES_VERSION,
    }),
  });
}
