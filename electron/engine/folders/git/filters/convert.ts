import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Failure } from '../../../../protocol/failure.ts';
import { getOrCreate } from '../../../base/collections.ts';
import type { Copy } from '../../copy.ts';
import { encodePath } from '../../state/paths.ts';
import { asFile, linkTarget, type Version } from '../../state/version.ts';
import { toFolderPath } from '../host/checkout.ts';
import { type GitConfig, type GitFilter, isForLargeFiles } from '../host/config.ts';
import type { TreeEntries } from '../host/objects.ts';
import { EXECUTABLE, findExistingObjects, GITLINK, type GitEntry } from '../host/objects.ts';
import { gitBytes, gitFields } from '../host/run.ts';
import type { ScratchObjects } from '../host/scratch.ts';
import { PLACEHOLDER, placeholderFailure } from '../mirror/placeholder.ts';
import { AgentWrittenFiles } from '../work/agent-files.ts';
import { type Attributes, TrustedAttributes } from './attributes.ts';
import { FilterRunner } from './filter-runner.ts';

const MAX_BUFFERED_BYTES = 16 * 1024 * 1024;
const [FILE, LINK] = ['100644', '120000'];

/** Matches what could make git take text for binary: control characters, and a CR without an LF. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for
const MAYBE_BINARY = /[\0-\x08\x0b\x0e-\x1f\x7f]|\r(?!\n)/;

/** A version of a file is no longer anywhere on this computer. */
class MissingVersionError extends Failure {
  constructor(path: string) {
    super(
      'git_failed',
      `A version of "${path}" that the branch needs is no longer stored. Apply that change or discard it.`,
    );
  }
}

/**
 * Turns files into the blobs that the user's own git would store, with their filters, line endings and encodings. Paths
 * are those of the sandbox's repository.
 */
export class BlobConverter {
  readonly #copy: Copy;
  readonly #scratch: ScratchObjects;
  readonly #settings: GitConfig;
  readonly #attributes: TrustedAttributes;
  readonly #runner: FilterRunner;
  /** The files of the commit whose attributes apply. */
  readonly #entries: TreeEntries;
  readonly #ids = new Map<string, Promise<string>>();

  constructor(copy: Copy, scratch: ScratchObjects, settings: GitConfig, commit: string, entries: TreeEntries) {
    this.#copy = copy;
    this.#scratch = scratch;
    this.#settings = settings;
    const agents = new AgentWrittenFiles(copy, scratch.checkout);
    this.#attributes = new TrustedAttributes(copy, scratch, agents, commit);
    this.#runner = new FilterRunner(scratch, settings, this.#attributes, agents);
    this.#entries = entries;
  }

  /** Loads the attributes and blobs of these paths at once, which saves starting git for each of them later. */
  async prepare(paths: readonly string[]): Promise<void> {
    await this.#attributes.load(paths.map((path) => this.#toRepositoryPath(path)));
    // A partial clone may lack some of the blobs.
    await this.#scratch.preload(paths.flatMap((path) => this.#entries.get(path)?.id ?? [])).catch(() => {});
  }

  /** Stores a version from the ledger, or a file as the task committed it, and returns its tree entry. */
  async toEntry(path: string, source: Version | GitEntry): Promise<GitEntry | null> {
    if (source === null) return null;
    if (typeof source !== 'string') {
      if (source.mode === GITLINK) return source;
      const id = await getOrCreate(this.#ids, `${source.id} ${path}`, () => this.#storeCommitted(path, source));
      return { mode: source.mode === LINK ? LINK : this.#fileMode(source.mode === EXECUTABLE), id };
    }
    const [target, file] = [linkTarget(source), asFile(source)];
    if (target !== null) return { mode: LINK, id: this.#scratch.write('blob', encodePath(target)) };
    if (!file) return null;
    const id = await getOrCreate(this.#ids, `${file.hash} ${path}`, async () => {
      const name = toFolderPath(this.#scratch.checkout, path);
      if (file.size > MAX_BUFFERED_BYTES) return this.#clean(path, this.#copy.streamVersion(name, file));
      const bytes = await this.#copy.loadVersion(name, file);
      if (!bytes) throw new MissingVersionError(name);
      return this.#store(path, bytes);
    });
    return { mode: this.#fileMode((file.mode & 0o100) !== 0), id };
  }

  /** Merges both sides' edits of a file. Returns null when they touch the same lines. */
  async merge(path: string, ancestor: string, ours: string, theirs: string): Promise<string | null> {
    const filter = await this.#findFilter(path);
    // A filter's stored form, such as an encrypted file, cannot be merged, so it is smudged first. A large file is
    // never fetched for a merge.
    const isPlain = filter !== null && !isForLargeFiles(filter);
    const files: string[] = [];
    for (const id of [ours, ancestor, theirs]) {
      const bytes = isPlain ? await this.#smudge(path, id) : await this.#scratch.read(id);
      if (!bytes) return null;
      files.push(join(this.#scratch.directory, `merge-${files.length}`));
      await writeFile(files.at(-1) as string, bytes);
    }
    const merged = await gitBytes(this.#scratch.directory, ['merge-file', '-p', '-q', ...files]).catch(() => null);
    return merged && (isPlain ? this.#clean(path, [merged]) : this.#scratch.write('blob', merged));
  }

  /**
   * Whether two blobs stand for the same file. Their ids may differ, since some filters give a new result each time.
   */
  async isSameFile(path: string, a: string, b: string): Promise<boolean> {
    const filter = a === b ? null : await this.#findFilter(path);
    if (!filter || isForLargeFiles(filter)) return a === b;
    return (await this.#smudge(path, a)).equals(await this.#smudge(path, b));
  }

  #toRepositoryPath(path: string): string {
    return this.#scratch.checkout.prefix + path;
  }

  #fileMode(isExecutable: boolean): string {
    return isExecutable && this.#settings.isOn('core.filemode', true) ? EXECUTABLE : FILE;
  }

  async #findFilter(path: string): Promise<GitFilter | null> {
    const { filter: name } = await this.#attributes.get(this.#toRepositoryPath(path));
    if (name === undefined || name === 'set' || name === 'unset') return null;
    const filter = this.#settings.filters.find((each) => each.name === name);
    const { checkout } = this.#scratch;
    if (!filter) {
      throw new Failure(
        'git_failed',
        `"${toFolderPath(checkout, path)}" goes through the git filter "${name}", which is not set up on this computer, so it would ` +
          'be committed as it is. Set the filter up (for example with "git lfs install" or "git-crypt unlock"), then try again.',
      );
    }
    return filter;
  }

  /** Git in the sandbox has converted line endings and encodings already, but has run no filter. */
  async #storeCommitted(path: string, { mode, id }: GitEntry): Promise<string> {
    const name = toFolderPath(this.#scratch.checkout, path);
    const bytes = await this.#scratch.read(id);
    if (!bytes) throw new MissingVersionError(name);
    if (bytes.includes(PLACEHOLDER)) throw placeholderFailure(name);
    const attributes = await this.#attributes.get(this.#toRepositoryPath(path));
    if (mode === LINK || (attributes['working-tree-encoding'] && !(await this.#findFilter(path)))) return id;
    return this.#store(path, bytes);
  }

  async #store(path: string, bytes: Buffer): Promise<string> {
    const attributes = await this.#attributes.get(this.#toRepositoryPath(path));
    const filter = await this.#findFilter(path);
    const raw = this.#scratch.write('blob', bytes);
    if (filter) return (await this.#isFiltered(path, filter, raw, bytes)) ? raw : this.#clean(path, [bytes]);
    if (attributes.ident === 'set' || attributes['working-tree-encoding']) return this.#clean(path, [bytes]);
    if (!bytes.includes('\r\n') || (await this.#keepsLineEndings(path, attributes))) return raw;
    // On Windows every text file gets here, and starting git for each would be slow, so plain text is converted
    // directly.
    const text = bytes.toString('latin1');
    return MAYBE_BINARY.test(text)
      ? this.#clean(path, [bytes])
      : this.#scratch.write('blob', Buffer.from(text.replaceAll('\r\n', '\n'), 'latin1'));
  }

  /**
   * Whether git would keep CRLF in this file. When git only guesses that a file is text, it keeps CRLF that was
   * committed.
   */
  async #keepsLineEndings(path: string, { text, crlf, eol }: Attributes): Promise<boolean> {
    const kind = text ?? crlf ?? (eol ? 'set' : undefined);
    if (kind === 'unset' || (kind === undefined && !this.#settings.isOn('core.autocrlf'))) return true;
    const committed = kind === undefined || kind === 'auto' ? this.#entries.get(path) : undefined;
    return Boolean(committed && (await this.#scratch.read(committed.id))?.includes('\r\n'));
  }

  /**
   * Whether these bytes are already the filter's output, as when git in the sandbox has moved a file or checked it out.
   */
  async #isFiltered(path: string, filter: GitFilter, id: string, bytes: Buffer): Promise<boolean> {
    const { top } = this.#scratch.checkout;
    // A filter for large files recognises its own pointers.
    if (isForLargeFiles(filter) || (await findExistingObjects(top, [id])).size === 0) return false;
    const places = await gitFields(top, [
      'log',
      '--all',
      `--find-object=${id}`,
      '--format=',
      '--name-only',
      '-z',
      '--no-renames',
    ]);
    for (const place of new Set(places)) {
      if ((await this.#attributes.get(place)).filter !== filter.name) continue;
      // The blob may date from before the filter was set up. In that case, smudging does not change it.
      return !(await this.#smudge(path, id).catch(() => bytes)).equals(bytes);
    }
    return false;
  }

  async #convert(path: string, args: string[], input?: AsyncIterable<Buffer> | Buffer[]): Promise<Buffer> {
    const name = toFolderPath(this.#scratch.checkout, path);
    const command = [...args, `--path=${this.#toRepositoryPath(path)}`];
    return this.#runner.run(await this.#findFilter(path), name, command, input).catch((error: unknown) => {
      // Any other error is a failure to read the input.
      throw error instanceof Failure ? error : new MissingVersionError(name);
    });
  }

  async #clean(path: string, input: AsyncIterable<Buffer> | Buffer[]): Promise<string> {
    return String(await this.#convert(path, ['hash-object', '-w', '--stdin'], input)).trim();
  }

  #smudge(path: string, id: string): Promise<Buffer> {
    return this.#convert(path, ['cat-file', '--filters', id]);
  }
}
