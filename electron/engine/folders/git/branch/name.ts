import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { Failure } from '../../../../protocol/failure.ts';
import { readTextOr } from '../../../base/files.ts';
import { findFreeName } from '../../../base/names.ts';
import { foldName } from '../../state/paths.ts';
import type { Checkout } from '../host/checkout.ts';
import { git, tryGit } from '../host/run.ts';

const MAX_NAME_LENGTH = 200;
const MAX_SLUG_LENGTH = 48;

/** Turns a description of the work into a name such as `guesthouse/show-prices-with-two-decimals`. */
export function toBranchName(work: string): string {
  const words = work
    .normalize()
    .toLowerCase()
    .replace(/['’]/g, '')
    .match(/[\p{L}\p{N}\p{M}]+/gu) ?? ['work'];
  let slug = [...words[0]].slice(0, MAX_SLUG_LENGTH).join('');
  for (const word of words.slice(1)) {
    if (slug.length + word.length >= MAX_SLUG_LENGTH) break;
    slug += `-${word}`;
  }
  return `guesthouse/${slug}`;
}

/**
 * Says why a new branch cannot have this name next to these refs, or returns null. Case is ignored, because refs are
 * files and many disks are case-insensitive.
 */
function findNameClash(name: string, refs: readonly string[]): string | null {
  const wanted = foldName(name);
  for (const ref of refs) {
    const [, kind, other = ''] = /^refs\/(\w+)\/(.*)$/.exec(ref) ?? [];
    const folded = foldName(other);
    if (kind === 'heads' && folded === wanted) return `The branch ${other} exists already, and is never overwritten.`;
    if (kind === 'heads' && (folded.startsWith(`${wanted}/`) || wanted.startsWith(`${folded}/`)))
      return `Git cannot have a branch ${name} beside the branch ${other}, since one name is the start of the other.`;
    if (folded === wanted) return `${other} is the name of a ${kind === 'tags' ? 'tag' : "remote's branch"} already.`;
  }
  return null;
}

async function listRefNames({ top, branch }: Checkout): Promise<string[]> {
  const listing = await git(top, ['for-each-ref', '--format=%(refname)', 'refs/heads', 'refs/tags', 'refs/remotes']);
  // A checked-out branch without any commit is not listed by git.
  return [...listing.split('\n'), `refs/heads/${branch}`];
}

export async function checkBranchName({ top }: Checkout, name: string): Promise<void> {
  const isOdd = /^(-|refs\/|@$|(\w+_)?HEAD$)|\0/.test(name) || Buffer.byteLength(name) > MAX_NAME_LENGTH;
  if (!isOdd && (await tryGit(top, 'check-ref-format', `refs/heads/${name}`)) !== null) return;
  throw new Failure(
    'usage',
    `"${name}" is not a valid branch name. Use up to ${MAX_NAME_LENGTH} letters, digits, dashes and slashes, with no spaces.`,
  );
}

/** Throws unless a new branch can have this name in each of these repositories. */
export async function checkBranchNameFree(checkouts: readonly Checkout[], name: string): Promise<void> {
  for (const checkout of checkouts) {
    const obstacle = findNameClash(name, await listRefNames(checkout));
    const where = checkout.path && `In the submodule ${checkout.path}: `;
    if (obstacle) throw new Failure('git_failed', `${where}${obstacle} Choose another name.`);
  }
}

/** Returns the name, or a variant of it, that is free in all these repositories. */
export async function findFreeBranchName(checkouts: readonly Checkout[], name: string): Promise<string> {
  const refs = (await Promise.all(checkouts.map(listRefNames))).flat();
  // The names of remote branches are avoided too, since a push would go to that branch.
  const taken = [...refs, ...refs.map((ref) => ref.replace(/^refs\/remotes\/[^/]+\//, 'refs/heads/'))];
  const stem = taken.some((ref) => foldName(ref) === 'refs/heads/guesthouse') ? name.replace('/', '-') : name;
  return findFreeName(stem, (wanted) => findNameClash(wanted, taken));
}

/** Whether a work tree has the branch checked out, or is rebasing or bisecting it. */
export async function isBranchInUse({ top, commonDirectory }: Checkout, name: string): Promise<boolean> {
  const ref = `refs/heads/${name}`;
  if ((await git(top, ['worktree', 'list', '--porcelain'])).split('\n').includes(`branch ${ref}`)) return true;
  const linked = await readdir(join(commonDirectory, 'worktrees')).catch(() => []);
  const files = [commonDirectory, ...linked.map((each) => join(commonDirectory, 'worktrees', each))].flatMap(
    (directory) =>
      ['rebase-merge/head-name', 'rebase-apply/head-name', 'BISECT_START'].map((file) => join(directory, file)),
  );
  const texts = await Promise.all(files.map((file) => readTextOr(file, '')));
  return texts.some((text) => [ref, name].includes(text.trim()));
}
