import { constants, mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { readAll } from '../../../base/streams.ts';
import type { Copy } from '../../copy.ts';
import { ancestorsOf, encodePath, joinPath } from '../../state/paths.ts';
import { asFile } from '../../state/version.ts';
import { readObjects } from '../host/objects.ts';
import type { GitDirectory } from '../host/run.ts';
import { gitBytes, gitFields, joinWithNuls } from '../host/run.ts';
import type { ScratchObjects } from '../host/scratch.ts';
import type { AgentWrittenFiles } from '../work/agent-files.ts';

const ATTRIBUTE_NAMES = ['filter', 'text', 'crlf', 'eol', 'ident', 'working-tree-encoding'] as const;

/**
 * The attributes that decide how a file is stored. Each is `set`, `unset` or a value, and is absent when unspecified.
 */
export type Attributes = Partial<Record<(typeof ATTRIBUTE_NAMES)[number], string>>;

/**
 * Reads git attributes as the user wrote them. Git reads attributes from a work tree, and the real work tree may hold a
 * .gitattributes that an agent wrote. So git is given a temporary work tree, which holds only the attribute files of a
 * commit and the user's own edits of them.
 */
export class TrustedAttributes {
  readonly place: GitDirectory;
  readonly #copy: Copy;
  readonly #scratch: ScratchObjects;
  readonly #agentFiles: AgentWrittenFiles;
  readonly #commit: string;
  readonly #folders = new Set<string>();
  readonly #known = new Map<string, Attributes>();

  constructor(copy: Copy, scratch: ScratchObjects, agents: AgentWrittenFiles, commit: string) {
    this.#copy = copy;
    this.#scratch = scratch;
    this.#agentFiles = agents;
    this.#commit = commit;
    const cwd = join(scratch.directory, `attributes-${commit}`);
    const env = { GIT_DIR: scratch.checkout.gitDirectory, GIT_WORK_TREE: cwd, GIT_INDEX_FILE: `${cwd}.index` };
    this.place = { cwd, env: { ...scratch.place.env, ...env } };
  }

  /** Asks git about many paths at once. The paths are relative to the top of the real repository. */
  async load(paths: Iterable<string>): Promise<void> {
    const unknown = [...new Set(paths)].filter((path) => !this.#known.has(path));
    if (unknown.length === 0) return;
    await this.#writeFiles(unknown);
    const input = [joinWithNuls(unknown)];
    const fields = await gitFields(this.place, ['check-attr', '-z', '--stdin', ...ATTRIBUTE_NAMES], { input });
    for (const [index, path] of unknown.entries()) {
      const values = ATTRIBUTE_NAMES.map((name, at) => [name, fields[(index * ATTRIBUTE_NAMES.length + at) * 3 + 2]]);
      this.#known.set(path, Object.fromEntries(values.filter(([, value]) => value !== 'unspecified')));
    }
  }

  async get(path: string): Promise<Attributes> {
    await this.load([path]);
    return this.#known.get(path) as Attributes;
  }

  async #writeFiles(paths: readonly string[]): Promise<void> {
    const folders = [...new Set(['', ...paths.flatMap(ancestorsOf)]).difference(this.#folders)];
    await mkdir(this.place.cwd, { recursive: true });
    const committed = await this.#readCommitted(folders);
    for (const folder of folders) {
      this.#folders.add(folder);
      // A line that the user has deleted but not committed still applies, since the branch will have it.
      const texts = [committed.get(folder), await this.#readEdited(folder)].filter((text) => text != null);
      if (texts.length === 0) continue;
      await mkdir(encodePath(join(this.place.cwd, folder)), { recursive: true });
      await writeFile(
        encodePath(join(this.place.cwd, folder, '.gitattributes')),
        texts.flatMap((text) => [text, '\n']),
      );
    }
  }

  async #readCommitted(folders: readonly string[]): Promise<Map<string, Buffer>> {
    const { place } = this.#scratch;
    const texts = new Map<string, Buffer>();
    // A folder with a line break in its name cannot be asked for in this format, and is treated as having no
    // attributes.
    const asked = this.#commit ? folders.filter((folder) => !folder.includes('\n')) : [];
    const input = asked.map((folder) => encodePath(`${this.#commit}:${joinPath(folder, '.gitattributes')}\n`));
    const lines = String(await gitBytes(place, ['cat-file', '--batch-check=%(objecttype) %(objectname)'], { input }));
    const ids = lines.split('\n').map((line) => /^blob (\w+)$/.exec(line)?.[1]);
    for await (const { id, chunks } of readObjects(
      place,
      [...new Set(ids)].filter((id) => id !== undefined),
    )) {
      const text = await readAll(chunks);
      for (const [index, folder] of asked.entries()) if (ids[index] === id) texts.set(folder, text);
    }
    return texts;
  }

  /**
   * Reads a .gitattributes in the real folder as the user wrote it. It applies only to the commit that is checked out.
   */
  async #readEdited(folder: string): Promise<Buffer | null> {
    const { checkout } = this.#scratch;
    if (checkout.commit !== this.#commit) return null;
    const file = join(checkout.top, folder, '.gitattributes');
    const written = await this.#agentFiles.findUncommitted(file);
    // Git does not follow a symbolic link to a .gitattributes.
    if (!written)
      return readFile(encodePath(file), { flag: constants.O_RDONLY | constants.O_NOFOLLOW }).catch(() => null);
    const before = asFile(written.before);
    return before && this.#copy.loadVersion(written.path, before);
  }
}
