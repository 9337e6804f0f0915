import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { sha256 } from '../../../base/hash.ts';
import { findCommonDirectory, type RepositoryFacts } from '../../git/host/repository.ts';
import { decodePath, encodePath, joinPath, nameOf, parentOf } from '../../state/paths.ts';
import { describePathError, errorCode, type HostFolder, PathError } from '../folder.ts';
import { IgnorePatterns } from './patterns.ts';
import { escapePattern, hasWildcard, toAnchoredPath, toGitSyntax } from './spellings.ts';

/** Notepad and TextEdit add ".txt" to a file's name without being asked. */
const GUESTHOUSE_IGNORE_NAME = /^\.guesthouseignore(\.txt)?$/i;
const MAX_FILE_BYTES = 10 * 1024 * 1024;
const NOT_FOUND_CODES = new Set(['ENOENT', 'ENOTDIR', 'ENAMETOOLONG']);

/** `listed` rules come from a .guesthouseignore, and `ignored` rules come from git. */
export type IgnoreKind = 'listed' | 'ignored';

/** The patterns of one ignore file. `prefix` is the path from where they are anchored to the directory in question. */
interface Layer {
  kind: IgnoreKind;
  prefix: string;
  patterns: IgnorePatterns;
  /** The text that `patterns` was made from. */
  source: string;
}

/** All the rules that apply in one directory of the folder, in order of precedence. */
interface DirectoryRules {
  layers: Layer[];
  /** Some ignore file could not be read. It might name anything, so everything is withheld. */
  unreadable: boolean;
  /** The directory holds a repository's internals, as a bare repository or a copy of a .git does. */
  isRepository?: boolean;
  /** A hash of these rules and of those of all directories above. */
  fingerprint?: string;
}

export function isIgnoreFile(name: string): boolean {
  return name === '.gitignore' || GUESTHOUSE_IGNORE_NAME.test(name);
}

function decode(bytes: Buffer): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)];
  const text = encoding ? new TextDecoder(encoding).decode(bytes) : decodePath(bytes).replace(/^\ufeff/, '');
  if (text.includes('\0') || text.startsWith('{\\rtf')) throw new PathError('It is not plain text. Save it as UTF-8.');
  return text;
}

/** Returns null if nothing is at the path. A link is followed, and a dangling link is an error. */
function readText(path: Buffer): string | null {
  try {
    lstatSync(path);
  } catch (error) {
    if (NOT_FOUND_CODES.has(errorCode(error) ?? '')) return null;
    throw error;
  }
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new PathError('It is a link that leads nowhere.');
  // It is common to point core.excludesFile at /dev/null.
  if (stats.isCharacterDevice()) return null;
  if (!stats.isFile()) throw new PathError('It is not an ordinary file.');
  if (stats.size > MAX_FILE_BYTES) throw new PathError('It is larger than 10 MB.');
  return decode(readFileSync(path));
}

/** Adds patterns for the targets of listed links, since withholding only the link would protect nothing. */
function buildLinkTargetPatterns(text: string, place: string): string {
  const paths = text.split(/\r\n?|\n/).filter((line) => /^[^#!]/.test(line) && !hasWildcard(line));
  const targets = paths.flatMap((line) => {
    const path = join(place, line.trim()).replace(/[\\/]$/, '');
    const real = existsSync(path) ? realpathSync(path) : path;
    return (real !== path && toAnchoredPath(place, real)) || [];
  });
  return targets.map((target) => `\n${escapePattern(target)}`).join('');
}

/** The ignore files in and above a folder. Each is read when it is first needed. */
export class IgnoreFiles {
  /** Maps the path of each unreadable ignore file to the reason. */
  readonly problems = new Map<string, string>();
  /** The paths in the folder that serve as ignore files under another name, such as the targets of links. */
  readonly indirectFiles = new Set<string>();
  readonly #host: HostFolder;
  readonly #repository: RepositoryFacts;
  readonly #directories = new Map<string, DirectoryRules>();
  readonly #texts = new Map<string, string>();

  constructor(host: HostFolder, repository: RepositoryFacts) {
    this.#host = host;
    this.#repository = repository;
  }

  /** A hash that changes when any ignore file that has been read changes. */
  get digest(): string {
    const all = [[...this.#texts].sort(), [...this.problems.keys()].sort()];
    return sha256(JSON.stringify(all));
  }

  /** Makes later calls read the ignore files again. */
  clearCache(): void {
    this.#directories.clear();
  }

  /**
   * Returns a hash that changes with anything here that applies in a directory. `names` are the directory's entries,
   * which saves listing it again.
   */
  getFingerprint(directory: string, names?: readonly string[]): string {
    const rules = this.#getRules(directory, names);
    if (rules.fingerprint !== undefined) return rules.fingerprint;
    const above = directory === '' ? '' : this.getFingerprint(parentOf(directory));
    // An inherited layer has a prefix, and is covered by the fingerprint above.
    const own = rules.layers.filter(({ prefix }) => directory === '' || prefix === '');
    const { unreadable, isRepository } = rules;
    if (above && own.length === 0 && !unreadable && !isRepository) rules.fingerprint = above;
    else {
      const layers = own.map(({ kind, prefix, source }) => [kind, prefix, source]);
      const { ignorecase } = this.#repository;
      rules.fingerprint = sha256(JSON.stringify([above, directory, layers, unreadable, isRepository, ignorecase]));
    }
    return rules.fingerprint;
  }

  /** Whether any ignore file that applies to this path could not be read. */
  isUnreadable(path: string): boolean {
    return this.#getRules(parentOf(path)).unreadable;
  }

  /** This class can tell cheaply, because it lists each directory anyway. */
  isRepository(directory: string): boolean {
    return this.#getRules(directory).isRepository === true;
  }

  /**
   * As in git, the deepest file with a matching pattern decides. `isParentIncluded` means that the user has let in an
   * ancestor.
   */
  matches(kind: IgnoreKind, path: string, directory: boolean, isParentIncluded: boolean): boolean {
    const parent = parentOf(path);
    for (const layer of this.#getRules(parent).layers) {
      if (layer.kind !== kind) continue;
      const spelled = `${layer.prefix}${nameOf(path)}${directory ? '/' : ''}`;
      // A file whose rules exclude a folder that the user has let in no longer applies below that folder.
      if (isParentIncluded && layer.patterns.ignoresParent(spelled)) continue;
      // An ignore file above the connected folder may name the connected folder itself.
      if (parent === '' && layer.patterns.ignoresParent(spelled)) return true;
      const verdict = layer.patterns.match(spelled);
      if (verdict !== null) return verdict;
    }
    return false;
  }

  #getRules(directory: string, names?: readonly string[]): DirectoryRules {
    let rules = this.#directories.get(directory);
    if (!rules) {
      rules = { layers: [], unreadable: false };
      this.#readInDirectory(directory, rules, names ?? this.#list(directory, rules));
      if (directory === '') this.#readAboveRoot(rules);
      else {
        const above = this.#getRules(parentOf(directory));
        rules.unreadable ||= above.unreadable;
        rules.layers.push(
          ...above.layers.map((layer) => ({ ...layer, prefix: `${layer.prefix}${nameOf(directory)}/` })),
        );
      }
      this.#directories.set(directory, rules);
    }
    return rules;
  }

  #list(directory: string, rules: DirectoryRules): string[] {
    try {
      return readdirSync(this.#host.toAbsolute(directory));
    } catch (error) {
      rules.unreadable = !NOT_FOUND_CODES.has(errorCode(error) ?? '');
      return [];
    }
  }

  #readInDirectory(directory: string, rules: DirectoryRules, names: readonly string[]): void {
    for (const name of names.filter(isIgnoreFile).sort()) {
      const place = join(this.#host.root, directory);
      this.#readFile(rules, name === '.gitignore' ? 'ignored' : 'listed', join(place, name), place, '');
      this.#recordLinkChain(joinPath(directory, name));
    }
    rules.isRepository = ['HEAD', 'objects', 'refs'].every((name) => names.includes(name));
    if (names.includes('.git')) this.#readGitExcludes(rules, join(this.#host.root, directory), '');
  }

  #readAboveRoot(rules: DirectoryRules): void {
    const { root } = this.#host;
    const { top, tracked, failure } = this.#repository;
    const gitRules: DirectoryRules = { layers: [], unreadable: false };
    for (let below = root; dirname(below) !== below; below = dirname(below)) {
      const place = dirname(below);
      const prefix = `${relative(place, root).replaceAll(sep, '/')}/`;
      for (const name of ['.guesthouseignore', '.guesthouseignore.txt'])
        this.#readFile(rules, 'listed', join(place, name), place, prefix);
      if (top === null || place.length < top.length) continue;
      this.#readFile(gitRules, 'ignored', join(place, '.gitignore'), place, prefix);
      if (place === top) this.#readGitExcludes(gitRules, top, prefix);
    }
    rules.unreadable ||= gitRules.unreadable;
    // The rules of a repository that ignores the whole folder, as a dotfiles repository does, do not apply in the
    // folder.
    const isOutside = gitRules.layers.some(({ prefix, patterns }) => patterns.ignoresParent(`${prefix}x`));
    if (!isOutside || tracked.length > 0 || failure !== null) rules.layers.push(...gitRules.layers);
  }

  #readGitExcludes(rules: DirectoryRules, top: string, prefix: string): void {
    const { excludesFiles } = this.#repository;
    this.#recordFailure(rules, join(top, '.git'), () => {
      this.#readFile(rules, 'ignored', join(findCommonDirectory(top), 'info', 'exclude'), top, prefix);
      if (excludesFiles === null) throw new PathError('Git cannot read its settings, which may name an ignore file.');
      for (const file of excludesFiles) this.#readFile(rules, 'ignored', file, top, prefix);
    });
  }

  /** `place` is the directory to which the file's patterns are relative. */
  #readFile(rules: DirectoryRules, kind: IgnoreKind, file: string, place: string, prefix: string): void {
    this.#recordFailure(rules, file, () => {
      const text = readText(encodePath(file));
      if (text === null) return;
      this.#texts.set(file, text);
      // Git's settings, or an ignore file above the folder, can also point to an ordinary file in the folder.
      const inside = toAnchoredPath(
        this.#host.root,
        decodePath(realpathSync.native(encodePath(file), 'buffer')),
      )?.slice(1);
      if (inside && !isIgnoreFile(nameOf(inside)) && !inside.startsWith('.git/')) this.indirectFiles.add(inside);
      const source = kind === 'listed' ? toGitSyntax(text, place) + buildLinkTargetPatterns(text, place) : text;
      const patterns = new IgnorePatterns(source, kind === 'listed' || this.#repository.ignorecase);
      rules.layers.push({ kind, prefix, patterns, source });
    });
  }

  #recordFailure(rules: DirectoryRules, file: string, work: () => void): void {
    try {
      work();
    } catch (error) {
      this.problems.set(file, describePathError(error));
      rules.unreadable = true;
    }
  }

  /** Records every link in a chain, since each could be pointed elsewhere. */
  #recordLinkChain(path: string): void {
    const { root } = this.#host;
    try {
      for (let at = join(root, path), steps = 0; steps < 40 && lstatSync(at).isSymbolicLink(); steps++) {
        const target = resolve(dirname(at), readlinkSync(at));
        at = join(realpathSync(dirname(target)), target.slice(dirname(target).length));
        for (const each of [target, at]) this.indirectFiles.add(relative(root, each).replaceAll(sep, '/'));
      }
    } catch {
      // `#readFile` has already recorded a link that cannot be followed as a problem.
    }
  }
}
