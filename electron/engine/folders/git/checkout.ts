import { readdir, realpath } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, relative, resolve, sep } from 'node:path';
import { joinPath } from '../names.ts';
import { askGit } from './host.ts';

/** A work tree of the user's that a connected folder is, lies in or holds as a submodule. */
export interface Checkout {
  /** Where it is in the folder: '' but for a submodule. */
  path: string;
  /** The real path of the work tree. */
  top: string;
  /** The way from there down to the connected folder, such as `apps/web/`. Usually ''. */
  prefix: string;
  gitDirectory: string;
  /** It is the same for all the work trees of a repository. */
  commonDirectory: string;
  format: 'sha1' | 'sha256';
  /** It was cloned with a filter, and lacks old files or trees. */
  isPartial: boolean;
  /** Empty before the first commit. */
  commit: string;
  /** Empty when HEAD is detached. */
  branch: string;
}

/** What is known of a folder's repository before git is asked for more. */
export interface Tracking {
  /** The paths of its submodules that are checked out and go into a copy, parents first. */
  readonly submodules: readonly string[];
  readonly hasTrackedFiles: boolean;
}

async function readCheckout(root: string, path: string): Promise<Checkout | null> {
  const place = join(root, path);
  const questions = ['rev-parse', '--show-toplevel', '--absolute-git-dir', '--git-common-dir', '--show-object-format'];
  const [answers, ref] = await Promise.all([
    // There is no HEAD to ask about before the first commit.
    askGit(place, ...questions, '--verify', 'HEAD^{commit}').then((all) => all ?? askGit(place, ...questions)),
    askGit(place, 'symbolic-ref', '-q', 'HEAD'),
  ]);
  const [shown, gitDirectory = '', common = '', format, commit = ''] = answers?.split('\n') ?? [];
  const top = shown && (await realpath(shown).catch(() => null));
  if (!top || (format !== 'sha1' && format !== 'sha256')) return null;
  const below = relative(top, place).replaceAll(sep, '/');
  if (below.split('/')[0] === '..' || (path && below)) return null;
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

/** A repository of a home folder's settings lies around everything, and so does one that ignores the folder. */
async function hasNoSay({ top, prefix }: Checkout, { hasTrackedFiles }: Tracking): Promise<boolean> {
  if (!prefix || hasTrackedFiles) return false;
  return (
    top === (await realpath(homedir()).catch(() => '')) || (await askGit(top, 'check-ignore', '--', prefix)) !== null
  );
}

/** The folder's own first, and then its submodules. None when it is in no repository. */
export async function findCheckouts(root: string, tracking: Tracking): Promise<Checkout[]> {
  const own = await readCheckout(root, '');
  if (!own || (await hasNoSay(own, tracking))) return [];
  const submodules = await Promise.all(tracking.submodules.map((path) => readCheckout(root, path)));
  return [own, ...submodules.filter((each) => each !== null)];
}

/** The folder's name for a path of the sandbox's repository. */
export function inFolder({ path: submodule }: Pick<Checkout, 'path'>, path: string): string {
  return joinPath(submodule, path);
}

/** The sandbox's repository's name for a path of the folder. Null for one that lies outside it. */
export function inCheckout({ path: submodule }: Pick<Checkout, 'path'>, path: string): string | null {
  if (!submodule) return path;
  return path.startsWith(`${submodule}/`) ? path.slice(submodule.length + 1) : null;
}

/** The innermost of these that a path of the folder lies in. */
export function checkoutOf(checkouts: readonly Checkout[], path: string): Checkout | undefined {
  return checkouts.findLast((checkout) => inCheckout(checkout, path) !== null);
}
