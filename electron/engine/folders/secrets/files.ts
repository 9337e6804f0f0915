import { createHash } from 'node:crypto';
import type { Stats } from 'node:fs';
import { type HostFolder, isRecentlyChanged, toFileStamp } from '../host/folder.ts';
import type { WithholdingRules } from '../host/withholding/rules.ts';
import { findDatabasePath } from '../state/companions.ts';
import { joinPath } from '../state/paths.ts';
import { asFile, type FileVersion, type Version } from '../state/version.ts';
import type { SecretCache } from './cache.ts';
import { isSearchable, MAX_BUFFERED_BYTES, searchContents } from './contents.ts';
import type { SecretFinding } from './finding.ts';
import { searchChunks } from './search.ts';

/** A smaller file is read whole without first checking its type. */
const MIN_BYTES_TO_PEEK = 256 * 1024;

/** Searches the files of one real folder for secrets. */
export class SecretFileSearch {
  readonly #host: HostFolder;
  readonly #rules: WithholdingRules;
  readonly #cache: SecretCache;
  readonly #hasReliableTimes: boolean;
  readonly #onRead: (bytes: number) => void;

  /**
   * `onRead` is called after each chunk with the number of bytes that were read for the first time. It can throw to end
   * the read.
   */
  constructor(
    host: HostFolder,
    rules: WithholdingRules,
    cache: SecretCache,
    hasReliableTimes: boolean,
    onRead: (bytes: number) => void = () => {},
  ) {
    this.#onRead = onRead;
    this.#host = host;
    this.#rules = rules;
    this.#cache = cache;
    this.#hasReliableTimes = hasReliableTimes;
  }

  /** Reads a path, and returns its version with the secret found in exactly that version. */
  async observe(path: string, stats: Stats): Promise<{ version: Version; finding: SecretFinding | null }> {
    let bytes: Buffer | undefined;
    let filled = 0;
    let isWanted: boolean | undefined;
    const { version } = await this.#host.observe(path, stats, (chunk) => {
      this.#onRead(chunk.length);
      isWanted ??= isSearchable(chunk, stats.size);
      if (!isWanted || stats.size > MAX_BUFFERED_BYTES) return;
      bytes ??= Buffer.allocUnsafe(stats.size);
      filled += chunk.copy(bytes, filled);
    });
    const file = asFile(version);
    if (!file || !isWanted) return { version, finding: null };
    const finding = await this.#cache.getOrSearch(file.hash, () =>
      bytes ? this.#searchBuffered(path, bytes) : searchChunks(this.#readAgain(path, file)),
    );
    const id = finding && this.#getCacheId(stats);
    if (id && !this.#cache.getFinding(id)) this.#cache.set(id, finding);
    return { version, finding };
  }

  /** Returns the secret that an unchanged file is already known to hold, without reading the file. */
  getCachedFinding(stats: Stats): SecretFinding | null {
    const id = this.#getCacheId(stats);
    return id ? this.#cache.getFinding(id) : null;
  }

  /** Searches a file unless the result is cached. For a picture or a video, only the first bytes are read. */
  searchFile(path: string, stats: Stats): Promise<SecretFinding | null> {
    const read = async (): Promise<SecretFinding | null> => {
      if (stats.size > MIN_BYTES_TO_PEEK && !isSearchable(await this.#host.peek(path, stats), stats.size)) return null;
      return (await this.observe(path, stats)).finding;
    };
    const id = this.#getCacheId(stats);
    return id ? this.#cache.getOrSearch(id, read) : read();
  }

  /**
   * Call this before looking at the files of a directory. It drops their old findings. A database and its side files
   * hold one set of rows, so a secret in any of them is recorded for the database before any of them is copied.
   */
  async enterDirectory(directory: string, names: readonly string[]): Promise<void> {
    const rules = this.#rules;
    if (rules.findings.size > 0) for (const name of names) rules.findings.delete(joinPath(directory, name));
    for (const side of names) {
      const name = findDatabasePath(side);
      const database = name !== null && names.includes(name) && joinPath(directory, name);
      if (!database || rules.isIncluded(database) || rules.getReason(database, false)) continue;
      for (const path of [database, joinPath(directory, side)]) {
        // An unreadable file fails again, and is reported, when the walk reaches it.
        const finding = await this.#searchPath(path).catch(() => null);
        if (finding) rules.findings.set(database, finding);
      }
    }
  }

  async *#readAgain(path: string, file: FileVersion): AsyncGenerator<Buffer> {
    for await (const chunk of this.#host.read(path, file)) {
      this.#onRead(0);
      yield chunk;
    }
  }

  async #searchBuffered(path: string, bytes: Buffer): Promise<SecretFinding | null> {
    const finding = await searchContents(bytes);
    // Most tracked files are in git's history unchanged, so caching by blob id saves searching them again there.
    if (this.#rules.isTracked(path)) {
      const name = createHash('sha1').update(`blob ${bytes.length}\0`).update(bytes).digest('hex');
      this.#cache.set(name, finding);
    }
    return finding;
  }

  async #searchPath(path: string): Promise<SecretFinding | null> {
    const stats = await this.#host.stat(path);
    return stats?.isFile() ? this.searchFile(path, stats) : null;
  }

  #getCacheId(stats: Stats): string | null {
    return this.#hasReliableTimes && !isRecentlyChanged(stats) ? `${stats.dev}:${toFileStamp(stats)}` : null;
  }
}
