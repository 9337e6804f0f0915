import type { HeldPath } from '../../../protocol/changes.ts';
import type { Copy } from '../copy.ts';
import { versionForGuest } from '../state/reconcile.ts';

const MAX_KEPT_PATHS = 100;

/** Returns the paths that could not be sent, and of which the sandbox still has an older version or none. */
export function listUncopiedPaths({ facts, ledger }: Copy): HeldPath[] {
  return (facts.uncopied ?? []).filter(({ path }) => {
    const state = ledger.get(path);
    return state.guest !== versionForGuest(state);
  });
}

/** Call it after every send, so that the paths which have since arrived are dropped. */
export function recordUncopiedPaths(copy: Copy, failed: readonly HeldPath[]): void {
  if (failed.length === 0 && !copy.facts.uncopied) return;
  const byPath = new Map([...listUncopiedPaths(copy), ...failed].map((held) => [held.path, held]));
  copy.updateFacts({ uncopied: byPath.size > 0 ? [...byPath.values()].slice(0, MAX_KEPT_PATHS) : undefined });
}
