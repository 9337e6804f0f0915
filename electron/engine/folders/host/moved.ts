import type { Stats } from 'node:fs';
import type { Database } from '../../store/database.ts';
import type { HostFolder } from './folder.ts';
import type { Withholding } from './withhold.ts';

/** What stays the same when a file or a folder is renamed. Null on a disk that cannot tell it from a later one. */
export function lastingIdentity({ ino, birthtimeMs }: Stats): string | null {
  return ino > 0 && birthtimeMs > 0 ? `${ino}:${birthtimeMs}` : null;
}

/** Follows what the user has kept out by its path to wherever it is moved, also with the connected folder, or linked. */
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

  /** Call it for each path of a walk, before asking the rules. The new path becomes an override of its own. */
  see(path: string, stats: Stats): void {
    const identity = lastingIdentity(stats);
    if (identity === null || this.#rules.isLetIn(path)) return;
    const [db, { root }] = [this.#db, this.#host];
    const isKnown = this.#identities.has(identity);
    if (this.#rules.isExcluded(path, stats.isDirectory())) {
      // Most editors save a file as a new one.
      const sql = "UPDATE overrides SET identity = ? WHERE folder = ? AND path = ? AND choice = 'exclude'";
      if (!isKnown && db.run(sql, identity, root, path) > 0) this.#identities.add(identity);
    } else if (isKnown && !this.#rules.moved.has(path)) {
      this.#rules.moved.add(path);
      db.transaction(() => {
        // Otherwise the old choice would bring the new one back whenever that is dropped.
        if (stats.isDirectory() || stats.nlink === 1)
          db.run('UPDATE overrides SET identity = NULL WHERE identity = ?', identity);
        db.run("INSERT OR IGNORE INTO overrides VALUES (?, ?, 'exclude', 0, ?)", root, path, identity);
      });
    }
  }
}
