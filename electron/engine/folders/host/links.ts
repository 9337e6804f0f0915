import { lstatSync, readlinkSync } from 'node:fs';
import { hostNames, isInGit } from '../../gate/verdict/names.ts';
import type { Copy } from '../copy.ts';
import { fold, fromBytes, joinPath, parentOf } from '../names.ts';
import { linkTarget } from '../version.ts';

const MOST_HOPS = 4;

/** A withheld link, such as a shared `node_modules`, is not in the ledger. */
function withheldTarget({ host }: Copy, path: string): string | null {
  try {
    const isLink = lstatSync(host.at(path), { throwIfNoEntry: false })?.isSymbolicLink();
    return isLink ? fromBytes(readlinkSync(host.at(path), 'buffer')) : null;
  } catch {
    return null;
  }
}

/** Where the links of copies lead, as of one moment. */
export class Links {
  /** By folded path, since the host's disk may be blind to case. */
  readonly #targets = new Map<Copy, Map<string, Set<string>>>();

  /**
   * Errs towards yes: it follows the links of both sides, since an apply may take only some of the changes, and git's
   * own data counts as outside.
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
      // A name has one link for each side. Following any number of lookalikes would take too long.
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
