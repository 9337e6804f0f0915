import { existsSync, readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { messageOf } from '../../../protocol/failure.ts';
import { findProgram } from '../../sandbox/lifeline.ts';
import { fromBytes } from '../names.ts';
import { git, gitBytes } from './host.ts';

const PATIENCE_MS = 60_000;

/** What git knows that bears on which files of a folder it ignores. */
export interface RepositoryFacts {
  /** The root of the work tree that the folder lies in. Null when there is no repository. */
  top: string | null;
  /** The files that git tracks, from the folder. None when git has failed. */
  tracked: string[];
  /** The user's own ignore file for all repositories. Null when git could not say which that is. */
  excludesFile: string | null;
  ignorecase: boolean;
  /** Why git could not read the repository. */
  failure: string | null;
}

/** The directory with the settings of the work tree at `top`. It is found without git, so that git's failure hides nothing. */
export function commonDirectoryOf(top: string): string {
  const entry = join(top, '.git');
  if (statSync(entry).isDirectory()) return entry;
  const own = resolve(
    top,
    readFileSync(entry, 'utf8')
      .replace(/^gitdir:/, '')
      .trim(),
  );
  const pointer = join(own, 'commondir');
  return existsSync(pointer) ? resolve(own, readFileSync(pointer, 'utf8').trim()) : own;
}

function findTop(directory: string): string | null {
  const entry = join(directory, '.git');
  // Git passes over an empty .git, and one that cannot be looked into may be anything.
  const isEmpty = existsSync(`${entry}/.`) && !['HEAD', 'config', 'info'].some((name) => existsSync(join(entry, name)));
  if (existsSync(entry) && !isEmpty) return directory;
  return dirname(directory) === directory ? null : findTop(dirname(directory));
}

/** A setting as git has it in a folder. `file` is read first, for a repository whose settings git refuses to look for. */
async function setting(root: string, file: string | null, type: string, name: string): Promise<string> {
  const read = (...source: string[]): Promise<string> =>
    git(
      root,
      ['config', ...source, '--includes', `--type=${type}`, '--default', type === 'bool' ? 'false' : '', name],
      {
        signal: AbortSignal.timeout(PATIENCE_MS),
      },
    );
  return (file !== null && (await read('--file', file))) || read();
}

export async function readRepository(root: string): Promise<RepositoryFacts> {
  const top = findTop(root);
  const usual = join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'git', 'ignore');
  const facts: RepositoryFacts = { top, tracked: [], excludesFile: usual, ignorecase: false, failure: null };
  if (!findProgram('git')) return { ...facts, failure: top && 'Git is not installed.' };
  try {
    const listing = top && (await gitBytes(root, ['ls-files', '-z'], { signal: AbortSignal.timeout(PATIENCE_MS) }));
    facts.tracked = listing ? fromBytes(listing).split('\0').slice(0, -1) : [];
  } catch (error) {
    facts.failure = /fatal: (.*)/.exec(messageOf(error))?.[1] ?? messageOf(error);
  }
  try {
    const file = top && facts.failure ? join(commonDirectoryOf(top), 'config') : null;
    const [excludesFile, ignorecase] = await Promise.all([
      setting(root, file, 'path', 'core.excludesFile'),
      top && setting(root, file, 'bool', 'core.ignorecase'),
    ]);
    return { ...facts, excludesFile: resolve(top ?? root, excludesFile || usual), ignorecase: ignorecase === 'true' };
  } catch (error) {
    return top ? { ...facts, excludesFile: null, failure: facts.failure ?? messageOf(error) } : facts;
  }
}
