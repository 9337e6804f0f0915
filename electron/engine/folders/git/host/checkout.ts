import { existsSync } from 'node:fs';
import { readdir, realpath } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, relative, resolve, sep } from 'node:path';
import { composePath, joinPath } from '../../state/paths.ts';
import { findWorkTreeRoot } from './repository.ts';
import { gitFields, tryGit } from './run.ts';

/** A git work tree of the user's. A connected folder is that work tree, lies inside it, or holds it as a submodule. */
export interface Checkout {
  /** The path of a submodule in the folder, or '' for the folder's own repository. */
  path: string;
  /** The real path of the work tree. */
  top: string;
  /** The path from `top` down to the connected folder, such as `apps/web/`. It is usually ''. */
  prefix: string;
  gitDirectory: string;
  /** The git directory that all work trees of the repository share. */
  commonDirectory: string;
  format: 'sha1' | 'sha256';
  /** The repository is a partial clone, and lacks old files or trees. */
  isPartial: boolean;
  /** This is empty before the first commit. */
  commit: string;
  /** This is empty when HEAD is detached. */
  branch: string;
}

/** What the caller already knows about a folder's repository. */
export interface TrackingInfo {
  /** The paths of the submodules that are checked out and go into a copy, parents first. */
  readonly submodules: readonly string[];
  readonly hasTrackedFiles: boolean;
}

/** A branch that spelled the folder's own path as a Mac's disk does would have that folder twice. */
async function spellAsGitDoes(top: string, path: string): Promise<string> {
  const composed = composePath(path);
  if (composed === path || !existsSync(join(top, composed))) return path;
  const isComposing = (await tryGit(top, 'config', '--type=bool', 'core.precomposeunicode')) === 'true';
  if (!isComposing) return path;
  // A commit from another system can hold the decomposed form.
  const names = await gitFields(top, ['ls-files', '-z']).catch(() => []);
  return names.some((name) => name.startsWith(`${path}/`)) ? path : composed;
}

async function readCheckout(root: string, path: string): Promise<Checkout | null> {
  const place = join(root, path);
  const questions = ['rev-parse', '--show-toplevel', '--absolute-git-dir', '--git-common-dir', '--show-object-format'];
  const [answers, ref] = await Promise.all([
    // There is no HEAD to ask about before the first commit.
    tryGit(place, ...questions, '--verify', 'HEAD^{commit}').then((all) => all ?? tryGit(place, ...questions)),
    tryGit(place, 'symbolic-ref', '-q', 'HEAD'),
  ]);
  const [shown, gitDirectory = '', common = '', format, commit = ''] = answers?.split('\n') ?? [];
  const top = shown && (await realpath(shown).catch(() => null));
  if (!top || (format !== 'sha1' && format !== 'sha256')) return null;
  const onDisk = relative(top, place).replaceAll(sep, '/');
  if (onDisk.split('/')[0] === '..' || (path && onDisk)) return null;
  const below = await spellAsGitDoes(top, onDisk);
  const commonDirectory = resolve(place, common);
  const packs = await readdir(join(commonDirectory, 'objects', 'pack')).catch(() => []);
  return {
    path,
    top,
    prefix: below && `${below}/`,
    gitDirectory,
    commonDirectory,
    format,
    isPartial: packs.some((name) => name.endsWith('.promisor')),
    commit,
    branch: ref?.replace(/^refs\/heads\//, '') ?? '',
  };
}

/**
 * Whether the repository only happens to surround the folder: a dotfiles repository at home, or one that ignores the
 * folder.
 */
async function isUnrelatedRepository({ top, prefix }: Checkout, { hasTrackedFiles }: TrackingInfo): Promise<boolean> {
  if (!prefix || hasTrackedFiles) return false;
  return (
    top === (await realpath(homedir()).catch(() => '')) || (await tryGit(top, 'check-ignore', '--', prefix)) !== null
  );
}

/** Finds the folder's own work tree, followed by its submodules. Returns none when the folder is in no repository. */
export async function findCheckouts(root: string, tracking: TrackingInfo): Promise<Checkout[]> {
  // This check saves three runs of git for a folder that is in no repository.
  if (findWorkTreeRoot(root) === null) return [];
  const own = await readCheckout(root, '');
  if (!own || (await isUnrelatedRepository(own, tracking))) return [];
  const submodules = await Promise.all(tracking.submodules.map((path) => readCheckout(root, path)));
  return [own, ...submodules.filter((each) => each !== null)];
}

/** Converts a path in one of the sandbox's repositories to a path in the folder. */
export function toFolderPath({ path: submodule }: Pick<Checkout, 'path'>, path: string): string {
  return joinPath(submodule, path);
}

/** Converts a path in the folder to a path in one repository. Returns null for a path outside that repository. */
export function toCheckoutPath({ path: submodule }: Pick<Checkout, 'path'>, path: string): string | null {
  if (!submodule) return path;
  return path.startsWith(`${submodule}/`) ? path.slice(submodule.length + 1) : null;
}

/** Finds the innermost work tree that holds a path of the folder. */
export function findCheckoutFor(checkouts: readonly Checkout[], path: string): Checkout | undefined {
  return checkouts.findLast((checkout) => toCheckoutPath(checkout, path) !== null);
}
