import { createHash } from 'node:crypto';
import type { Stats } from 'node:fs';
import { databaseOf } from '../companions.ts';
import { type HostFolder, isRecent, stampOf } from '../host/folder.ts';
import type { Withholding } from '../host/withhold.ts';
import { joinPath } from '../names.ts';
import { asFile, type Version } from '../version.ts';
import { isSearched, LARGEST_HELD, searchContents } from './contents.ts';
import type { Finding } from './finding.ts';
import type { Scanner } from './scanner.ts';
import { search } from './search.ts';

/** A smaller file is read whole without first checking its type. */
const WORTH_A_PEEK = 256 * 1024;

/** Searches the files of one real folder for secrets. */
export class FileSearch {
  readonly #host: HostFolder;
  readonly #rules: Withholding;
  readonly #scanner: Scanner;
  readonly #hasReliableTimes: boolean;

  constructor(host: HostFolder, rules: Withholding, scanner: Scanner, hasReliableTimes: boolean) {
    this.#host = host;
    this.#rules = rules;
    this.#scanner = scanner;
    this.#hasReliableTimes = hasReliableTimes;
  }

  /** Reads a path, and returns its version with the secret found in exactly that version. */
  async observe(path: string, stats: Stats): Promise<{ version: Version; finding: Finding | null }> {
    const chunks: Buffer[] = [];
    let isWanted: boolean | undefined;
    const { version } = await this.#host.observe(path, stats, (chunk) => {
      isWanted ??= isSearched(chunk, stats.size);
      if (isWanted && stats.size <= LARGEST_HELD) chunks.push(chunk);
    });
    const file = asFile(version);
    if (!file || !isWanted) return { version, finding: null };
    const finding = await this.#scanner.once(file.hash, () =>
      chunks.length > 0 ? this.#searchHeld(path, Buffer.concat(chunks)) : search(this.#host.read(path, file)),
    );
    const id = finding && this.#idOf(stats);
    if (id && !this.#scanner.secretIn(id)) this.#scanner.remember(id, finding);
    return { version, finding };
  }

  /** Returns the secret that an unchanged file is already known to hold, without reading the file. */
  recall(stats: Stats): Finding | null {
    const id = this.#idOf(stats);
    return id ? this.#scanner.secretIn(id) : null;
  }

  /** Searches a file unless the result is cached. For a picture or a video, only the first bytes are read. */
  secretIn(path: string, stats: Stats): Promise<Finding | null> {
    const read = async (): Promise<Finding | null> => {
      if (stats.size > WORTH_A_PEEK && !isSearched(await this.#host.peek(path, stats), stats.size)) return null;
      return (await this.observe(path, stats)).finding;
    };
    const id = this.#idOf(stats);
    return id ? this.#scanner.once(id, read) : read();
  }

  /**
   * Call this before looking at the files of a directory. It drops their old findings. A database and its side files
   * hold one set of rows, so a secret in any of them is recorded for the database before any of them is copied.
   */
  async enter(directory: string, names: readonly string[]): Promise<void> {
    const rules = this.#rules;
    if (rules.findings.size > 0) for (const name of names) rules.findings.delete(joinPath(directory, name));
    for (const side of names) {
      const name = databaseOf(side);
      const database = name !== null && names.includes(name) && joinPath(directory, name);
      if (!database || rules.isLetIn(database) || rules.why(database, false)) continue;
      for (const path of [database, joinPath(directory, side)]) {
        // An unreadable file fails again, and is reported, when the walk reaches it.
        const finding = await this.#secretAt(path).catch(() => null);
        if (finding) rules.findings.set(database, finding);
      }
    }
  }

  async #searchHeld(path: string, bytes: Buffer): Promise<Finding | null> {
    const finding = await searchContents(bytes);
    // Most tracked files are in git's history unchanged, so caching by blob id saves searching them again there.
    if (this.#rules.isTracked(path)) {
      const name = createHash('sha1').update(`blob ${bytes.length}\0`).update(bytes).digest('hex');
      this.#scanner.remember(name, finding);
    }
    return finding;
  }

  async #secretAt(path: string): Promise<Finding | null> {
    const stats = await this.#host.stat(path);
    return stats?.isFile() ? this.secretIn(path, stats) : null;
  }

  #idOf(stats: Stats): string | null {
    return this.#hasReliableTimes && !isRecent(stats) ? `${stats.dev}:${stampOf(stats)}` : null;
  }
}
