import type { Stats } from 'node:fs';
import type { Database } from '../../store/database.ts';
import type { HostFolder } from './folder.ts';
import type { Withholding } from './withhold.ts';

/**
 * Returns an id that survives a rename, or null on a disk that cannot tell a file from a later one with the same inode.
 */
export function lastingIdentity({ ino, birthtimeMs }: Stats): string | null {
  return ino > 0 && birthtimeMs > 0 ? `${ino}:${birthtimeMs}` : null;
}

/**
 * Keeps a path that the user excluded withheld when it is renamed, hard-linked, or moved along with the connected
 * folder.
 */
export class MovedPaths {
  readonly #db: Database;
  readonly #host: HostFolder;
  readonly #rules: Withholding;
  readonly #identities: Set<string>;

  constructor(db: Database, host: HostFolder, rules: Withholding) {
    this.#db = db;
    this.#host = host;
    this.#rules = rules;
    const rows = db.all<{ identity: string }>('SELECT identity FROM overrides WHERE identity NOTNULL');
    this.#identities = new Set(rows.map(({ identity }) => identity));
  }

  /**
   * Call this for each path of a walk, before asking the withholding rules. A moved file's new path gets its own
   * override.
   */
  see(path: string, stats: Stats): void {
    const identity = lastingIdentity(stats);
    if (identity === null || this.#rules.isLetIn(path)) return;
    const [db, { root }] = [this.#db, this.#host];
    const isKnown = this.#identities.has(identity);
    if (this.#rules.isExcluded(path, stats.isDirectory())) {
      // Most editors save by creating a new file, which has a new identity.
      const sql = "UPDATE overrides SET identity = ? WHERE folder = ? AND path = ? AND choice = 'exclude'";
      if (!isKnown && db.run(sql, identity, root, path) > 0) this.#identities.add(identity);
    } else if (isKnown && !this.#rules.moved.has(path)) {
      this.#rules.moved.add(path);
      db.transaction(() => {
        // Otherwise the old override would recreate the new one whenever the user removes it.
        if (stats.isDirectory() || stats.nlink === 1)
          db.run('UPDATE overrides SET identity = NULL WHERE identity = ?', identity);
        db.run("INSERT OR IGNORE INTO overrides VALUES (?, ?, 'exclude', 0, ?)", root, path, identity);
      });
    }
  }
}
