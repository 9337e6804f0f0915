import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { readTextOr } from '../../../base/files.ts';
import type { Checkout } from '../host/checkout.ts';
import { revList } from '../host/objects.ts';
import { type GitLocation, git, tryGit } from '../host/run.ts';
import type { ScratchObjects } from '../host/scratch.ts';
import { splitSubtree } from './subtree.ts';

/** A repository with more history than this, in bytes, gives the copy only its latest commits. */
export const MAX_HISTORY_BYTES = 512 * 1024 * 1024;
const MAX_COMMITS_SINCE_UPSTREAM = 200;

export interface HostRefs {
  /** Maps the full name of each ref to its commit. */
  ids: Record<string, string>;
  /** Maps each symbolic ref, such as origin/HEAD, to its target. */
  symbolic: Record<string, string>;
  /** The full name of the ref that the checked-out branch tracks, or ''. */
  upstream: string;
}

/** The part of a repository that a copy gets. All its ids are those that the sandbox sees. */
export interface MirroredHistory {
  checkout: Checkout;
  place: GitLocation;
  commit: string;
  refs: Record<string, string>;
  /** The commits of HEAD and of `refs`, and the earlier commits that were asked for. */
  tips: string[];
  /** The commits whose parents the copy lacks. */
  shallow: string[];
  /** Maps a commit id in the sandbox to the user's id for that commit. */
  originOf(commit: string): string;
}

/**
 * Reads the user's refs. Tags are left out for a folder below the top, since they are mostly releases of other folders.
 */
export async function readRefs({ top, prefix, branch }: Checkout): Promise<HostRefs> {
  const kinds = ['refs/heads', 'refs/remotes', ...(prefix ? [] : ['refs/tags'])];
  const format = '--format=%(objecttype)%(*objecttype) %(refname) %(objectname) %(symref) %(upstream)';
  const listing = await git(top, ['for-each-ref', format, ...kinds]);
  const refs: HostRefs = { ids: {}, symbolic: {}, upstream: '' };
  for (const [type = '', name = '', id = '', target, upstream = ''] of listing
    .split('\n')
    .map((line) => line.split(' '))) {
    // A tag on a tree or a blob is skipped, since its files have no paths by which they could be withheld.
    if (!type.endsWith('commit')) continue;
    if (target) refs.symbolic[name] = target;
    else refs.ids[name] = id;
    if (name === `refs/heads/${branch}`) refs.upstream = upstream;
  }
  return refs;
}

/** Returns the bytes of all objects of the repository that a directory lies in. */
export async function measureObjects(directory: string): Promise<number> {
  const sizes = await git(directory, ['count-objects', '-v']);
  return [...sizes.matchAll(/^size(?:-pack)?: (\d+)/gm)].reduce((sum, match) => sum + Number(match[1]) * 1024, 0);
}

async function measureHistory({ place, checkout }: ScratchObjects, tips: readonly string[]): Promise<number> {
  if (!checkout.prefix) return measureObjects(checkout.top);
  const [bytes] = await Array.fromAsync(revList(place, ['--objects', '--missing=allow-any', '--disk-usage'], tips));
  return Number(bytes);
}

/** A clone that lacks old trees cannot tell which commits changed a folder, so there only HEAD is split. */
function splitAvailableHistory(
  scratch: ScratchObjects,
  tips: readonly string[],
  signal?: AbortSignal,
): Promise<Map<string, string>> {
  return splitSubtree(scratch, tips, 'all', signal).catch((error: unknown) => {
    if (!scratch.checkout.isPartial || signal?.aborted) throw error;
    return splitSubtree(scratch, [scratch.checkout.commit], 'tips', signal);
  });
}

/**
 * Chooses where to cut a history that is too large: where HEAD and its upstream diverge, so that git can count their
 * commits.
 */
async function chooseShallowCommits(
  { place }: ScratchObjects,
  tips: readonly string[],
  head: string,
  upstream: string | undefined,
): Promise<string[]> {
  const common = upstream && (await tryGit(place, 'merge-base', head, upstream));
  const lines = common ? await Array.fromAsync(revList(place, ['--boundary'], [head, upstream, `^${common}`])) : [];
  if (lines.length > MAX_COMMITS_SINCE_UPSTREAM) return [...tips];
  const boundary = lines.flatMap((line) => (line.startsWith('-') ? line.slice(1) : []));
  return [...new Set([...boundary, ...tips.filter((id) => !lines.includes(id))])];
}

/** `earlier` lists commits of the user's that the sandbox was given before. */
export async function readHistory(
  scratch: ScratchObjects,
  { ids, upstream }: HostRefs,
  earlier: readonly string[] = [],
  signal?: AbortSignal,
): Promise<MirroredHistory> {
  const { checkout, place } = scratch;
  const all = [checkout.commit, ...Object.values(ids), ...earlier];
  const split = checkout.prefix ? await splitAvailableHistory(scratch, all, signal) : null;
  const idOf = (commit: string): string => (split ? (split.get(commit) ?? '') : commit);
  // Several of the user's commits can map to the same split commit. The first of them is the one that changed the
  // folder.
  const origins = new Map([...(split ?? [])].reverse().map(([origin, id]) => [id, origin]));
  const originOf = (commit: string): string => origins.get(commit) ?? commit;
  const isWhole = (await measureHistory(scratch, all.map(idOf))) <= MAX_HISTORY_BYTES;
  const names = isWhole ? Object.keys(ids) : [`refs/heads/${checkout.branch}`, upstream];
  const refs = Object.fromEntries(names.map((name) => [name, idOf(ids[name] ?? '')]).filter(([, id]) => id));
  const commit = idOf(checkout.commit);
  const tips = [...new Set([commit, ...Object.values<string>(refs), ...earlier.map(idOf)])].filter(Boolean);
  if (!isWhole) {
    const file = join(scratch.directory, 'shallow');
    const shallow = await chooseShallowCommits(scratch, tips, commit, refs[upstream]);
    await writeFile(file, shallow.map((id) => `${id}\n`).join(''));
    const cut = { ...place, env: { ...place.env, GIT_SHALLOW_FILE: file } };
    return { checkout, place: cut, commit, refs, tips, shallow, originOf };
  }
  // A split history needs no shallow list. It simply begins where the user's history is cut off.
  const shallow = split ? '' : await readTextOr(join(checkout.commonDirectory, 'shallow'), '');
  return { checkout, place, commit, refs, tips, shallow: shallow.split('\n').filter(Boolean), originOf };
}
