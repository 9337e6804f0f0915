import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { LRUCache } from 'lru-cache';
import { getErrorMessage } from '../../../../protocol/failure.ts';
import { findProgram } from '../../../base/child-process.ts';
import { orNull } from '../../../base/errors.ts';
import { joinPath } from '../../state/paths.ts';
import { EncryptedFiles } from '../filters/encrypted.ts';
import { GitConfig } from './config.ts';
import { getUserGitFile, readConfigFiles } from './config-files.ts';
import { EXECUTABLE, GITLINK } from './objects.ts';
import { GIT_MISSING, git, gitFields, tryGit } from './run.ts';

const GIT_TIMEOUT_MS = 60_000;

/** What git knows about a folder that affects which of its files are withheld. */
export interface RepositoryFacts {
  /** The root of the work tree that the folder lies in, or null when there is no repository. */
  top: string | null;
  /** The files that git tracks, relative to the folder. The list is empty when git has failed. */
  tracked: string[];
  /** Those of `tracked` that git's index has as executable. */
  executables: string[];
  /** The submodules that are checked out, parents first. Their files are among `tracked`. */
  submodules: string[];
  encrypted: EncryptedFiles;
  /**
   * The user's global ignore file, or null when the settings that name it cannot be read. Without git, this lists every
   * file that it could be.
   */
  excludesFiles: string[] | null;
  ignorecase: boolean;
  /** Git stores names in their composed Unicode form, whichever form the disk has. */
  composesNames: boolean;
  /** Why git could not read the repository. */
  failure: string | null;
}

/**
 * Finds the directory that holds the config of the work tree at `top`. It runs no git, so it still works when git
 * fails.
 */
export function findCommonDirectory(top: string): string {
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

export function findWorkTreeRoot(directory: string): string | null {
  const entry = join(directory, '.git');
  // Git skips an empty .git directory. A .git that cannot be read may be anything, so it counts as a repository.
  const isEmpty = existsSync(`${entry}/.`) && !['HEAD', 'config', 'info'].some((name) => existsSync(join(entry, name)));
  if (existsSync(entry) && !isEmpty) return directory;
  return dirname(directory) === directory ? null : findWorkTreeRoot(dirname(directory));
}

/** Reads one git setting. `file` is tried first, for a repository whose config git refuses to find by itself. */
async function readSetting(root: string, file: string | null, type: string, name: string): Promise<string> {
  const read = (...source: string[]): Promise<string> =>
    git(
      root,
      ['config', ...source, '--includes', `--type=${type}`, '--default', type === 'bool' ? 'false' : '', name],
      {
        signal: AbortSignal.timeout(GIT_TIMEOUT_MS),
      },
    );
  return (file !== null && (await read('--file', file))) || read();
}

/** Only git knows where the system's settings lie, so a change to those is noticed when an entry expires. */
const globalExcludesFiles = new LRUCache<string, string>({ max: 100, ttl: 10_000 });

/**
 * Reads core.excludesFile for a folder outside any repository. That is needed around every command, so git's answer is
 * kept for as long as the user's settings read the same.
 */
async function readGlobalExcludesFile(root: string): Promise<string> {
  const settings = orNull(() => readConfigFiles(null));
  const key = JSON.stringify([root, settings]);
  const file = globalExcludesFiles.get(key) ?? (await readSetting(root, null, 'path', 'core.excludesFile'));
  if (settings) globalExcludesFiles.set(key, file, { noUpdateTTL: true });
  return file;
}

/**
 * Adds to `facts` what git knows about one work tree and, recursively, its submodules. Returns the work tree's config.
 */
async function readWorkTree(root: string, workTree: string, facts: RepositoryFacts): Promise<GitConfig> {
  const directory = join(root, workTree);
  const [fields, settings] = await Promise.all([
    gitFields(directory, ['ls-files', '-z', '--stage'], { signal: AbortSignal.timeout(GIT_TIMEOUT_MS) }),
    GitConfig.read(directory),
  ]);
  await facts.encrypted.read(workTree, settings);
  for (const field of fields) {
    const path = joinPath(workTree, field.slice(field.indexOf('\t') + 1));
    facts.tracked.push(path);
    if (field.startsWith(EXECUTABLE)) facts.executables.push(path);
    if (!field.startsWith(GITLINK) || facts.submodules.includes(path) || !existsSync(join(root, path, '.git')))
      continue;
    // A submodule that git cannot read is treated as plain files.
    if ((await tryGit(join(root, path), 'rev-parse', '--show-prefix')) !== '') continue;
    facts.submodules.push(path);
    await readWorkTree(root, path, facts);
  }
  return settings;
}

/** Finds out from git's files what has to be withheld. If they cannot be read, neither can the folder's ignore rules. */
async function readWithoutGit(root: string, facts: RepositoryFacts): Promise<RepositoryFacts> {
  const { top, encrypted } = facts;
  try {
    const common = top && findCommonDirectory(top);
    const settings = GitConfig.readWithoutGit(top ?? root, common);
    if (top && common) await encrypted.readWithoutGit(top, common, settings);
    const excludesFiles = settings.allFiles('core.excludesfile', 'ignore');
    return { ...facts, excludesFiles, ignorecase: settings.isOn('core.ignorecase') };
  } catch {
    return { ...facts, excludesFiles: null };
  }
}

export async function readRepository(root: string): Promise<RepositoryFacts> {
  const top = findWorkTreeRoot(root);
  const defaultExcludes = getUserGitFile('ignore');
  const files = { tracked: [], executables: [], submodules: [], encrypted: new EncryptedFiles(root) };
  const facts: RepositoryFacts = {
    top,
    ...files,
    excludesFiles: [defaultExcludes],
    ignorecase: false,
    composesNames: false,
    failure: null,
  };
  if (!findProgram('git')) return readWithoutGit(root, { ...facts, failure: top && GIT_MISSING });
  try {
    const settings = top === null ? null : await readWorkTree(root, '', facts);
    facts.composesNames = settings?.isOn('core.precomposeunicode') ?? false;
    // If core.excludesFile is set, git is asked for it below, since only git knows all the ways to spell that path.
    if (settings && settings.get('core.excludesfile') === undefined)
      return { ...facts, ignorecase: settings.isOn('core.ignorecase') };
  } catch (error) {
    facts.failure = /fatal: (.*)/.exec(getErrorMessage(error))?.[1] ?? getErrorMessage(error);
    // Encrypted files have to be found all the same. Git may still be able to name the ignore file, below.
    const { excludesFiles } = await readWithoutGit(root, facts);
    if (excludesFiles === null) return { ...facts, excludesFiles };
  }
  try {
    const file = top && facts.failure ? join(findCommonDirectory(top), 'config') : null;
    const [excludesFile, ignorecase] = await Promise.all([
      top ? readSetting(root, file, 'path', 'core.excludesFile') : readGlobalExcludesFile(root),
      top && readSetting(root, file, 'bool', 'core.ignorecase'),
    ]);
    return {
      ...facts,
      excludesFiles: [resolve(top ?? root, excludesFile || defaultExcludes)],
      ignorecase: ignorecase === 'true',
    };
  } catch (error) {
    return top ? { ...facts, excludesFiles: null, failure: facts.failure ?? getErrorMessage(error) } : facts;
  }
}
