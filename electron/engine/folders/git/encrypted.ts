import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { joinPath, toBytes } from '../names.ts';
import { gitFields } from './host.ts';
import { readBlob } from './objects.ts';
import { type Filter, filtersOf, isForLargeFiles, Settings } from './settings.ts';

const ENCRYPTS = /crypt|secret|vault|redact|\b(sops|r?age|gpg2?|openssl|strongbox|blackbox)\b/i;
const SAMPLES = 5;
const LARGEST_SAMPLE = 1024 * 1024;

function wordsOf(bytes: Buffer): Set<string> {
  return new Set(bytes.toString('latin1').toLowerCase().match(/\w+/g));
}

/** Whether what git stores of a file shows less than half of it. Null when that cannot be told. */
async function isStoredUnreadable(directory: string, path: string): Promise<boolean | null> {
  const file = toBytes(join(directory, path));
  const size = (await stat(file).catch(() => null))?.size;
  const stored = size && size <= LARGEST_SAMPLE && (await readBlob(directory, `:./${path}`));
  if (!stored) return null;
  const words = wordsOf(await readFile(file));
  return words.intersection(wordsOf(stored)).size < words.size / 2;
}

/** A filter that is not known by its name is judged by what it has done to a few files. In doubt, it encrypts. */
async function encrypts({ name, commands }: Filter, directory: string, paths: readonly string[]): Promise<boolean> {
  if (ENCRYPTS.test([name, ...commands.values()].join(' '))) return true;
  // One that only strips, as of a notebook's output, cannot bring back what it took.
  if (!commands.has('process') && (commands.get('smudge') ?? 'cat').trim() === 'cat') return false;
  const verdicts = await Promise.all(paths.slice(0, SAMPLES).map((path) => isStoredUnreadable(directory, path)));
  return !verdicts.includes(false) || verdicts.includes(true);
}

/** The files of a folder that are plain in the work tree, and that a filter of the user's encrypts in the repository. */
export class EncryptedFiles {
  readonly #root: string;
  /** By the path of each work tree in the folder that has such filters: their names. Parents come first. */
  readonly #filters = new Map<string, Set<string>>();
  /** The answer for each file that git has been asked about. */
  readonly #known = new Map<string, boolean>();

  constructor(root: string) {
    this.#root = root;
  }

  /** `workTree` is '' or the path of a submodule. */
  async read(workTree: string): Promise<void> {
    const directory = join(this.#root, workTree);
    const candidates = (await Settings.read(directory)).filters.filter((filter) => !isForLargeFiles(filter));
    if (candidates.length === 0) return;
    const paths = await gitFields(directory, ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
    const filters = await filtersOf(directory, paths);
    const names = new Set<string>();
    for (const filter of candidates) {
      const own = paths.filter((path) => filters.get(path) === filter.name);
      if (await encrypts(filter, directory, own)) names.add(filter.name);
    }
    if (names.size === 0) return;
    this.#filters.set(workTree, names);
    for (const path of paths) this.#known.set(joinPath(workTree, path).normalize(), names.has(filters.get(path) ?? ''));
  }

  has(path: string): boolean {
    return this.#known.size > 0 && this.#known.get(path.normalize()) === true;
  }

  get all(): string[] {
    return [...this.#known].flatMap(([path, isEncrypted]) => (isEncrypted ? path : []));
  }

  /** Asks git about a file that it had not listed, such as a new one. True when that turns out to be encrypted. */
  async learn(path: string): Promise<boolean> {
    if (this.#filters.size === 0 || this.#known.has(path.normalize())) return false;
    const [workTree, names] = [...this.#filters].findLast(([each]) => !each || path.startsWith(`${each}/`)) ?? [];
    if (workTree === undefined) return false;
    const inside = workTree ? path.slice(workTree.length + 1) : path;
    const isEncrypted = await filtersOf(join(this.#root, workTree), [inside]).then(
      (filters) => names?.has(filters.get(inside) ?? '') === true,
      () => true,
    );
    this.#known.set(path.normalize(), isEncrypted);
    return isEncrypted;
  }
}
