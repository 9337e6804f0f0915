import type { Stats } from 'node:fs';
import pLimit from 'p-limit';
import type { Held } from '../../../protocol/changes.ts';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { keepGroupsWhole } from '../companions.ts';
import type { Copy } from '../copy.ts';
import { noteDelivered } from '../git/work.ts';
import { joinPath, nameOf, parentOf } from '../names.ts';
import { hostSeen, isChanged, type PathState } from '../reconcile.ts';
import { FileSearch } from '../secrets/files.ts';
import { type Finding, withEvidence } from '../secrets/finding.ts';
import { RULES_VERSION, Scanner } from '../secrets/scanner.ts';
import { noteSeen } from '../seen.ts';
import { asFile, FOLDER, type Version } from '../version.ts';
import { followWithheld, isOwnWork, withdraw } from '../withheld.ts';
import { forWalking } from './direct.ts';
import { identityOf, isRecent, reasonFor, stampOf } from './folder.ts';
import { MovedPaths } from './moved.ts';
import { isPrivateReason, isSecretReason, WHY, type Why, type Withholding } from './withhold.ts';

export const BATCH = 2000;
export const MOST_LISTED = 500;

export interface ScanOptions {
  /** Limits the scan to these directories and any new directories below them. */
  only?: Iterable<string>;
  signal?: AbortSignal;
  onProgress?(paths: number): void;
}

/** What a scan found at one path. */
type Sighting = Pick<PathState, 'path' | 'stamp' | 'time' | 'links'> & { version: Version };

const NOTHING = { version: null, stamp: null, time: null, links: null };

function linksOf(stats: Stats): string | null {
  return stats.isFile() && stats.nlink > 1 ? `${stats.dev}:${stats.ino}:${stats.nlink}` : null;
}

function firstOf(paths: Held[]): Held[] {
  return paths.sort((a, b) => (a.path < b.path ? -1 : 1)).slice(0, MOST_LISTED);
}

export function tooLarge(folder: string): Failure {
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
export async function checkRoot(copy: Copy): Promise<void> {
  const { path } = copy.folder;
  const away = (what: string): Failure =>
    new Failure(
      'folder_missing',
      `The folder ${path} ${what}. Put it back or reconnect its drive, then try again. The task's changes are kept.`,
    );
  const stats = await copy.host.stat('').catch(() => null);
  if (!stats?.isDirectory()) throw away('is missing');
  const names = await copy.host.list('').catch(() => null);
  if (!names) throw away('cannot be read');
  const identity = identityOf(stats);
  if (identity === copy.facts.identity) return;
  const known = copy.ledger.children('').filter((state) => state.host !== null);
  const present = new Set(names);
  if (known.length > 0 && !known.some((state) => present.has(state.path))) throw away('was replaced by another');
  copy.remember({ identity });
}

/** Updates the ledger from the real folder. A path that cannot be read keeps the state in which it was last seen. */
export async function scanHost(copy: Copy, rules: Withholding, options: ScanOptions = {}): Promise<void> {
  const { ledger } = copy;
  await checkRoot(copy);
  const host = options.only ? copy.host : await forWalking(copy.host);
  const reliable = await host.hasReliableTimes();
  const scanner = Scanner.of(copy.stores.db);
  const files = new FileSearch(host, rules, scanner, reliable);
  const moved = new MovedPaths(copy.stores.db, host, rules);
  const isSearched = copy.facts.searchedWith === RULES_VERSION;
  const limit = pLimit(8);
  const unavailable: Held[] = [];
  const secrets: Held[] = [];
  const found: Sighting[] = [];
  const withdrawn: { path: string; why: Why }[] = [];
  let keptOut = 0;
  let seen = 0;
  // A folder that was moved in may have brought an ignore file with it.
  if (options.only) rules.refresh();

  async function flush(): Promise<void> {
    // A drive that was unplugged during the scan leaves an empty mount point, which must not count as deletions.
    await checkRoot(copy);
    if (found.length + withdrawn.length === 0) return;
    copy.stores.db.transaction(() => {
      // A file's secret findings must be saved before the ledger marks that file as unchanged.
      scanner.save();
      for (const { path, why } of withdrawn.splice(0)) withdraw(copy, path, why);
      const followed = new Map<string, Version>();
      for (const { path, version, stamp, time, links } of found.splice(0)) {
        ledger.update(path, (state) => {
          const timeUnsent = time !== null && (state.timeUnsent || time !== state.time);
          const withheld = state.withheld && version === null;
          const next = hostSeen({ ...state, time, timeUnsent, links, withheld }, version, stamp);
          if (isChanged(state) && !isChanged(next)) noteDelivered(copy, state);
          if (next.copy !== state.copy) followed.set(path, state.copy);
          return next;
        });
      }
      keepGroupsWhole(ledger, followed);
    });
  }

  function note(
    path: string,
    known: PathState | undefined,
    version: Version,
    stamp: string | null,
    stats?: Stats,
  ): void {
    if (known?.host === FOLDER && version !== FOLDER) {
      for (const below of ledger.descendants(path)) if (!below.pulled) found.push({ path: below.path, ...NOTHING });
    }
    const [time, links] = stats ? [stats.mtimeMs, linksOf(stats)] : [null, null];
    const last = known ? { ...known, version: known.host } : NOTHING;
    const isBack = known?.withheld && version !== null;
    if (isBack || version !== last.version || stamp !== last.stamp || time !== last.time || links !== last.links)
      found.push({ path, version, stamp, time, links });
  }

  function keepOut(path: string, known: PathState | undefined, why: Why, finding = rules.findings.get(path)): void {
    if (finding) rules.findings.set(path, finding);
    if (isSecretReason(why)) secrets.push({ path, reason: withEvidence(why, finding) });
    else if (isPrivateReason(why)) keptOut++;
    if (!known || known.withheld) return;
    for (const state of [known, ...(known.host === FOLDER ? ledger.descendants(path) : [])])
      if (!state.pulled) withdrawn.push({ path: state.path, why });
  }

  async function look(path: string, stats: Stats | null, known: PathState | undefined): Promise<void> {
    if (!stats) return note(path, known, null, null);
    moved.see(path, stats);
    const why = await rules.whyFound(path, stats);
    if (why) return keepOut(path, known, why);
    if (stats.isDirectory()) {
      // The watcher gives no hints for the contents of a directory that was moved into another's place, so it is
      // entered.
      const stamp = `${stats.ino}:${stats.birthtimeMs}`;
      if (!options.only || known?.stamp !== stamp) queue.push(path);
      return note(path, known, FOLDER, stamp, stats);
    }
    // A socket or a pipe is not the user's data, so it is skipped silently.
    if (!stats.isFile() && !stats.isSymbolicLink()) return note(path, known, null, null);
    const earlier = !known && !rules.isLetIn(path) && files.recall(stats);
    if (earlier) return keepOut(path, known, WHY.secret, earlier);
    const isSame = isSearched && known?.stamp === stampOf(stats) && !known.withheld;
    const { version, finding } = isSame ? asKnown(known.host) : await files.observe(path, stats);
    if (finding && !rules.isLetIn(path) && !isOwnWork(copy, path, version))
      return keepOut(path, known, WHY.secret, finding);
    // This is recorded now, because the file may be gone or free of secrets by the time it is withheld again.
    if (rules.isLetIn(path)) noteSeen(copy, path, finding !== null);
    note(path, known, version, isSame || (reliable && !isRecent(stats)) ? stampOf(stats) : null, stats);
  }

  function asKnown(version: Version): { version: Version; finding: Finding | null } {
    const file = asFile(version);
    return { version, finding: file && scanner.secretIn(file.hash) };
  }

  const queue: string[] = [];
  const visited = new Set<string>();
  for (const directory of options.only ?? ['']) {
    const real =
      directory === '' ||
      (ledger.get(directory).host === FOLDER && (await host.badParent(`${directory}/x`).catch(() => '')) === null);
    if (real) queue.push(directory);
  }
  for (let directory = queue.pop(); directory !== undefined; directory = queue.pop()) {
    const parent = directory;
    if (visited.has(parent)) continue;
    visited.add(parent);
    const names = await host
      .list(parent)
      .catch((error) => void unavailable.push({ path: parent, reason: reasonFor(error) }));
    if (!names) continue;
    seen += names.length;
    if (seen > LIMITS.pathsPerFolder) throw tooLarge(copy.folder.path);
    const known = new Map(ledger.children(parent).map((state) => [nameOf(state.path), state]));
    const listed = new Set(names);
    await files.enter(parent, names);
    for (const [name, state] of known) if (!listed.has(name) && !state.pulled) note(state.path, state, null, null);
    for (let start = 0; start < names.length; start += BATCH) {
      await limit.map(names.slice(start, start + BATCH), async (name) => {
        const path = joinPath(parent, name);
        if (options.signal?.aborted || known.get(name)?.pulled) return;
        try {
          await look(path, await host.stat(path), known.get(name));
        } catch (error) {
          unavailable.push({ path, reason: reasonFor(error) });
        }
      });
      options.signal?.throwIfAborted();
      if (found.length >= BATCH) await flush();
      options.onProgress?.(seen - Math.max(0, names.length - start - BATCH));
    }
  }
  await flush();
  const digest = options.only ? undefined : rules.digest;
  await followWithheld(copy, rules, !options.only);
  const elsewhere = options.only ? (copy.facts.secrets ?? []).filter(({ path }) => !visited.has(parentOf(path))) : [];
  copy.remember({
    secrets: firstOf([...elsewhere, ...secrets]),
    warnings: rules.warnings,
    linkedRules: rules.linkedRules,
    ...(digest && { unavailable: firstOf(unavailable), keptOut, rules: digest, searchedWith: RULES_VERSION }),
  });
}
