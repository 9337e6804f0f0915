import { readAll } from '../../../base/streams.ts';
import { encodePath } from '../../state/paths.ts';
import { readObjects, revList } from '../host/objects.ts';
import { git } from '../host/run.ts';
import type { ScratchObjects } from '../host/scratch.ts';

/** Copies a commit with another tree and other parents. Its signature would no longer be valid, and is dropped. */
function rewriteCommit(original: Buffer, tree: string, parents: readonly string[]): Buffer {
  const end = original.indexOf('\n\n');
  const header = original.toString('latin1', 0, end < 0 ? undefined : end).split('\n');
  const kept = header.filter((line) => /^(author|committer|encoding) /.test(line));
  const fields = [`tree ${tree}`, ...parents.map((id) => `parent ${id}`), ...kept];
  return Buffer.concat([
    Buffer.from(`${fields.join('\n')}\n\n`, 'latin1'),
    original.subarray(end < 0 ? original.length : end + 2),
  ]);
}

/**
 * Writes the history of a folder that lies below the top of its repository, as `git subtree split` does: only the
 * commits that changed it, with the folder as their root. They reveal nothing of other folders, not even their names.
 * The same commit always gives the same result. Returns the new id for each of the user's commits, except those from
 * before the folder existed.
 */
export async function splitSubtree(
  scratch: ScratchObjects,
  tips: readonly string[],
  depth: 'all' | 'tips',
  signal?: AbortSignal,
): Promise<Map<string, string>> {
  const { place, checkout } = scratch;
  const lines = await Array.fromAsync(
    revList(place, depth === 'all' ? ['--topo-order', '--reverse', '--parents'] : ['--no-walk'], tips, signal),
  );
  const commits = lines.map((line) => line.split(' ') as [string, ...string[]]);
  const input = [encodePath(commits.map(([id]) => `${id}:${checkout.prefix.slice(0, -1)}\n`).join(''))];
  const found = await git(place, ['cat-file', '--batch-check=%(objecttype) %(objectname)'], { input, signal });
  const emptyTree = scratch.write('tree', Buffer.alloc(0));
  const trees = found.split('\n').map((line) => (line.startsWith('tree ') ? line.slice(5) : emptyTree));

  /** For each commit, the latest one that changed the folder. */
  const latest = new Map<string, string>();
  const changing = new Map<string, { tree: string; parents: string[] }>();
  for (const [index, [id, ...ownParents]] of commits.entries()) {
    const tree = trees[index] ?? emptyTree;
    const parents = [...new Set(ownParents.flatMap((parent) => latest.get(parent) ?? []))];
    const same = parents.find((parent) => changing.get(parent)?.tree === tree);
    if (!same && parents.length === 0 && tree === emptyTree) continue;
    latest.set(id, same ?? id);
    if (!same) changing.set(id, { tree, parents });
  }

  const written = new Map<string, string>();
  for await (const { id, chunks } of readObjects(place, [...changing.keys()], signal)) {
    const { tree, parents } = changing.get(id) as { tree: string; parents: string[] };
    const original = await readAll(chunks);
    const newParents = parents.map((parent) => written.get(parent) as string);
    written.set(id, scratch.write('commit', rewriteCommit(original, tree, newParents)));
  }
  return new Map([...latest].map(([id, changed]) => [id, written.get(changed) as string]));
}
