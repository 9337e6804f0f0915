import { lstatSync, readlinkSync } from 'node:fs';
import { getOrCreate } from '../../base/collections.ts';
import { isInGitDirectory, toFoldedSegments } from '../../gate/verdict/path-folding.ts';
import type { Copy } from '../copy.ts';
import { decodePath, foldName, joinPath, parentOf } from '../state/paths.ts';
import { linkTarget } from '../state/version.ts';

const MAX_HOPS = 4;

/**
 * Reads a link from the real folder, because a withheld link, such as a shared `node_modules`, is not in the ledger.
 */
function readWithheldLink({ host }: Copy, path: string): string | null {
  try {
    const isLink = lstatSync(host.toAbsolute(path), { throwIfNoEntry: false })?.isSymbolicLink();
    return isLink ? decodePath(readlinkSync(host.toAbsolute(path), 'buffer')) : null;
  } catch {
    return null;
  }
}

/**
 * Tells whether links point out of their folder. An instance caches the ledger's links, so use it for one moment only.
 */
export class LinkChecker {
  /** The link targets of each copy by folded path, since the host's disk may ignore case. */
  readonly #targets = new Map<Copy, Map<string, Set<string>>>();

  /**
   * Errs towards true. It follows the links of both the copy and the real folder, since an apply may take only some of
   * the changes, and it counts .git as outside.
   */
  leadsOut(copy: Copy, path: string, target: string, hops = 0): boolean {
    const parts = target.split('/').filter((part) => part !== '' && part !== '.');
    const firstName = parts.findIndex((part) => part !== '..');
    if (hops > MAX_HOPS || /^\/|[\\:]/.test(target) || isInGitDirectory(toFoldedSegments(target))) return true;
    if (firstName >= 0 && parts.includes('..', firstName)) return true;
    let at = parentOf(path);
    for (const [index, part] of parts.entries()) {
      if (part === '..' && at === '') return true;
      at = part === '..' ? parentOf(at) : joinPath(at, part);
      const continuations = [...this.#getTargets(copy, at)].map((next) => [next, ...parts.slice(index + 1)].join('/'));
      // A name has at most one link per side. More means names that differ only in case, which would take too long to
      // follow.
      if (
        continuations.length > 2 ||
        continuations.some((continuation) => this.leadsOut(copy, at, continuation, hops + 1))
      )
        return true;
    }
    return false;
  }

  #getTargets(copy: Copy, path: string): Set<string> {
    const targets = getOrCreate(this.#targets, copy, () => indexLinkTargets(copy));
    const withheld = copy.ledger.get(path).host === null ? readWithheldLink(copy, path) : null;
    return new Set([...(targets.get(foldName(path)) ?? []), ...(withheld === null ? [] : [withheld])]);
  }
}

/** Maps the folded path of each link to its targets, in the copy and in the user's folder. */
function indexLinkTargets({ ledger }: Copy): Map<string, Set<string>> {
  const targets = new Map<string, Set<string>>();
  for (const state of ledger.symlinks()) {
    const known = getOrCreate(targets, foldName(state.path), () => new Set());
    for (const target of [linkTarget(state.copy), linkTarget(state.host)]) if (target !== null) known.add(target);
  }
  return targets;
}
