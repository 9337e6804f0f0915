import type { Stats } from 'node:fs';
import { LIMITS } from '../../../protocol/limits.ts';
import { inBatches } from '../../base/collections.ts';
import { isAbsent } from '../../base/errors.ts';
import { describePathError, toFileStamp } from '../../folders/host/folder.ts';
import { folderTooLarge, SCAN_BATCH_SIZE } from '../../folders/host/scan.ts';
import { MovedExclusions } from '../../folders/host/withholding/moved-exclusions.ts';
import { ancestorsOf, joinPath } from '../../folders/state/paths.ts';
import { hasSeenFilesBelow, listSeenDirectories, listSeenFiles, type SeenFile } from '../../store/tables/snapshots.ts';
import type { OpenArea } from './areas.ts';

/** A path that is not as its snapshot says. */
export interface Difference {
  path: string;
  seen: SeenFile | null;
  /** This changes with every write to the file. It is null if no file is there. */
  fullStamp: string | null;
}

export interface ScanOptions {
  /** Limits the scan to these directories, and to those below them in which no file has been seen. */
  only?: Iterable<string>;
  /** Also reports the unchanged files that have not been searched for secrets. */
  withUnsearched?: boolean;
}

/**
 * The change time and the permissions are left out, because a new tag or a virus scanner's mark does not make a file
 * new.
 */
export function toSeenStamp({ hasReliableTimes }: OpenArea, stats: Stats): Pick<SeenFile, 'stamp' | 'inode'> {
  return { stamp: `${stats.size}:${stats.mtimeMs}`, inode: hasReliableTimes ? String(stats.ino) : null };
}

export function isAsSeen(area: OpenArea, stats: Stats, seen: SeenFile | null): boolean {
  const { stamp, inode } = toSeenStamp(area, stats);
  return seen?.stamp === stamp && (seen.inode === null || inode === null || seen.inode === inode);
}

/** Returns null for anything but a file or a link. */
export function toFullStamp(stats: Stats | null): string | null {
  return stats?.isFile() || stats?.isSymbolicLink() ? toFileStamp(stats) : null;
}

/**
 * One comparison of an area with its snapshot. It reads no file, and holds one directory in memory at a time. A path that
 * is withheld or cannot be read keeps the state in which it was last seen.
 */
export class AreaScan {
  readonly visited = new Set<string>();
  /** The directories that were not entered, since they are withheld or cannot be read. */
  readonly skipped = new Set<string>();
  readonly #area: OpenArea;
  readonly #options: ScanOptions;
  readonly #moved: MovedExclusions;
  readonly #queue: string[] = [];
  #listed = 0;

  constructor(area: OpenArea, options: ScanOptions = {}) {
    this.#area = area;
    this.#options = options;
    this.#moved = new MovedExclusions(area.db, area.host, area.rules);
  }

  async *findDifferences(): AsyncGenerator<Difference> {
    const { db, snapshot, top } = this.#area;
    const { only } = this.#options;
    for (const directory of only ?? [top]) {
      const state = await this.#checkStart(directory);
      if (state === 'there') this.#queue.push(directory);
      else if (state === 'gone') yield* this.#listAsRemoved(directory);
      else this.skipped.add(directory);
    }
    for (let directory = this.#queue.pop(); directory !== undefined; directory = this.#queue.pop())
      if (!this.visited.has(directory)) yield* this.#scanDirectory(directory);
    for (const directory of only ? [] : listSeenDirectories(db, snapshot.id)) {
      const isSkipped = ['', ...ancestorsOf(directory), directory].some((each) => this.skipped.has(each));
      if (!isSkipped && !this.visited.has(directory)) yield* this.#listAsRemoved(directory);
    }
  }

  /** A scan does not come to its first directories through their parents, which may be links or withheld. */
  async #checkStart(directory: string): Promise<'there' | 'gone' | 'skipped'> {
    const { host, rules } = this.#area;
    if (directory === '') return 'there';
    try {
      for (const path of [...ancestorsOf(directory), directory]) {
        const stats = await host.stat(path);
        if (!stats?.isDirectory()) return 'gone';
        this.#moved.track(path, stats);
        if (rules.getReason(path, true)) return 'skipped';
      }
      return 'there';
    } catch (error) {
      describePathError(error);
      return 'skipped';
    }
  }

  *#listAsRemoved(directory: string): Generator<Difference> {
    for (const [name, seen] of listSeenFiles(this.#area.db, this.#area.snapshot.id, directory))
      yield { path: joinPath(directory, name), seen, fullStamp: null };
  }

  async *#scanDirectory(directory: string): AsyncGenerator<Difference> {
    const { db, host, snapshot, signal } = this.#area;
    signal.throwIfAborted();
    const names = await host.list(directory).catch((error) => (isAbsent(error) ? [] : void describePathError(error)));
    if (!names) return void this.skipped.add(directory);
    this.visited.add(directory);
    this.#listed += names.length;
    if (this.#listed > LIMITS.pathsPerFolder) throw folderTooLarge(host.root);
    const left = listSeenFiles(db, snapshot.id, directory);
    for (const batch of inBatches(names, SCAN_BATCH_SIZE)) {
      const entries = await this.#statEach(directory, batch);
      signal.throwIfAborted();
      for (const [index, name] of batch.entries()) {
        const [path, stats, seen] = [joinPath(directory, name), entries[index], left.get(name) ?? null];
        if (stats === undefined) this.skipped.add(path);
        else if (stats?.isDirectory()) this.#considerDirectory(path, stats);
        if (stats === undefined || toFullStamp(stats) !== null) left.delete(name);
        if (stats && (await this.#isDifferent(path, stats, seen))) yield { path, seen, fullStamp: toFullStamp(stats) };
      }
    }
    for (const [name, seen] of left) yield { path: joinPath(directory, name), seen, fullStamp: null };
  }

  /** An entry that cannot be read is undefined. */
  async #statEach(directory: string, names: string[]): Promise<(Stats | null | undefined)[]> {
    const { host } = this.#area;
    const stat = (name: string): Promise<Stats | null | undefined> =>
      host.stat(joinPath(directory, name)).catch((error) => void describePathError(error));
    return host.statEach(directory, names).catch(() => Promise.all(names.map(stat)));
  }

  #considerDirectory(path: string, stats: Stats): void {
    const { db, rules, snapshot, without } = this.#area;
    this.#moved.track(path, stats);
    if (path === without || rules.getReason(path, true)) this.skipped.add(path);
    else if (!this.#options.only || !hasSeenFilesBelow(db, snapshot.id, path)) this.#queue.push(path);
  }

  async #isDifferent(path: string, stats: Stats, seen: SeenFile | null): Promise<boolean> {
    if (!stats.isFile() && !stats.isSymbolicLink()) return false;
    if (isAsSeen(this.#area, stats, seen) && !(this.#options.withUnsearched && seen?.secret === null)) return false;
    this.#moved.track(path, stats);
    return (await this.#area.rules.getReasonForEntry(path, stats)) === null;
  }
}
