import { lstatSync, readFileSync, type Stats } from 'node:fs';
import manifest from '../../../../../package.json' with { type: 'json' };
import { sha256 } from '../../../base/hash.ts';
import { isInGitDirectory, toFoldedSegments } from '../../../gate/verdict/path-folding.ts';
import type { EncryptedFiles } from '../../git/filters/encrypted.ts';
import { type RepositoryFacts, readRepository } from '../../git/host/repository.ts';
import { SECRET_RULES_VERSION } from '../../secrets/cache.ts';
import type { SecretFinding } from '../../secrets/finding.ts';
import { hasSecretName, listBackupOriginals } from '../../secrets/names.ts';
import { findDatabasePath } from '../../state/companions.ts';
import { ancestorsOf, composePath, joinPath, nameOf, parentOf } from '../../state/paths.ts';
import type { HostFolder } from '../folder.ts';
import { IgnoreFiles } from './ignore-files.ts';
import { type Override, OverrideMatcher } from './overrides.ts';

export const WITHHOLD_REASONS = {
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
export type WithholdReason = (typeof WITHHOLD_REASONS)[keyof typeof WITHHOLD_REASONS];

export const CACHE_NAMES = [
  ...['node_modules', 'bower_components', '.pnpm-store', '.venv', 'venv', '__pycache__', '.tox'],
  ...['.pytest_cache', '.mypy_cache', '.ruff_cache', '.gradle', '.terraform', '.parcel-cache', '.turbo'],
];

/** Matches the writer's temporary files, the lock files of office programs, and .DS_Store. */
const TEMPORARY_NAME = /^(\.guesthouse-.*\.tmp|~\$.*\.\w+|\.~lock\..*#|\.DS_Store)$/s;

/** Whether Guesthouse withholds a path on its own initiative, because of what the path may contain. */
export function isSecretReason(why: WithholdReason | null): boolean {
  return why === WITHHOLD_REASONS.secret || why === WITHHOLD_REASONS.encrypted;
}

/** Whether a path is withheld to keep its contents from the agent, and not merely because it is not needed. */
export function isPrivateReason(why: WithholdReason | null): boolean {
  return (
    isSecretReason(why) ||
    why === WITHHOLD_REASONS.listed ||
    why === WITHHOLD_REASONS.chosen ||
    why === WITHHOLD_REASONS.unreadable
  );
}

/** Whether a name is only sometimes a secret's. It may be an .npmrc without a token, or a Keynote presentation. */
export function isAmbiguousSecretName(path: string): boolean {
  return /(^|\/)\.npmrc$|\.key$/i.test(path);
}

/** Decides which paths are withheld from a copy. It reads only the host's files, so the agent cannot influence it. */
export class WithholdingRules {
  /**
   * The files that are withheld for a secret in their contents. The code that reads the folder's files keeps this up to
   * date.
   */
  readonly findings = new Map<string, SecretFinding>();
  /** The paths to which excluded files have been moved. The code that walks the folder fills this in. */
  readonly moved = new Set<string>();
  readonly #encrypted: EncryptedFiles;
  readonly #submodules: readonly string[];
  readonly #host: HostFolder;
  readonly #choices: readonly Override[];
  readonly #overrides: OverrideMatcher;
  readonly #ignoreFiles: IgnoreFiles;
  readonly #gitFailure: string | null;
  /** A hash of the rules that are the same in every directory. Those that are built in can change with each release. */
  readonly #fingerprint: string;
  /** The paths that git tracks, with their ancestors. */
  readonly #tracked = new Set<string>();
  /** The paths that git tracks although they are decomposed, with their ancestors. It is null if git composes no names. */
  readonly #decomposed: ReadonlySet<string> | null;
  readonly #executables: ReadonlySet<string>;
  readonly #directoryReasons = new Map<string, WithholdReason | null>();

  private constructor(host: HostFolder, choices: readonly Override[], repository: RepositoryFacts) {
    this.#encrypted = repository.encrypted;
    this.#submodules = repository.submodules;
    this.#executables = new Set(repository.executables);
    const decomposed = repository.composesNames
      ? repository.tracked.filter((path) => composePath(path) !== path)
      : null;
    this.#decomposed = decomposed && new Set(decomposed.flatMap((path) => [...ancestorsOf(path), path]));
    this.#host = host;
    this.#choices = choices;
    this.#overrides = new OverrideMatcher(host.root, choices);
    this.#ignoreFiles = new IgnoreFiles(host, repository);
    this.#gitFailure = repository.failure;
    this.#fingerprint = sha256(JSON.stringify([manifest.version, SECRET_RULES_VERSION, host.root, choices]));
    for (const path of repository.tracked) {
      for (let at = path.normalize(); at && !this.#tracked.has(at); at = parentOf(at)) this.#tracked.add(at);
    }
  }

  static async load(host: HostFolder, choices: readonly Override[]): Promise<WithholdingRules> {
    return new WithholdingRules(host, choices, await readRepository(host.root));
  }

  /** Sentences that describe the problems with the rules that have been read so far. */
  get warnings(): string[] {
    const unreadable = [...this.#ignoreFiles.problems].map(
      ([file, reason]) =>
        `The rules in ${file} cannot be read, so everything that they could name is withheld. ${reason}`,
    );
    const gitWarning =
      `Git cannot read the repository of ${this.#host.root}, so the copy gets no history, and what its ignore files ` +
      `name is withheld even if git tracks it. ${this.#gitFailure}`;
    return this.#gitFailure === null ? unreadable : [gitWarning, ...unreadable];
  }

  /** The submodules that are checked out and not withheld, parents first. */
  get submodules(): string[] {
    return this.#submodules.filter((path) => this.getReason(path, true) === null);
  }

  get hasTrackedFiles(): boolean {
    return this.#tracked.size > 0;
  }

  /** The paths in the folder that serve as ignore files under another name. */
  get indirectIgnoreFiles(): string[] {
    return [...this.#ignoreFiles.indirectFiles].sort();
  }

  /**
   * A hash that changes when different parts of git's history may have to be withheld. It is complete after a full
   * scan.
   */
  get digest(): string {
    const all = JSON.stringify([
      SECRET_RULES_VERSION,
      this.#choices,
      this.#ignoreFiles.digest,
      [...this.findings.keys(), ...this.moved, ...this.#encrypted.found].sort(),
    ]);
    return sha256(all).slice(0, 24);
  }

  /**
   * Returns a text that stays the same only while each entry of a directory gets the same reason, provided that the entry
   * itself is unchanged. Returns null where a reason depends on more than that. Anything new that
   * `getReason` looks at must be covered here, or a scan will pass over a path that has become withheld.
   */
  getFingerprint(directory: string, names: readonly string[]): string | null {
    // This reads the directory's ignore files, which `digest` and `warnings` need in any case.
    const ignoreFiles = this.#ignoreFiles.getFingerprint(directory, names);
    if (this.moved.size > 0 || this.#encrypted.isInUse || names.some((name) => findDatabasePath(name) !== null))
      return null;
    const tracked = this.hasTrackedFiles ? names.map((name) => Number(this.isTracked(joinPath(directory, name)))) : [];
    return `${this.#fingerprint}${ignoreFiles}${tracked.join('')}`;
  }

  /** Makes later calls read the ignore files again. */
  refresh(): void {
    this.#ignoreFiles.clearCache();
    this.#directoryReasons.clear();
  }

  /** Whether the user has kept out exactly this path, or a pattern that matches it. */
  isExcluded(path: string, directory: boolean): boolean {
    return this.#overrides.excludes(path, directory);
  }

  isTracked(path: string): boolean {
    return this.#tracked.size > 0 && this.#tracked.has(path.normalize());
  }

  /** Whether git knows this decomposed path by its composed form, or would if it were added. */
  isComposedByGit(path: string): boolean {
    return this.#decomposed?.has(path) === false;
  }

  /** Whether git's index has this file as executable. */
  isExecutable(path: string): boolean {
    return this.#executables.has(path);
  }

  /** Whether the user has let in exactly this file, or the database that it belongs to, whatever it contains. */
  isIncluded(path: string): boolean {
    const database = findDatabasePath(path);
    return this.#overrides.includes(path) || (database !== null && this.#overrides.includes(database));
  }

  /**
   * Returns the reason why a path is withheld, or null if it goes into the copy. A database's side file holds some of
   * its rows, so it shares the database's fate whatever git ignores. `hasFile` tells whether that database exists.
   */
  getReason(
    path: string,
    directory: boolean,
    hasFile = (other: string): boolean => this.#hasFile(other),
  ): WithholdReason | null {
    const why = this.#getBaseReason(path, directory);
    const followsDatabase =
      !directory && (why === null || why === WITHHOLD_REASONS.ignored) && !this.#overrides.includes(path);
    const database = followsDatabase && findDatabasePath(path);
    if (database && hasFile(database)) {
      const databaseReason = this.getReason(database, false, hasFile);
      if (!this.isTracked(path) || isPrivateReason(databaseReason)) return databaseReason;
    }
    if (directory && why !== WITHHOLD_REASONS.git && this.#overrides.hasIncludedDescendant(path)) return null;
    if (why !== null && !((why === WITHHOLD_REASONS.cache || why === WITHHOLD_REASONS.ignored) && this.isTracked(path)))
      return why;
    return !directory && this.findings.has(path) ? WITHHOLD_REASONS.secret : null;
  }

  /**
   * Like `getReason`, for a path that a walk has found. The file may be newer than these rules, so git is asked if it
   * is encrypted.
   */
  async getReasonForEntry(path: string, stats: Stats): Promise<WithholdReason | null> {
    const why = this.getReason(path, stats.isDirectory());
    if (why !== null || !stats.isFile() || !(await this.#encrypted.checkPaths([path]))) return why;
    return this.getReason(path, false);
  }

  /** Call this before `getReason` for paths that are not in the folder, such as those of old commits. */
  async prepareFor(paths: readonly string[]): Promise<void> {
    await this.#encrypted.checkPaths(paths);
  }

  /**
   * Whether a path is withheld for what any version of it may contain, so that its git history must be withheld too.
   */
  isPrivate(path: string): boolean {
    const database = findDatabasePath(path);
    const followsDatabase = database !== null && !this.#overrides.includes(path) && this.#hasFile(database);
    return isPrivateReason(this.#getBaseReason(path, false)) || (followsDatabase && this.isPrivate(database));
  }

  #hasFile(path: string): boolean {
    try {
      return lstatSync(this.#host.toAbsolute(path)).isFile();
    } catch {
      return false;
    }
  }

  /**
   * Returns the reason that a path has or inherits, before the exceptions for tracked files and ancestors of included
   * paths.
   */
  #getBaseReason(path: string, directory: boolean): WithholdReason | null {
    const name = nameOf(path);
    const parent = parentOf(path);
    const [overrides, files] = [this.#overrides, this.#ignoreFiles];
    if (parent && !this.#directoryReasons.has(parent))
      this.#directoryReasons.set(parent, this.#getBaseReason(parent, true));
    const inherited = this.#directoryReasons.get(parent) ?? null;
    if (inherited === WITHHOLD_REASONS.git || isInGitDirectory(toFoldedSegments(name))) return WITHHOLD_REASONS.git;
    if (TEMPORARY_NAME.test(name)) return WITHHOLD_REASONS.temporary;
    if (overrides.includes(path)) return null;
    // An editor's backup of a file has the same contents, so it is withheld along with the file.
    const paths = directory
      ? [path]
      : [path, ...listBackupOriginals(name).map((original) => joinPath(parent, original))];
    if (this.moved.has(path) || paths.some((each) => overrides.excludes(each, directory)))
      return WITHHOLD_REASONS.chosen;
    if (inherited && inherited !== WITHHOLD_REASONS.cache && inherited !== WITHHOLD_REASONS.ignored) return inherited;
    if (files.isUnreadable(path)) return WITHHOLD_REASONS.unreadable;
    const isParentIncluded =
      this.#choices.length > 0 &&
      ancestorsOf(path).some((each) => overrides.includes(each) || overrides.includesByPattern(each, true));
    const isSecret = hasSecretName(path, directory) && !this.#isHarmless(path);
    if (!isSecret && overrides.includesByPattern(path, directory)) return null;
    if (paths.some((each) => files.matches('listed', each, directory, isParentIncluded)))
      return WITHHOLD_REASONS.listed;
    if (isSecret) return WITHHOLD_REASONS.secret;
    if (!isParentIncluded && paths.some((each) => this.#encrypted.has(each))) return WITHHOLD_REASONS.encrypted;
    if (inherited) return inherited;
    if (directory && CACHE_NAMES.includes(name)) return WITHHOLD_REASONS.cache;
    if (files.matches('ignored', path, directory, isParentIncluded)) return WITHHOLD_REASONS.ignored;
    return directory && files.isRepository(path) ? WITHHOLD_REASONS.repository : null;
  }

  #isHarmless(path: string): boolean {
    if (!isAmbiguousSecretName(path)) return false;
    try {
      const stats = lstatSync(this.#host.toAbsolute(path));
      if (/\.key$/i.test(path)) return stats.isFile() && stats.size > 100_000;
      return (
        stats.isFile() &&
        stats.size < 100_000 &&
        !/_auth|_password|\/\/.*@|key\s*=/i.test(readFileSync(this.#host.toAbsolute(path), 'utf8'))
      );
    } catch {
      return false;
    }
  }
}
