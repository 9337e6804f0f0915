import { lstatSync, readFileSync, type Stats } from 'node:fs';
import { sha256 } from '../../base/hash.ts';
import { hostNames, isInGit } from '../../gate/verdict/names.ts';
import { databaseOf } from '../companions.ts';
import type { EncryptedFiles } from '../git/encrypted.ts';
import { type RepositoryFacts, readRepository } from '../git/repository.ts';
import { ancestorsOf, joinPath, nameOf, parentOf } from '../names.ts';
import type { Finding } from '../secrets/finding.ts';
import { editedFilesOf, hasSecretName } from '../secrets/names.ts';
import { RULES_VERSION } from '../secrets/scanner.ts';
import type { HostFolder } from './folder.ts';
import { IgnoreFiles } from './ignore-files.ts';
import { type Override, Overrides } from './overrides.ts';

export const WHY = {
  git: "Git's own data",
  temporary: 'A temporary or lock file',
  chosen: 'Kept out by you',
  listed: 'Listed in .guesthouseignore',
  unreadable: 'Under an ignore file that cannot be read',
  secret: 'Likely a secret',
  encrypted: 'Encrypted in the repository',
  repository: "Git's history, which cannot be searched here",
  cache: 'A dependency cache',
  ignored: 'Ignored by git',
} as const;
export type Why = (typeof WHY)[keyof typeof WHY];

export const CACHE_NAMES = [
  ...['node_modules', 'bower_components', '.pnpm-store', '.venv', 'venv', '__pycache__', '.tox'],
  ...['.pytest_cache', '.mypy_cache', '.ruff_cache', '.gradle', '.terraform', '.parcel-cache', '.turbo'],
];

/** Matches the writer's temporary files, the lock files of office programs, and .DS_Store. */
const TEMPORARY = /^(\.guesthouse-.*\.tmp|~\$.*\.\w+|\.~lock\..*#|\.DS_Store)$/s;

/** Whether Guesthouse withholds a path on its own initiative, because of what the path may contain. */
export function isSecretReason(why: Why | null): boolean {
  return why === WHY.secret || why === WHY.encrypted;
}

/** Whether a path is withheld to keep its contents from the agent, and not merely because it is not needed. */
export function isPrivateReason(why: Why | null): boolean {
  return isSecretReason(why) || why === WHY.listed || why === WHY.chosen || why === WHY.unreadable;
}

/** Whether a name is only sometimes a secret's. It may be an .npmrc without a token, or a Keynote presentation. */
export function maySeemSecret(path: string): boolean {
  return /(^|\/)\.npmrc$|\.key$/i.test(path);
}

/** Decides which paths are withheld from a copy. It reads only the host's files, so the agent cannot influence it. */
export class Withholding {
  /**
   * The files that are withheld for a secret in their contents. The code that reads the folder's files keeps this up to
   * date.
   */
  readonly findings = new Map<string, Finding>();
  /** The paths to which excluded files have been moved. The code that walks the folder fills this in. */
  readonly moved = new Set<string>();
  readonly #encrypted: EncryptedFiles;
  readonly #submodules: readonly string[];
  readonly #host: HostFolder;
  readonly #choices: readonly Override[];
  readonly #overrides: Overrides;
  readonly #ignoreFiles: IgnoreFiles;
  readonly #gitFailure: string | null;
  /** The paths that git tracks, with their ancestors. */
  readonly #tracked = new Set<string>();
  readonly #directories = new Map<string, Why | null>();

  private constructor(host: HostFolder, choices: readonly Override[], repository: RepositoryFacts) {
    this.#encrypted = repository.encrypted;
    this.#submodules = repository.submodules;
    this.#host = host;
    this.#choices = choices;
    this.#overrides = new Overrides(host.root, choices);
    this.#ignoreFiles = new IgnoreFiles(host, repository);
    this.#gitFailure = repository.failure;
    for (const path of repository.tracked) {
      for (let at = path.normalize(); at && !this.#tracked.has(at); at = parentOf(at)) this.#tracked.add(at);
    }
  }

  static async load(host: HostFolder, choices: readonly Override[]): Promise<Withholding> {
    return new Withholding(host, choices, await readRepository(host.root));
  }

  /** Sentences that describe the problems with the rules that have been read so far. */
  get warnings(): string[] {
    const unreadable = [...this.#ignoreFiles.problems].map(
      ([file, reason]) =>
        `The rules in ${file} cannot be read, so everything that they could name is withheld. ${reason}`,
    );
    const ofGit =
      `Git cannot read the repository of ${this.#host.root}, so the copy gets no history, and what its ignore files ` +
      `name is withheld even if git tracks it. ${this.#gitFailure}`;
    return this.#gitFailure === null ? unreadable : [ofGit, ...unreadable];
  }

  /** The submodules that are checked out and not withheld, parents first. */
  get submodules(): string[] {
    return this.#submodules.filter((path) => this.why(path, true) === null);
  }

  get hasTrackedFiles(): boolean {
    return this.#tracked.size > 0;
  }

  /** The paths in the folder that serve as ignore files under another name. */
  get linkedRules(): string[] {
    return [...this.#ignoreFiles.linked].sort();
  }

  /**
   * A hash that changes when different parts of git's history may have to be withheld. It is complete after a full
   * scan.
   */
  get digest(): string {
    const all = JSON.stringify([
      RULES_VERSION,
      this.#choices,
      this.#ignoreFiles.digest,
      [...this.findings.keys(), ...this.moved, ...this.#encrypted.found].sort(),
    ]);
    return sha256(all).slice(0, 24);
  }

  /** Makes later calls read the ignore files again. */
  refresh(): void {
    this.#ignoreFiles.forget();
    this.#directories.clear();
  }

  /** Whether the user has kept out exactly this path, or a pattern that matches it. */
  isExcluded(path: string, directory: boolean): boolean {
    return this.#overrides.excludes(path, directory);
  }

  isTracked(path: string): boolean {
    return this.#tracked.size > 0 && this.#tracked.has(path.normalize());
  }

  /** Whether the user has let in exactly this file, or the database that it belongs to, whatever it contains. */
  isLetIn(path: string): boolean {
    const database = databaseOf(path);
    return this.#overrides.includes(path) || (database !== null && this.#overrides.includes(database));
  }

  /**
   * Returns the reason why a path is withheld, or null if it goes into the copy. A database's side file holds some of
   * its rows, so it shares the database's fate whatever git ignores. `hasFile` tells whether that database exists.
   */
  why(path: string, directory: boolean, hasFile = (other: string): boolean => this.#hasFile(other)): Why | null {
    const why = this.#own(path, directory);
    const followsDatabase = !directory && (why === null || why === WHY.ignored) && !this.#overrides.includes(path);
    const database = followsDatabase && databaseOf(path);
    if (database && hasFile(database)) {
      const its = this.why(database, false, hasFile);
      if (!this.isTracked(path) || isPrivateReason(its)) return its;
    }
    if (directory && why !== WHY.git && this.#overrides.leadsIn(path)) return null;
    if (why !== null && !((why === WHY.cache || why === WHY.ignored) && this.isTracked(path))) return why;
    return !directory && this.findings.has(path) ? WHY.secret : null;
  }

  /**
   * Like `getReason`, for a path that a walk has found. The file may be newer than these rules, so git is asked if it
   * is encrypted.
   */
  async whyFound(path: string, stats: Stats): Promise<Why | null> {
    const why = this.why(path, stats.isDirectory());
    if (why !== null || !stats.isFile() || !(await this.#encrypted.learn([path]))) return why;
    return this.why(path, false);
  }

  /** Call this before `getReason` for paths that are not in the folder, such as those of old commits. */
  async prepareFor(paths: readonly string[]): Promise<void> {
    await this.#encrypted.learn(paths);
  }

  /**
   * Whether a path is withheld for what any version of it may contain, so that its git history must be withheld too.
   */
  isPrivate(path: string): boolean {
    const database = databaseOf(path);
    const followsDatabase = database !== null && !this.#overrides.includes(path) && this.#hasFile(database);
    return isPrivateReason(this.#own(path, false)) || (followsDatabase && this.isPrivate(database));
  }

  #hasFile(path: string): boolean {
    try {
      return lstatSync(this.#host.at(path)).isFile();
    } catch {
      return false;
    }
  }

  /**
   * Returns the reason that a path has or inherits, before the exceptions for tracked files and ancestors of included
   * paths.
   */
  #own(path: string, directory: boolean): Why | null {
    const name = nameOf(path);
    const parent = parentOf(path);
    const [overrides, files] = [this.#overrides, this.#ignoreFiles];
    if (parent && !this.#directories.has(parent)) this.#directories.set(parent, this.#own(parent, true));
    const inherited = this.#directories.get(parent) ?? null;
    if (inherited === WHY.git || isInGit(hostNames(name))) return WHY.git;
    if (TEMPORARY.test(name)) return WHY.temporary;
    if (overrides.includes(path)) return null;
    // An editor's backup of a file has the same contents, so it is withheld along with the file.
    const paths = directory ? [path] : [path, ...editedFilesOf(name).map((original) => joinPath(parent, original))];
    if (this.moved.has(path) || paths.some((each) => overrides.excludes(each, directory))) return WHY.chosen;
    if (inherited && inherited !== WHY.cache && inherited !== WHY.ignored) return inherited;
    if (files.isUnreadable(path)) return WHY.unreadable;
    const isBelowLetIn =
      this.#choices.length > 0 &&
      ancestorsOf(path).some((each) => overrides.includes(each) || overrides.includesByPattern(each, true));
    const isSecret = hasSecretName(path, directory) && !this.#isHarmless(path);
    if (!isSecret && overrides.includesByPattern(path, directory)) return null;
    if (paths.some((each) => files.matches('listed', each, directory, isBelowLetIn))) return WHY.listed;
    if (isSecret) return WHY.secret;
    if (!isBelowLetIn && paths.some((each) => this.#encrypted.has(each))) return WHY.encrypted;
    if (inherited) return inherited;
    if (directory && CACHE_NAMES.includes(name)) return WHY.cache;
    if (files.matches('ignored', path, directory, isBelowLetIn)) return WHY.ignored;
    return directory && files.isRepository(path) ? WHY.repository : null;
  }

  #isHarmless(path: string): boolean {
    if (!maySeemSecret(path)) return false;
    try {
      const stats = lstatSync(this.#host.at(path));
      if (/\.key$/i.test(path)) return stats.isFile() && stats.size > 100_000;
      return (
        stats.isFile() &&
        stats.size < 100_000 &&
        !/_auth|_password|\/\/.*@|key\s*=/i.test(readFileSync(this.#host.at(path), 'utf8'))
      );
    } catch {
      return false;
    }
  }
}
