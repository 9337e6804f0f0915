import type { Copy } from '../copy.ts';
import { composePath, foldName, joinPath } from '../state/paths.ts';

// A Mac's disk finds a file by either Unicode form of its name. Apps write decomposed names and git stores composed
// ones, but in the sandbox those are two names. So the ledger, and with it the copy, spells a file as git does. A name
// that the ledger has is never respelled, because that would look like a deletion and an addition.

/**
 * Returns the entries of a real directory under the names that the ledger uses. It returns `names` itself if none
 * differs. `isComposedByGit` decides for a path that the ledger has in neither form.
 */
export async function toLedgerNames(
  { host, ledger }: Copy,
  directory: string,
  names: string[],
  isComposedByGit: (path: string) => boolean = () => false,
): Promise<string[]> {
  const decomposed = names.filter((name) => composePath(name) !== name);
  if (decomposed.length === 0) return names;
  const alike = Map.groupBy(names, foldName);
  const respelled = new Set<string>();
  // Beside a similar name, the composed form could lead to that other file.
  for (const name of decomposed.filter((each) => alike.get(foldName(each))?.length === 1)) {
    const [real, composed] = [joinPath(directory, name), joinPath(directory, composePath(name))];
    const isKnown = ledger.get(composed).host !== null;
    const { host: onDisk, copy: inCopy } = ledger.get(real);
    const isWanted = isKnown || (onDisk === null && inCopy === null && isComposedByGit(real));
    // Other disks tell the two forms apart, even under a repository that was made on a Mac.
    if (isWanted && (await host.stat(composed).catch(() => isKnown))) respelled.add(name);
  }
  return respelled.size === 0 ? names : names.map((name) => (respelled.has(name) ? composePath(name) : name));
}

/** Lists a real directory under the names that the ledger uses. */
export async function listAsInLedger(copy: Copy, directory: string): Promise<string[]> {
  return toLedgerNames(copy, directory, await copy.host.list(directory));
}

/** Converts a path that the system has reported to the ledger's spelling. */
export function toLedgerPath({ ledger }: Copy, path: string): string {
  if (composePath(path) === path) return path;
  return path.split('/').reduce((parent, name) => {
    const composed = joinPath(parent, composePath(name));
    return ledger.get(joinPath(parent, name)).host === null ? composed : joinPath(parent, name);
  }, '');
}
