import { lstatSync, readlinkSync } from 'node:fs';
import { hostNames, isInGit } from '../../gate/verdict/names.ts';
import type { Copy } from '../copy.ts';
import { fold, fromBytes, joinPath, parentOf } from '../names.ts';
import { linkTarget } from '../version.ts';

const MOST_HOPS = 4;

/**
 * Reads a link from the real folder, because a withheld link, such as a shared `node_modules`, is not in the ledger.
 */
function withheldTarget({ host }: Copy, path: string): string | null {
  try {
    const isLink = lstatSync(host.at(path), { throwIfNoEntry: false })?.isSymbolicLink();
    return isLink ? fromBytes(readlinkSync(host.at(path), 'buffer')) : null;
  } catch {
    return null;
  }
}

/**
 * Tells whether links point out of their folder. An instance caches the ledger's links, so use it for one moment only.
 */
export class Links {
  /** The link targets of each copy by folded path, since the host's disk may ignore case. */
  readonly #targets = new Map<Copy, Map<string, Set<string>>>();

  /**
   * Errs towards true. It follows the links of both the copy and the real folder, since an apply may take only some of
   * the changes, and it counts .git as outside.
   */
  leadsOut(copy: Copy, path: string, target: string, hops = 0): boolean {
    const parts = target.split('/').filter((part) => part !== '' && part !== '.');
    const climbs = parts.findIndex((part) => part !== '..');
    if (hops > MOST_HOPS || /^\/|[\\:]/.test(target) || isInGit(hostNames(target))) return true;
    if (climbs >= 0 && parts.includes('..', climbs)) return true;
    let at = parentOf(path);
    for (const [index, part] of parts.entries()) {
      if (part === '..' && at === '') return true;
      at = part === '..' ? parentOf(at) : joinPath(at, part);
      const ways = [...this.#targetsAt(copy, at)].map((next) => [next, ...parts.slice(index + 1)].join('/'));
      // A name has at most one link per side. More means names that differ only in case, which would take too long to
      // follow.
      if (ways.length > 2 || ways.some((way) => this.leadsOut(copy, at, way, hops + 1))) return true;
    }
    return false;
  }

  #targetsAt(copy: Copy, path: string): Set<string> {
    let targets = this.#targets.get(copy);
    if (!targets) {
      targets = new Map();
      for (const state of copy.ledger.links()) {
        const known = targets.get(fold(state.path)) ?? new Set();
        for (const target of [linkTarget(state.copy), linkTarget(state.host)]) if (target !== null) known.add(target);
        targets.set(fold(state.path), known);
      }
      this.#targets.set(copy, targets);
    }
    const withheld = copy.ledger.get(path).host === null ? withheldTarget(copy, path) : null;
    return new Set([...(targets.get(fold(path)) ?? []), ...(withheld === null ? [] : [withheld])]);
  }
}
