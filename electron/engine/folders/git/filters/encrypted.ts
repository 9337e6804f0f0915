import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { encodePath, joinPath } from '../../state/paths.ts';
import { type GitConfig, type GitFilter, isForLargeFiles, readFilterNames } from '../host/config.ts';
import { readBlob } from '../host/objects.ts';
import { gitFields } from '../host/run.ts';
import { AttributeFiles } from './attribute-files.ts';

const ENCRYPTION_WORDS = /crypt|secret|vault|redact|\b(sops|r?age|gpg2?|openssl|strongbox|blackbox)\b/i;
const SAMPLES = 5;
const MAX_SAMPLE_BYTES = 1024 * 1024;

function distinctWords(bytes: Buffer): Set<string> {
  return new Set(bytes.toString('latin1').toLowerCase().match(/\w+/g));
}

/** Whether the blob that git stores shows less than half of the file's words. Returns null when that cannot be told. */
async function isStoredUnreadable(directory: string, path: string): Promise<boolean | null> {
  const file = encodePath(join(directory, path));
  const size = (await stat(file).catch(() => null))?.size;
  const stored = size && size <= MAX_SAMPLE_BYTES && (await readBlob(directory, `:./${path}`));
  if (!stored) return null;
  const words = distinctWords(await readFile(file));
  return words.intersection(distinctWords(stored)).size < words.size / 2;
}

/** Guesses whether a filter encrypts, from its name or else from a few sample files. In doubt, the answer is yes. */
async function encrypts({ name, commands }: GitFilter, directory: string, paths: readonly string[]): Promise<boolean> {
  if (ENCRYPTION_WORDS.test([name, ...commands.values()].join(' '))) return true;
  // A filter without a smudge step only strips something, such as a notebook's output, and so is not encryption.
  if (!commands.has('process') && (commands.get('smudge') ?? 'cat').trim() === 'cat') return false;
  const samples = await Promise.all(paths.slice(0, SAMPLES).map((path) => isStoredUnreadable(directory, path)));
  return !samples.includes(false) || samples.includes(true);
}

/**
 * Looks up each path's filters both in the real folder's attributes and in the index. An applied change can switch off
 * only the former.
 */
async function readAllFilters(directory: string, paths: readonly string[]): Promise<(path: string) => string[]> {
  const both = await Promise.all([readFilterNames(directory, paths), readFilterNames(directory, paths, '--cached')]);
  return (path) => both.flatMap((filters) => filters.get(path) ?? []);
}

/** Finds the files that are plain text in the work tree, but that a filter of the user's encrypts in the repository. */
export class EncryptedFiles {
  /** The encrypted files that existed when the folder was read. */
  readonly found: string[] = [];
  readonly #root: string;
  /** The names of the encrypting filters, by the path of each work tree in the folder. Parents come first. */
  readonly #filters = new Map<string, Set<string>>();
  /** The answer for each path that git has been asked about. */
  readonly #known = new Map<string, boolean>();
  #hasAny = false;
  /** This is set when git cannot be asked, and then gives every answer. */
  #attributeFiles: AttributeFiles | null = null;

  constructor(root: string) {
    this.#root = root;
  }

  /** `workTree` is '' or the path of a submodule. */
  async read(workTree: string, settings: GitConfig): Promise<void> {
    const directory = join(this.#root, workTree);
    const names = new Set<string>();
    this.#filters.set(workTree, names);
    const candidates = settings.filters.filter((filter) => !isForLargeFiles(filter));
    if (candidates.length === 0) return;
    const paths = await gitFields(directory, ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
    const filters = await readAllFilters(directory, paths);
    for (const filter of candidates) {
      const own = paths.filter((path) => filters(path).includes(filter.name));
      if (await encrypts(filter, directory, own)) names.add(filter.name);
    }
    if (names.size === 0) return;
    this.#hasAny = true;
    for (const path of paths) {
      const isEncrypted = filters(path).some((name) => names.has(name));
      this.#known.set(joinPath(workTree, path).normalize(), isEncrypted);
      if (isEncrypted) this.found.push(joinPath(workTree, path));
    }
  }

  /** Use this in place of `read` when git is missing, or cannot read the repository at `top`. */
  async readWithoutGit(top: string, commonDirectory: string, settings: GitConfig): Promise<void> {
    const names: string[] = [];
    for (const filter of settings.filters)
      if (!isForLargeFiles(filter) && (await encrypts(filter, top, []))) names.push(filter.name);
    if (names.length === 0) return;
    const outer = [
      ...settings.allFiles('core.attributesfile', 'attributes'),
      join(commonDirectory, 'info', 'attributes'),
    ];
    this.#attributeFiles = new AttributeFiles(top, this.#root, outer, names);
    this.#hasAny = true;
  }

  /** Whether the folder has a filter that encrypts. */
  get isInUse(): boolean {
    return this.#hasAny;
  }

  has(path: string): boolean {
    if (this.#attributeFiles) return this.#attributeFiles.hasFilter(path);
    return this.#hasAny && this.#known.get(path.normalize()) === true;
  }

  /**
   * Asks git about paths that it had not listed, such as new files and files of old commits. Returns whether one is
   * encrypted.
   */
  async checkPaths(paths: readonly string[]): Promise<boolean> {
    if (!this.#hasAny || this.#attributeFiles) return false;
    const unknown = paths.filter((path) => !this.#known.has(path.normalize()));
    const workTrees = [...this.#filters.keys()];
    const groups = Map.groupBy(unknown, (path) => workTrees.findLast((each) => path.startsWith(`${each}/`)) ?? '');
    for (const [workTree, own] of groups) {
      const inside = own.map((path) => (workTree ? path.slice(workTree.length + 1) : path));
      const filters = await readAllFilters(join(this.#root, workTree), inside).catch(() => null);
      const encrypts = (name: string): boolean => this.#filters.get(workTree)?.has(name) === true;
      for (const path of inside)
        this.#known.set(joinPath(workTree, path).normalize(), filters?.(path).some(encrypts) ?? true);
    }
    return unknown.some((path) => this.has(path));
  }
}
