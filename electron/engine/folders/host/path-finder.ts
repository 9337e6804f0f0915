import { getOrCreate } from '../../base/collections.ts';
import type { Database } from '../../store/database.ts';
import { foldName, joinPath, nameOf } from '../state/paths.ts';
import { HostFolder } from './folder.ts';
import { listOverrides } from './withholding/overrides.ts';
import { WithholdingRules } from './withholding/rules.ts';

/** The walk is breadth-first, so a larger folder loses its deepest paths. */
const MAX_PATHS = 100_000;
const MAX_MATCHES = 30;
const CACHE_MS = 20_000;

async function listVisiblePaths(db: Database, root: string): Promise<string[]> {
  const host = new HostFolder(root);
  const rules = await WithholdingRules.load(host, listOverrides(db, root));
  const paths: string[] = [];
  const queue = [''];
  for (const parent of queue) {
    for (const entry of await host.io.readdir(host.toAbsolute(parent), { withFileTypes: true }).catch(() => [])) {
      const path = joinPath(parent, entry.name);
      if (rules.getReason(path, entry.isDirectory())) continue;
      if (entry.isDirectory()) queue.push(path);
      if (paths.push(entry.isDirectory() ? `${path}/` : path) >= MAX_PATHS) return paths;
    }
  }
  return paths;
}

/**
 * Lists the paths of a folder that are not withheld, for name completion. A listing is cached while the user may be
 * typing.
 */
export class PathFinder {
  readonly #db: Database;
  readonly #listings = new Map<string, Promise<string[]>>();

  constructor(db: Database) {
    this.#db = db;
  }

  listPaths(root: string): Promise<string[]> {
    const forget = (): void => void setTimeout(() => this.#listings.delete(root), CACHE_MS).unref();
    return getOrCreate(this.#listings, root, () => listVisiblePaths(this.#db, root).finally(forget));
  }
}

/** Ranks names that begin with the text first, then names that contain it, then paths that contain it. */
export function findBestMatches(paths: Iterable<string>, text: string): string[] {
  const wanted = foldName(text);
  const ranks: [string[], string[], string[]] = [[], [], []];
  for (const path of paths) {
    const folded = foldName(path);
    if (!folded.includes(wanted)) continue;
    const at = nameOf(folded.replace(/\/$/, '')).indexOf(wanted);
    ranks[at === 0 ? 0 : at > 0 ? 1 : 2].push(path);
    if (ranks[0].length >= MAX_MATCHES) break;
  }
  return ranks.flat().slice(0, MAX_MATCHES);
}
