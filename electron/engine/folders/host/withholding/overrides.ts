import type { Stats } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { isAbsolute, join, posix, relative, sep } from 'node:path';
import { Failure } from '../../../../protocol/failure.ts';
import type { Database } from '../../../store/database.ts';
import { ancestorsOf, foldName, isValidPath, joinPath } from '../../state/paths.ts';
import type { HostFolder } from '../folder.ts';
import { IgnorePatterns } from './patterns.ts';
import { cleanPastedPath, escapePattern, hasWildcard, listPatternSpellings, toAnchoredPath } from './spellings.ts';

export type OverrideChoice = 'include' | 'exclude';

/** The user's choice to let in or keep out a path, or everything that a pattern matches. */
export interface Override {
  path: string;
  choice: OverrideChoice;
  /**
   * The path is a bare name that was not at the top of the folder when it was chosen, so it matches in every subfolder.
   */
  anywhere?: boolean;
  /** Set if the choice was made for a folder above or below this one. It is that folder's path. */
  folder?: string;
}

/** Lists a folder's overrides, along with the exclusions of folders above or below it, which apply to it too. */
export function listOverrides(db: Database, root: string): Override[] {
  const sql = `SELECT folder, path, choice, anywhere FROM overrides WHERE folder = ?1 OR choice = 'exclude' AND
    (substr(folder, 1, length(?1 || ?2)) = ?1 || ?2 OR substr(?1, 1, length(folder || ?2)) = folder || ?2) ORDER BY path, folder`;
  return db
    .all<{ folder: string; path: string; choice: OverrideChoice; anywhere: number }>(sql, root, sep)
    .map(({ folder, anywhere, ...rest }) => ({
      ...rest,
      anywhere: anywhere === 1,
      ...(folder !== root && { folder }),
    }));
}

/**
 * Returns an id that survives a rename, or null on a disk that cannot tell a file from a later one with the same inode.
 */
export function toLastingIdentity({ ino, birthtimeMs }: Stats): string | null {
  return ino > 0 && birthtimeMs > 0 ? `${ino}:${birthtimeMs}` : null;
}

interface Exclusion {
  root: string;
  path: string;
  identity: string;
}

/** Lists the identities of the excluded files and folders, across all connected folders. */
export function listExcludedIdentities(db: Database): string[] {
  return db.column('SELECT identity FROM overrides WHERE identity NOTNULL');
}

/** Returns false if no exclusion names exactly this path. */
export function updateExcludedIdentity(db: Database, { root, path, identity }: Exclusion): boolean {
  const sql = "UPDATE overrides SET identity = ? WHERE folder = ? AND path = ? AND choice = 'exclude'";
  return db.run(sql, identity, root, path) > 0;
}

/** Excludes the path at which an excluded file or folder has turned up. */
export function addMovedExclusion(db: Database, { root, path, identity }: Exclusion, isHardLinked: boolean): void {
  db.transaction(() => {
    // If the old override kept the identity, it would recreate the new override whenever the user removes that.
    if (!isHardLinked) db.run('UPDATE overrides SET identity = NULL WHERE identity = ?', identity);
    db.run("INSERT OR IGNORE INTO overrides VALUES (?, ?, 'exclude', 0, ?)", root, path, identity);
  });
}

function toPatterns({ path, anywhere }: Override, folder: string): string[] {
  if (!hasWildcard(path)) return [anywhere ? escapePattern(path) : `/${escapePattern(path)}`];
  return [`/${escapePattern(path)}`, ...listPatternSpellings(path, folder)];
}

/** Matches paths against the user's overrides for one folder. */
export class OverrideMatcher {
  readonly #included: Set<string>;
  /** The ancestors of the included paths. */
  readonly #includedAncestors: Set<string>;
  readonly #includedByPattern: IgnorePatterns | null;
  /**
   * The exclusions, grouped by the folder that they were made for. `offset` is the path from this folder to that one.
   */
  readonly #excluded: { offset: string; patterns: IgnorePatterns }[];
  readonly #root: string;

  constructor(root: string, all: readonly Override[]) {
    const compile = (some: readonly Override[], folder: string): IgnorePatterns =>
      new IgnorePatterns(some.flatMap((override) => toPatterns(override, folder)).join('\n'), true);
    const { include = [], exclude = [] } = Object.groupBy(all, ({ choice }) => choice);
    const patterns = include.filter(({ path }) => hasWildcard(path));
    this.#root = root.replaceAll(sep, '/');
    this.#included = new Set(include.map(({ path }) => path.normalize()));
    this.#includedAncestors = new Set([...this.#included].flatMap(ancestorsOf));
    this.#includedByPattern = patterns.length > 0 ? compile(patterns, root) : null;
    this.#excluded = [...Map.groupBy(exclude, ({ folder = root }) => folder)].map(([folder, some]) => ({
      offset: relative(root, folder).replaceAll(sep, '/'),
      patterns: compile(some, folder),
    }));
  }

  /** Whether the user has let in exactly this path. */
  includes(path: string): boolean {
    return this.#included.size > 0 && this.#included.has(path.normalize());
  }

  includesByPattern(path: string, directory: boolean): boolean {
    return this.#includedByPattern?.match(directory ? `${path}/` : path) === true;
  }

  hasIncludedDescendant(directory: string): boolean {
    return this.#includedAncestors.size > 0 && this.#includedAncestors.has(directory.normalize());
  }

  excludes(path: string, directory: boolean): boolean {
    return this.#excluded.some(({ offset, patterns }) => {
      const there = offset
        ? posix.relative(posix.join('/', this.#root, offset), posix.join('/', this.#root, path))
        : path;
      if (there === '' || /^\.\.(\/|$)/.test(there)) return false;
      // The connected folder itself may have been excluded from a folder above it.
      const isCovered = offset.startsWith('..') && !path.includes('/') && patterns.ignoresParent(there);
      return isCovered || patterns.match(directory ? `${there}/` : there) === true;
    });
  }
}

/** Respells a path as it is on disk, for each name that exists and has only one match. */
async function spellAsOnDisk(host: HostFolder, path: string): Promise<{ path: string; exists: boolean }> {
  let at = '';
  let exists = true;
  for (const name of path.split('/')) {
    const names = await host.list(at).catch((): string[] => []);
    const matches = names.includes(name) ? [name] : names.filter((other) => foldName(other) === foldName(name));
    exists = matches.length > 0;
    at = joinPath(at, matches.length === 1 ? (matches[0] as string) : name);
  }
  return { path: at, exists };
}

/**
 * Turns what the user typed into a path or pattern. `connected` is the folder's path as the user knows it, with any
 * links.
 */
async function parseTypedPath(host: HostFolder, connected: string, typed: string): Promise<Omit<Override, 'choice'>> {
  const refusal = new Failure('usage', `"${typed}" is not a path inside the folder, nor a pattern such as *.txt.`);
  if (isValidPath(typed) && (await host.stat(typed).catch(() => null))) return spellAsOnDisk(host, typed);
  const text = cleanPastedPath(typed).replace(/\\ /g, ' ').replaceAll('\\', '/');
  const inside = toAnchoredPath(host.root, text) ?? toAnchoredPath(connected, text);
  const plain = posix.normalize((inside ?? text).replace(/^\/+/, '')).replace(/\/$/, '');
  if (!isValidPath(plain) || /[\n\r]/.test(plain)) throw refusal;
  const { path, exists } = await spellAsOnDisk(host, plain);
  // As in an ignore file, a leading "/" can mean the folder's top. It may also begin a path outside the folder.
  const [top = ''] = path.split('/');
  if (inside === null && (isAbsolute(text) || /^\w:\//.test(text)) && !hasWildcard(top) && !(await host.stat(top)))
    throw refusal;
  return { path, anywhere: !exists && text.replace(/\/$/, '') === path && !path.includes('/') };
}

/** Returns the path's real location, if links lead it to another place in the folder. */
async function findLinkTarget(host: HostFolder, path: string): Promise<string[]> {
  const real = await realpath(join(host.root, path)).catch(() => '');
  const target = toAnchoredPath(host.root, real)?.slice(1);
  return target && foldName(target) !== foldName(path) ? [target] : [];
}

/** Stores a choice about the path that the user typed or clicked, replacing any choice about another spelling of it. */
export async function saveOverride(
  db: Database,
  host: HostFolder,
  request: { connected: string; entry: string; choice: OverrideChoice | 'default' },
): Promise<void> {
  const { connected, entry, choice } = request;
  const stored = (): Override[] => listOverrides(db, host.root).filter(({ folder }) => folder === undefined);
  const { path, anywhere = false } =
    (choice === 'default' && stored().find((override) => override.path === entry)) ||
    (await parseTypedPath(host, connected, entry));
  // Excluding a link would protect nothing while its target still goes into the copy.
  const paths = choice === 'include' ? [path] : [path, ...(await findLinkTarget(host, path))];
  const found = await Promise.all(
    paths.map((each) => (choice === 'exclude' ? host.stat(each).catch(() => null) : null)),
  );
  db.transaction(() => {
    for (const other of stored()) {
      const isSame = paths.some((each) =>
        choice === 'include' ? each === other.path : foldName(each) === foldName(other.path),
      );
      if (isSame) db.run('DELETE FROM overrides WHERE folder = ? AND path = ?', host.root, other.path);
    }
    if (choice === 'default') return;
    for (const [index, each] of paths.entries()) {
      const identity = found[index] ? toLastingIdentity(found[index]) : null;
      db.run('INSERT INTO overrides VALUES (?, ?, ?, ?, ?)', host.root, each, choice, Number(anywhere), identity);
    }
  });
}
