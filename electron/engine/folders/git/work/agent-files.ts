import { existsSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { dirname, join, relative, sep } from 'node:path';
import { Failure } from '../../../../protocol/failure.ts';
import { getOrCreate } from '../../../base/collections.ts';
import { listCopyRoots } from '../../../store/tables/copies.ts';
import type { Copy } from '../../copy.ts';
import { ancestorsOf, composePath, foldName } from '../../state/paths.ts';
import type { Version } from '../../state/version.ts';
import type { Checkout } from '../host/checkout.ts';
import { GitConfig } from '../host/config.ts';
import { lastChangeTime } from '../host/objects.ts';
import { tryGit } from '../host/run.ts';
import { readStatus } from '../host/status.ts';
import { listWrittenPaths } from './earlier-work.ts';

/** A file that a task has written to a real folder. */
export interface AgentWrite {
  /** The file's real path. `path` is its path in that task's folder. */
  file: string;
  path: string;
  /** The version that the user had there before. */
  before: Version;
  at: number;
}

function containsPath(outer: string, inner: string): boolean {
  return foldName(inner + sep).startsWith(foldName(outer + sep));
}

function findWorkTree(file: string): string | null {
  const folder = dirname(file);
  if (existsSync(join(folder, '.git'))) return folder;
  return folder === file ? null : findWorkTree(folder);
}

/**
 * Knows which files in a repository an agent wrote. An applied change is in the real folder, where git would obey it,
 * for example as a hook or a filter. It is not trusted until the user commits it, whichever task wrote it.
 */
export class AgentWrittenFiles {
  /** The oldest write comes first. */
  readonly #written: AgentWrite[];
  /** The result of `git status` for each work tree. */
  readonly #uncommitted = new Map<string, Promise<Map<string, string>>>();

  constructor({ folder, stores: { db } }: Copy, { top }: Checkout) {
    const outermost = containsPath(top, folder.path) ? top : folder.path;
    this.#written = listCopyRoots(db)
      .filter(({ root }) => containsPath(outermost, root) || containsPath(root, outermost))
      .flatMap(({ id, root }) => listWrittenPaths(db, id).map((row) => ({ ...row, file: join(root, row.path) })))
      .filter(({ file }) => containsPath(outermost, file))
      .sort((a, b) => a.at - b.at);
  }

  /** Finds the first uncommitted file that an agent wrote at or below a real path, or anywhere if no path is given. */
  async findUncommitted(place?: string): Promise<AgentWrite | null> {
    if (this.#written.length === 0) return null;
    const places = place === undefined ? null : [place, await realpath(place).catch(() => place)];
    for (const written of this.#written)
      if ((!places || places.some((each) => containsPath(each, written.file))) && (await this.#isUncommitted(written)))
        return written;
    return null;
  }

  /**
   * Throws if an agent has written one of these files, each of which is a program that git may run, or can name such a
   * program.
   */
  async checkNotWrittenByAgent(places: readonly string[]): Promise<void> {
    for (const place of new Set(places)) {
      const written = await this.findUncommitted(place);
      if (!written) continue;
      throw new Failure(
        'git_failed',
        `A task has changed "${written.path}", which decides what git runs on this computer. Look at that change, then commit it or undo it.`,
      );
    }
  }

  async #isUncommitted({ file, at }: AgentWrite): Promise<boolean> {
    const top = findWorkTree(file);
    if (top === null) return true;

    const status = await getOrCreate(this.#uncommitted, top, () =>
      GitConfig.read(top).then((settings) =>
        readStatus({ top, prefix: '' }, settings, ['--ignored=matching', '-unormal']),
      ),
    );
    const written = relative(top, file).replaceAll(sep, '/');
    // On a Mac, git lists a decomposed name in its composed form.
    const path = [written, composePath(written)].find((form) =>
      [form, ...ancestorsOf(form).map((folder) => `${folder}/`)].some((each) => status.has(each)),
    );
    if (path === undefined) return false;
    // The user may have committed the agent's version, and edited the file since.
    return at >= (await lastChangeTime(top, (await tryGit(top, 'rev-parse', '-q', '--verify', 'HEAD')) ?? '', path));
  }
}
