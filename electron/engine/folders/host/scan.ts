import type { HeldPath } from '../../../protocol/changes.ts';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { inBatches, mapConcurrently } from '../../base/collections.ts';
import { pace } from '../../base/pacing.ts';
import { findSiblingCopy } from '../../store/tables/copies.ts';
import type { Copy } from '../copy.ts';
import { SECRET_RULES_VERSION } from '../secrets/cache.ts';
import { listPathsLeftOutForSize } from '../space/size-guard.ts';
import { isInBundle } from '../state/companions.ts';
import type { ScanRecord, SharedEntry } from '../state/directories.ts';
import { Ledger } from '../state/ledger.ts';
import { ancestorsOf, joinPath, nameOf, parentOf } from '../state/paths.ts';
import type { PathState } from '../state/reconcile.ts';
import { FOLDER } from '../state/version.ts';
import { updateWithheldPaths } from '../state/withheld.ts';
import {
  addStamps,
  DIGEST_BATCH_SIZE,
  type DirectoryStamps,
  emptyStamps,
  toDirectoryDigest,
} from './directory-digest.ts';
import { type EntryOutcome, EntryReader } from './entry-reader.ts';
import { withFastWalk } from './fast-walk.ts';
import {
  describePathError,
  type HostFolder,
  isRecentlyChanged,
  REAL_FILE_SYSTEM,
  toDirectoryIdentity,
} from './folder.ts';
import { ReadAhead } from './read-ahead.ts';
import { ABSENT, type ScannedPath, ScanResults } from './scan-results.ts';
import { listAsInLedger, toLedgerNames, toLedgerPath } from './spelling.ts';
import type { WithholdingRules, WithholdReason } from './withholding/rules.ts';

export const SCAN_BATCH_SIZE = 2000;
export const MAX_LISTED_PATHS = 500;
/** With fewer directories, a scan is over before a second thread could help. */
const MIN_DIRECTORIES_TO_READ_AHEAD = 3000;
/** A shared list is built in memory and written in one transaction, so a larger directory gets rows of the copy's own. */
const MAX_SHARED_ENTRIES = 200_000;
/** Inside a large file, progress is reported after this many bytes. */
const PROGRESS_BYTES = 16 * 1024 * 1024;

export interface ScanOptions {
  /** Limits the scan to these directories and any new directories below them. */
  only?: Iterable<string>;
  signal?: AbortSignal;
  /** Gets the numbers of paths seen and of bytes read so far. An unchanged file is not read. */
  onProgress?(paths: number, bytes: number): void;
}

function sortAndLimit(paths: HeldPath[]): HeldPath[] {
  return paths.sort((a, b) => (a.path < b.path ? -1 : 1)).slice(0, MAX_LISTED_PATHS);
}

function toHeldPaths(reasons: ReadonlyMap<string, string>): HeldPath[] {
  return Array.from(reasons, ([path, reason]) => ({ path, reason }));
}

function byName(states: readonly PathState[]): Map<string, PathState> {
  return new Map(states.map((state) => [nameOf(state.path), state]));
}

/** Lists, sorted, the directories that the last scan of this folder has found, for this copy or for another. */
export function listKnownDirectories({ id, ledger, stores: { db } }: Copy): string[] {
  const own = ledger.directories.listPaths();
  const sibling = own.length === 0 ? findSiblingCopy(db, id, SECRET_RULES_VERSION) : undefined;
  return sibling === undefined ? own : new Ledger(db, sibling).directories.listPaths();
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
  const names = await listAsInLedger(copy, '').catch(() => null);
  if (!names) throw missing('cannot be read');
  const identity = toDirectoryIdentity(stats);
  if (identity === copy.facts.identity) return;
  const known = copy.ledger.children('').filter((state) => state.host !== null);
  const present = new Set(names);
  if (known.length > 0 && !known.some((state) => present.has(state.path))) throw missing('was replaced by another');
  copy.updateFacts({ identity });
}

/** One walk of a real folder. */
class HostScan {
  readonly reader: EntryReader;
  /** Maps each visited directory to the number of its names. */
  readonly visited = new Map<string, number>();
  /** Maps each path that could not be read to the reason. */
  readonly unavailable = new Map<string, string>();
  readonly #copy: Copy;
  readonly #host: HostFolder;
  readonly #rules: WithholdingRules;
  readonly #options: ScanOptions;
  /** Only a full scan of a disk with reliable times uses and saves the directories' digests. */
  readonly #usesDigests: boolean;
  /** The ledger of another copy of the folder, which knows the hashes of the files that have not changed since. */
  readonly #sibling: Ledger | null;
  readonly #records: Map<string, ScanRecord | null>;
  readonly #results: ScanResults;
  readonly #queue: string[] = [];
  readonly #progress = { paths: 0, bytes: 0, reportedBytes: 0 };
  /** How many names the visited directories have. */
  #listed = 0;
  /** Roughly how many rows the unsaved results will write. */
  #unsaved = 0;

  constructor(copy: Copy, host: HostFolder, rules: WithholdingRules, reliable: boolean, options: ScanOptions) {
    const { db } = copy.stores;
    const sibling = reliable ? findSiblingCopy(db, copy.id, SECRET_RULES_VERSION) : undefined;
    this.reader = new EntryReader(copy, host, rules, reliable, (bytes) => this.#onRead(bytes));
    this.#copy = copy;
    this.#host = host;
    this.#rules = rules;
    this.#options = options;
    this.#usesDigests = reliable && !options.only;
    this.#sibling = sibling === undefined ? null : new Ledger(db, sibling);
    this.#records = options.only ? new Map() : copy.ledger.directories.listScanRecords();
    this.#results = new ScanResults(copy, this.#sibling);
  }

  async run(): Promise<void> {
    const { ledger, stores } = this.#copy;
    for (const reported of this.#options.only ?? ['']) {
      const directory = toLedgerPath(this.#copy, reported);
      const real =
        directory === '' ||
        (ledger.get(directory).host === FOLDER &&
          (await this.#host.findNonDirectoryParent(`${directory}/x`).catch(() => '')) === null);
      if (real) this.#queue.push(directory);
    }
    using ahead = this.#startReadAhead();
    do {
      for (let directory = this.#queue.pop(); directory !== undefined; directory = this.#queue.pop()) {
        if (!this.visited.has(directory)) await this.#scanDirectory(directory, ahead);
        if (this.#unsaved >= SCAN_BATCH_SIZE) await this.#flush();
      }
      await this.#flush();
    } while (this.#queue.length > 0);
    const gone = [...this.#records.keys()].filter((directory) => !this.visited.has(directory));
    if (gone.length === 0) return;
    stores.db.transaction(() => {
      for (const directory of gone) ledger.releaseDirectory(directory);
    });
  }

  #startReadAhead(): ReadAhead | null {
    if (!this.#usesDigests || this.#host.io !== REAL_FILE_SYSTEM) return null;
    const directories =
      this.#records.size > 0 ? [...this.#records.keys()] : (this.#sibling?.directories.listPaths() ?? []);
    return directories.length >= MIN_DIRECTORIES_TO_READ_AHEAD ? new ReadAhead(this.#host.root, directories) : null;
  }

  async #scanDirectory(directory: string, ahead: ReadAhead | null): Promise<void> {
    const { ledger, folder } = this.#copy;
    this.#options.signal?.throwIfAborted();
    await pace();
    const read = ahead?.take(directory);
    const listed =
      read?.names ?? (await this.#host.list(directory).catch((error) => this.#markUnavailable(directory, error)));
    this.visited.set(directory, listed?.length ?? 0);
    if (!listed) return;
    const names = await toLedgerNames(this.#copy, directory, listed, (path) => this.#rules.isComposedByGit(path));
    this.#listed += names.length;
    if (this.#listed > LIMITS.pathsPerFolder) throw folderTooLarge(folder.path);
    const fingerprint = this.#usesDigests ? this.reader.getFingerprint(directory, names) : null;
    await this.reader.enterDirectory(directory, names);
    const passOver = async (record: ScanRecord): Promise<boolean> => {
      const stamps = (names === listed && read?.stamps) || (await this.#readStamps(directory, names));
      if (!fingerprint || !stamps || toDirectoryDigest(fingerprint, stamps) !== record.digest) return false;
      await this.#passOver(directory, names, stamps, record);
      return true;
    };
    const record = fingerprint && this.#records.get(directory);
    if (record && (await passOver(record))) return;

    const known = byName(ledger.children(directory));
    // A new file in a document that is a folder may have to become a conflict, which takes a row of its own.
    const mayConflict = known.size === 0 && isInBundle(directory) && ledger.changed().length > 0;
    const isNew = known.size === 0 && !mayConflict && names.length <= MAX_SHARED_ENTRIES;
    const shared = isNew && fingerprint && this.#sibling?.directories.getSharableRecord(directory);
    if (shared && (await passOver(shared))) {
      this.#results.adopted.set(directory, shared.digest);
      this.#unsaved++;
    } else await this.#scanEntries(directory, names, fingerprint, isNew ? null : known);
  }

  /** Returns null if an entry is gone or cannot be read. `#scanEntries` then finds out which. */
  async #readStamps(directory: string, names: string[]): Promise<DirectoryStamps | null> {
    const stamps = emptyStamps();
    for (const batch of inBatches(names, DIGEST_BATCH_SIZE)) {
      const entries = await this.#host.statEach(directory, batch).catch(() => null);
      this.#options.signal?.throwIfAborted();
      if (!entries?.every((stats) => stats !== null)) return null;
      addStamps(stamps, batch, entries);
    }
    return stamps;
  }

  /** In a directory that is as its record says, only the withheld entries are looked at. */
  async #passOver(directory: string, names: string[], stamps: DirectoryStamps, record: ScanRecord): Promise<void> {
    const withheld = new Set(record.withheldAt.map((index) => names[index] as string));
    for (const name of stamps.subdirectories) if (!withheld.has(name)) this.#queue.push(joinPath(directory, name));
    for (const name of withheld) {
      const outcome = await this.#scanPath(joinPath(directory, name));
      if (outcome?.scanned) this.#recordPath(outcome.scanned);
    }
    this.#advance(names.length);
  }

  /** Looks at each entry of a directory. `known` holds the ledger's paths there, and is null for a new directory. */
  async #scanEntries(
    directory: string,
    names: string[],
    fingerprint: string | null,
    known: Map<string, PathState> | null,
  ): Promise<void> {
    const listed = new Set(names);
    for (const [name, state] of known ?? [])
      if (!listed.has(name) && !state.pulled) this.#recordPath({ path: state.path, ...ABSENT }, state);
    const siblings = byName((known ? null : this.#sibling?.children(directory)) ?? []);
    const entries: SharedEntry[] = [];
    const withheldAt: number[] = [];
    const stamps = emptyStamps();
    let isSettled = true;
    for (let start = 0; start < names.length; start += DIGEST_BATCH_SIZE) {
      const batch = names.slice(start, start + DIGEST_BATCH_SIZE);
      const began = Date.now();
      const seen = await mapConcurrently(batch, this.#host.concurrency, async (name, index) => {
        const state = known?.get(name);
        const outcome = state?.pulled
          ? null
          : await this.#scanPath(joinPath(directory, name), state, siblings.get(name));
        this.#progress.paths++;
        if (!outcome) return null;
        const { stats, scanned, isReported, isException } = outcome;
        if (isReported) withheldAt.push(start + index);
        if (scanned && known) this.#recordPath(scanned, state);
        else if (scanned?.version) {
          const { version, stamp, time, links } = scanned;
          entries.push({ name, version, stamp, time, links });
        }
        // Only a stamp that is sure to change with its entry can go into a digest.
        return !stats || isException || isRecentlyChanged(stats, began) || this.#host.isCloudPlaceholder(stats)
          ? null
          : stats;
      });
      if (seen.every((stats) => stats !== null)) addStamps(stamps, batch, seen);
      else isSettled = false;
      if (this.#unsaved >= SCAN_BATCH_SIZE) await this.#flush();
      this.#advance(0);
    }
    if (entries.length > 0) this.#results.filled.set(directory, entries);
    if (fingerprint && isSettled)
      this.#results.records.set(directory, { digest: toDirectoryDigest(fingerprint, stamps), withheldAt });
    this.#unsaved += entries.length + 1;
  }

  /** Returns null for a path that cannot be read. */
  async #scanPath(path: string, known?: PathState, sibling?: PathState): Promise<EntryOutcome | null> {
    this.#options.signal?.throwIfAborted();
    try {
      const outcome = await this.reader.read(path, known, sibling);
      const { scanned, why } = outcome;
      if (why && known && !known.withheld) this.#withdraw(known, why);
      // The watcher gives no hints for the contents of a directory that was moved into another's place, so it is
      // entered.
      if (scanned?.version === FOLDER && (!this.#options.only || known?.stamp !== scanned.stamp))
        this.#queue.push(path);
      return outcome;
    } catch (error) {
      this.#options.signal?.throwIfAborted();
      return this.#markUnavailable(path, error);
    }
  }

  #recordPath(scanned: ScannedPath, known?: PathState): void {
    const { path, version, stamp, time, links } = scanned;
    const { found } = this.#results;
    const before = found.length;
    if (known?.host === FOLDER && version !== FOLDER) {
      for (const below of this.#copy.ledger.descendants(path))
        if (!below.pulled) found.push({ path: below.path, ...ABSENT });
    }
    const last = known ? { ...known, version: known.host } : ABSENT;
    const isBack = known?.withheld && version !== null;
    if (isBack || version !== last.version || stamp !== last.stamp || time !== last.time || links !== last.links)
      found.push(scanned);
    this.#unsaved += found.length - before;
  }

  #withdraw(known: PathState, why: WithholdReason): void {
    for (const state of [known, ...(known.host === FOLDER ? this.#copy.ledger.descendants(known.path) : [])])
      if (!state.pulled) this.#results.withdrawn.push({ path: state.path, why });
  }

  #markUnavailable(path: string, error: unknown): null {
    this.unavailable.set(path, describePathError(error));
    return null;
  }

  async #flush(): Promise<void> {
    // A drive that was unplugged during the scan leaves an empty mount point, which must not count as deletions.
    await checkFolderPresent(this.#copy);
    const support = await this.#copy.getModeSupport();
    this.#unsaved = 0;
    for (const directory of this.#results.isEmpty ? [] : this.#results.save(support)) {
      this.#listed -= this.visited.get(directory) ?? 0;
      this.visited.delete(directory);
      this.#queue.push(directory);
    }
  }

  #onRead(bytes: number): void {
    this.#options.signal?.throwIfAborted();
    this.#progress.bytes += bytes;
    if (this.#progress.bytes - this.#progress.reportedBytes >= PROGRESS_BYTES) this.#advance(0);
  }

  /** Counts more paths as seen, and reports the progress. */
  #advance(paths: number): void {
    const progress = this.#progress;
    progress.paths += paths;
    progress.reportedBytes = progress.bytes;
    this.#options.onProgress?.(progress.paths, progress.bytes);
  }
}

/** A scan of some directories knows anew which of their files are left out for their size. The rest stands. */
function mergeUnavailable({ facts }: Copy, visited: ReadonlyMap<string, number>, found: HeldPath[]): HeldPath[] {
  const outdated = new Set(listPathsLeftOutForSize(facts).filter(({ path }) => visited.has(parentOf(path))));
  const others = (facts.unavailable ?? []).filter((held) => !outdated.has(held));
  return [...others, ...listPathsLeftOutForSize({ unavailable: found })];
}

/**
 * Updates the ledger from the real folder, and returns the directories that it visited. A path that cannot be read keeps
 * the state in which it was last seen.
 */
export async function scanHost(copy: Copy, rules: WithholdingRules, options: ScanOptions = {}): Promise<string[]> {
  await checkFolderPresent(copy);
  const host = options.only ? copy.host : await withFastWalk(copy.host);
  const scan = new HostScan(copy, host, rules, await host.hasReliableTimes(), options);
  // A folder that was moved in may have brought an ignore file with it.
  if (options.only) rules.refresh();
  await scan.run();
  const { reader, visited, unavailable } = scan;
  const digest = options.only ? undefined : rules.digest;
  const wasScanned = (path: string): boolean =>
    !options.only && !['', ...ancestorsOf(path), path].some((at) => unavailable.has(at));
  await updateWithheldPaths(copy, rules, wasScanned, options.signal);
  const elsewhere = options.only ? (copy.facts.secrets ?? []).filter(({ path }) => !visited.has(parentOf(path))) : [];
  copy.updateFacts({
    secrets: sortAndLimit([...elsewhere, ...toHeldPaths(reader.secrets)]),
    unavailable: sortAndLimit(
      options.only ? mergeUnavailable(copy, visited, toHeldPaths(unavailable)) : toHeldPaths(unavailable),
    ),
    warnings: rules.warnings,
    linkedRules: rules.indirectIgnoreFiles,
    ...(digest && {
      keptOut: reader.keptOut.size,
      rules: digest,
      searchedWith: SECRET_RULES_VERSION,
    }),
  });
  return [...visited.keys()];
}
