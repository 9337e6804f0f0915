import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { sha256 } from '../../base/hash.ts';
import { commonDirectoryOf, type RepositoryFacts } from '../git/repository.ts';
import { fromBytes, joinPath, nameOf, parentOf, toBytes } from '../names.ts';
import { errorCode, type HostFolder, PathTrouble, reasonFor } from './folder.ts';
import { Patterns } from './patterns.ts';
import { anchoredIn, hasWildcard, literal, toGitSyntax } from './spellings.ts';

/** Notepad and TextEdit add ".txt" to a file's name without being asked. */
const OWN_NAME = /^\.guesthouseignore(\.txt)?$/i;
const LARGEST = 10 * 1024 * 1024;
const ABSENT = new Set(['ENOENT', 'ENOTDIR', 'ENAMETOOLONG']);

/** `listed` rules come from a .guesthouseignore, and `ignored` rules come from git. */
export type Kind = 'listed' | 'ignored';

/** The patterns of one ignore file. `prefix` is the path from where they are anchored to the directory in question. */
interface Layer {
  kind: Kind;
  prefix: string;
  patterns: Patterns;
}

/** All the rules that apply in one directory of the folder, in order of precedence. */
interface DirectoryRules {
  layers: Layer[];
  /** Some ignore file could not be read. It might name anything, so everything is withheld. */
  unreadable: boolean;
  /** The directory holds a repository's internals, as a bare repository or a copy of a .git does. */
  isRepository?: boolean;
}

export function isIgnoreFile(name: string): boolean {
  return name === '.gitignore' || OWN_NAME.test(name);
}

function decode(bytes: Buffer): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)];
  const text = encoding ? new TextDecoder(encoding).decode(bytes) : fromBytes(bytes).replace(/^\ufeff/, '');
  if (text.includes('\0') || text.startsWith('{\\rtf'))
    throw new PathTrouble('It is not plain text. Save it as UTF-8.');
  return text;
}

/** Returns null if nothing is at the path. A link is followed, and a dangling link is an error. */
function readText(path: Buffer): string | null {
  try {
    lstatSync(path);
  } catch (error) {
    if (ABSENT.has(errorCode(error) ?? '')) return null;
    throw error;
  }
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new PathTrouble('It is a link that leads nowhere.');
  // It is common to point core.excludesFile at /dev/null.
  if (stats.isCharacterDevice()) return null;
  if (!stats.isFile()) throw new PathTrouble('It is not an ordinary file.');
  if (stats.size > LARGEST) throw new PathTrouble('It is larger than 10 MB.');
  return decode(readFileSync(path));
}

/** Adds patterns for the targets of listed links, since withholding only the link would protect nothing. */
function behindLinks(text: string, place: string): string {
  const paths = text.split(/\r\n?|\n/).filter((line) => /^[^#!]/.test(line) && !hasWildcard(line));
  const targets = paths.flatMap((line) => {
    const path = join(place, line.trim()).replace(/[\\/]$/, '');
    const real = existsSync(path) ? realpathSync(path) : path;
    return (real !== path && anchoredIn(place, real)) || [];
  });
  return targets.map((target) => `\n${literal(target)}`).join('');
}

/** The ignore files in and above a folder. Each is read when it is first needed. */
export class IgnoreFiles {
  /** Maps the path of each unreadable ignore file to the reason. */
  readonly problems = new Map<string, string>();
  /** The paths in the folder that serve as ignore files under another name, such as the targets of links. */
  readonly linked = new Set<string>();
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
  forget(): void {
    this.#directories.clear();
  }

  /** Whether any ignore file that applies to this path could not be read. */
  isUnreadable(path: string): boolean {
    return this.#rulesAt(parentOf(path)).unreadable;
  }

  /** This class can tell cheaply, because it lists each directory anyway. */
  isRepository(directory: string): boolean {
    return this.#rulesAt(directory).isRepository === true;
  }

  /**
   * As in git, the deepest file with a matching pattern decides. `isParentIncluded` means that the user has let in an
   * ancestor.
   */
  matches(kind: Kind, path: string, directory: boolean, isLetIn: boolean): boolean {
    const parent = parentOf(path);
    for (const layer of this.#rulesAt(parent).layers) {
      if (layer.kind !== kind) continue;
      const spelled = `${layer.prefix}${nameOf(path)}${directory ? '/' : ''}`;
      // A file whose rules exclude a folder that the user has let in no longer applies below that folder.
      if (isLetIn && layer.patterns.coversParent(spelled)) continue;
      // An ignore file above the connected folder may name the connected folder itself.
      if (parent === '' && layer.patterns.coversParent(spelled)) return true;
      const verdict = layer.patterns.verdict(spelled);
      if (verdict !== null) return verdict;
    }
    return false;
  }

  #rulesAt(directory: string): DirectoryRules {
    let rules = this.#directories.get(directory);
    if (!rules) {
      rules = { layers: [], unreadable: false };
      this.#readWithin(directory, rules);
      if (directory === '') this.#readAround(rules);
      else {
        const above = this.#rulesAt(parentOf(directory));
        rules.unreadable ||= above.unreadable;
        rules.layers.push(
          ...above.layers.map((layer) => ({ ...layer, prefix: `${layer.prefix}${nameOf(directory)}/` })),
        );
      }
      this.#directories.set(directory, rules);
    }
    return rules;
  }

  #readWithin(directory: string, rules: DirectoryRules): void {
    const place = join(this.#host.root, directory);
    let names: string[] = [];
    try {
      names = readdirSync(this.#host.at(directory));
    } catch (error) {
      rules.unreadable = !ABSENT.has(errorCode(error) ?? '');
    }
    for (const name of names.filter(isIgnoreFile).sort()) {
      this.#read(rules, name === '.gitignore' ? 'ignored' : 'listed', join(place, name), place, '');
      this.#noteLinks(joinPath(directory, name));
    }
    rules.isRepository = ['HEAD', 'objects', 'refs'].every((name) => names.includes(name));
    if (names.includes('.git')) this.#readOfRepository(rules, place, '');
  }

  #readAround(rules: DirectoryRules): void {
    const { root } = this.#host;
    const { top, tracked, failure } = this.#repository;
    const ofGit: DirectoryRules = { layers: [], unreadable: false };
    for (let below = root; dirname(below) !== below; below = dirname(below)) {
      const place = dirname(below);
      const prefix = `${relative(place, root).replaceAll(sep, '/')}/`;
      for (const name of ['.guesthouseignore', '.guesthouseignore.txt'])
        this.#read(rules, 'listed', join(place, name), place, prefix);
      if (top === null || place.length < top.length) continue;
      this.#read(ofGit, 'ignored', join(place, '.gitignore'), place, prefix);
      if (place === top) this.#readOfRepository(ofGit, top, prefix);
    }
    rules.unreadable ||= ofGit.unreadable;
    // The rules of a repository that ignores the whole folder, as a dotfiles repository does, do not apply in the
    // folder.
    const isOutside = ofGit.layers.some(({ prefix, patterns }) => patterns.coversParent(`${prefix}x`));
    if (!isOutside || tracked.length > 0 || failure !== null) rules.layers.push(...ofGit.layers);
  }

  #readOfRepository(rules: DirectoryRules, top: string, prefix: string): void {
    const { excludesFile } = this.#repository;
    this.#attempt(rules, join(top, '.git'), () => {
      this.#read(rules, 'ignored', join(commonDirectoryOf(top), 'info', 'exclude'), top, prefix);
      if (excludesFile === null) throw new PathTrouble('Git cannot read its settings, which may name an ignore file.');
      this.#read(rules, 'ignored', excludesFile, top, prefix);
    });
  }

  /** `place` is the directory to which the file's patterns are relative. */
  #read(rules: DirectoryRules, kind: Kind, file: string, place: string, prefix: string): void {
    this.#attempt(rules, file, () => {
      const text = readText(toBytes(file));
      if (text === null) return;
      this.#texts.set(file, text);
      // Git's settings, or an ignore file above the folder, can also point to an ordinary file in the folder.
      const inside = anchoredIn(this.#host.root, fromBytes(realpathSync.native(toBytes(file), 'buffer')))?.slice(1);
      if (inside && !isIgnoreFile(nameOf(inside)) && !inside.startsWith('.git/')) this.linked.add(inside);
      const patterns =
        kind === 'listed'
          ? new Patterns(toGitSyntax(text, place) + behindLinks(text, place), true)
          : new Patterns(text, this.#repository.ignorecase);
      rules.layers.push({ kind, prefix, patterns });
    });
  }

  #attempt(rules: DirectoryRules, file: string, work: () => void): void {
    try {
      work();
    } catch (error) {
      this.problems.set(file, reasonFor(error));
      rules.unreadable = true;
    }
  }

  /** Records every link in a chain, since each could be pointed elsewhere. */
  #noteLinks(path: string): void {
    const { root } = this.#host;
    try {
      for (let at = join(root, path), steps = 0; steps < 40 && lstatSync(at).isSymbolicLink(); steps++) {
        const target = resolve(dirname(at), readlinkSync(at));
        at = join(realpathSync(dirname(target)), target.slice(dirname(target).length));
        for (const each of [target, at]) this.linked.add(relative(root, each).replaceAll(sep, '/'));
      }
    } catch {
      // `#readFile` has already recorded a link that cannot be followed as a problem.
    }
  }
}
