import type { Database } from '../../store/database.ts';
import { fold, joinPath, nameOf } from '../names.ts';
import { HostFolder } from './folder.ts';
import { overridesOf } from './overrides.ts';
import { Withholding } from './withhold.ts';

/** The walk is breadth-first, so a larger folder loses its deepest paths. */
const MOST_PATHS = 100_000;
const MOST_FOUND = 30;
const REMEMBERED_MS = 20_000;

async function pathsIn(db: Database, root: string): Promise<string[]> {
  const host = new HostFolder(root);
  const rules = await Withholding.load(host, overridesOf(db, root));
  const paths: string[] = [];
  const queue = [''];
  for (const parent of queue) {
    for (const entry of await host.io.readdir(host.at(parent), { withFileTypes: true }).catch(() => [])) {
      const path = joinPath(parent, entry.name);
      if (rules.why(path, entry.isDirectory())) continue;
      if (entry.isDirectory()) queue.push(path);
      if (paths.push(entry.isDirectory() ? `${path}/` : path) >= MOST_PATHS) return paths;
    }
  }
  return paths;
}

/**
 * Lists the paths of a folder that are not withheld, for name completion. A listing is cached while the user may be
 * typing.
 */
export class Finder {
  readonly #db: Database;
  readonly #listings = new Map<string, Promise<string[]>>();

  constructor(db: Database) {
    this.#db = db;
  }

  paths(root: string): Promise<string[]> {
    let listing = this.#listings.get(root);
    if (!listing) {
      const forget = (): void => void setTimeout(() => this.#listings.delete(root), REMEMBERED_MS).unref();
      listing = pathsIn(this.#db, root).finally(forget);
      this.#listings.set(root, listing);
    }
    return listing;
  }
}

/** Ranks names that begin with the text first, then names that contain it, then paths that contain it. */
export function bestMatches(paths: Iterable<string>, text: string): string[] {
  const wanted = fold(text);
  const ranks: [string[], string[], string[]] = [[], [], []];
  for (const path of paths) {
    const folded = fold(path);
    if (!folded.includes(wanted)) continue;
    const at = nameOf(folded.replace(/\/$/, '')).indexOf(wanted);
    ranks[at === 0 ? 0 : at > 0 ? 1 : 2].push(path);
    if (ranks[0].length >= MOST_FOUND) break;
  }
  return ranks.flat().slice(0, MOST_FOUND);
}
