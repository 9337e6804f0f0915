import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { sha256 } from '../../base/hash.ts';
import { commonDirectoryOf, type RepositoryFacts } from '../git/repository.ts';
import { fromBytes, joinPath, nameOf, parentOf, toBytes } from '../names.ts';
import { errorCode, type HostFolder, PathTrouble, reasonFor } from './folder.ts';
import { Patterns } from './patterns.ts';
import { anchoredIn, hasWildcard, literal, toGitSyntax } from './spellings.ts';

/** Notepad and TextEdit add ".txt" to a name unasked. */
const OWN_NAME = /^\.guesthouseignore(\.txt)?$/i;
const LARGEST = 10 * 1024 * 1024;
const ABSENT = new Set(['ENOENT', 'ENOTDIR', 'ENAMETOOLONG']);

/** `listed` is by a .guesthouseignore, and `ignored` by git's rules. */
export type Kind = 'listed' | 'ignored';

/** The patterns of one file, with the way from where they begin down to the directory that they are kept with. */
interface Layer {
  kind: Kind;
  prefix: string;
  patterns: Patterns;
}

/** All the rules that hold in one directory of the folder, strongest first. */
interface DirectoryRules {
  layers: Layer[];
  /** Some could not be read. They might keep anything out, so they keep everything out. */
  unreadable: boolean;
  /** The directory is the inside of a repository, as a bare one or a copy of a .git is. */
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

/** Null when nothing is there. A link is followed, and one that leads nowhere is not nothing. */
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

/** Patterns for where the listed paths lead by links, since keeping out a link alone would be of no use. */
function behindLinks(text: string, place: string): string {
  const paths = text.split(/\r\n?|\n/).filter((line) => /^[^#!]/.test(line) && !hasWildcard(line));
  const targets = paths.flatMap((line) => {
    const path = join(place, line.trim()).replace(/[\\/]$/, '');
    const real = existsSync(path) ? realpathSync(path) : path;
    return (real !== path && anchoredIn(place, real)) || [];
  });
  return targets.map((target) => `\n${literal(target)}`).join('');
}

/** A folder's ignore files, and those around it, read when they are first needed. */
export class IgnoreFiles {
  /** By the path of each file that cannot be read: why not. */
  readonly problems = new Map<string, string>();
  /** The paths in the folder that are read as ignore files under another name, as behind a link. */
  readonly linked = new Set<string>();
  readonly #host: HostFolder;
  readonly #repository: RepositoryFacts;
  readonly #directories = new Map<string, DirectoryRules>();
  readonly #texts = new Map<string, string>();

  constructor(host: HostFolder, repository: RepositoryFacts) {
    this.#host = host;
    this.#repository = repository;
  }

  /** Changes when any of the files that have been read does. */
  get digest(): string {
    const all = [[...this.#texts].sort(), [...this.problems.keys()].sort()];
    return sha256(JSON.stringify(all));
  }

  /** Has the files read again. */
  forget(): void {
    this.#directories.clear();
  }

  /** Whether rules that hold for a path could not be read. */
  isUnreadable(path: string): boolean {
    return this.#rulesAt(parentOf(path)).unreadable;
  }

  /** It is known here because the directory is listed anyway. */
  isRepository(directory: string): boolean {
    return this.#rulesAt(directory).isRepository === true;
  }

  /** As in git, the deepest file that has a word on a path decides. `isLetIn` says that the user has let in a parent. */
  matches(kind: Kind, path: string, directory: boolean, isLetIn: boolean): boolean {
    const parent = parentOf(path);
    for (const layer of this.#rulesAt(parent).layers) {
      if (layer.kind !== kind) continue;
      const spelled = `${layer.prefix}${nameOf(path)}${directory ? '/' : ''}`;
      // Rules that keep out a folder which the user has let in have no more to say below it.
      if (isLetIn && layer.patterns.coversParent(spelled)) continue;
      // The connected folder itself may be named in one above it.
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
    // A repository that ignores the whole folder, as one for a home folder's settings does, has no say in it.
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

  /** `place` is the directory that the file's patterns count from. */
  #read(rules: DirectoryRules, kind: Kind, file: string, place: string, prefix: string): void {
    this.#attempt(rules, file, () => {
      const text = readText(toBytes(file));
      if (text === null) return;
      this.#texts.set(file, text);
      // Git's settings, and an ignore file above the folder, can also lead to an ordinary file in it.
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

  /** Notes every step of the way, since each link on it could be pointed elsewhere. */
  #noteLinks(path: string): void {
    const { root } = this.#host;
    try {
      for (let at = join(root, path), steps = 0; steps < 40 && lstatSync(at).isSymbolicLink(); steps++) {
        const target = resolve(dirname(at), readlinkSync(at));
        at = join(realpathSync(dirname(target)), target.slice(dirname(target).length));
        for (const each of [target, at]) this.linked.add(relative(root, each).replaceAll(sep, '/'));
      }
    } catch {
      // A link that cannot be followed has been noted as a problem.
    }
  }
}
