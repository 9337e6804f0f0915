import { hash } from 'node:crypto';
import type { Database } from '../../store/database.ts';
import type { Finding } from './finding.ts';

/** Raise this when the rules change, here or through an update of secretlint. All contents are then searched again. */
export const RULES_VERSION = 1;
const SETTING = 'secret_rules';
/** Beyond this many rows, which take about 35 MB, the rows for contents without a secret are deleted. */
const MOST_REMEMBERED = 1_000_000;
const BATCH = 50_000;

const scanners = new WeakMap<Database, Scanner>();

/**
 * Shortens an id to 96 bits, which is enough to tell contents apart. An id that is already a hash is only truncated.
 */
function keyOf(id: string): string {
  return (/^[\da-f]{40,}$/.test(id) ? id : hash('sha256', id)).slice(0, 24);
}

/**
 * Caches the result of each search for secrets, so that the same contents are searched once. An id is anything that
 * identifies exactly those contents: their SHA-256, a git object id, or a file's inode and times.
 */
export class Scanner {
  readonly #db: Database;
  readonly #found = new Map<string, Finding>();
  readonly #unsaved = new Set<string>();
  /** The stored results were produced by the current `SECRET_RULES_VERSION`. */
  #isCurrent: boolean;

  private constructor(db: Database) {
    this.#db = db;
    this.#isCurrent = db.setting(SETTING) === String(RULES_VERSION);
    if (!this.#isCurrent) return;
    const sql = 'SELECT id, kind, line FROM searched_contents WHERE kind NOTNULL';
    for (const { id, kind, line } of db.all<Finding & { id: string }>(sql)) this.#found.set(id, { kind, line });
  }

  static of(db: Database): Scanner {
    const scanner = scanners.get(db) ?? new Scanner(db);
    scanners.set(db, scanner);
    return scanner;
  }

  /** Returns the secret that these contents are known to hold, without querying the database. */
  secretIn(id: string): Finding | null {
    return this.#found.size > 0 ? (this.#found.get(keyOf(id)) ?? null) : null;
  }

  /** Returns null for contents without a secret, and undefined for contents that have not been searched. */
  recall(id: string): Finding | null | undefined {
    const key = keyOf(id);
    const isKnown =
      this.#unsaved.has(key) || (this.#isCurrent && this.#db.get('SELECT 1 FROM searched_contents WHERE id = ?', key));
    return this.#found.get(key) ?? (isKnown ? null : undefined);
  }

  /** Returns the cached result, or runs `search` and caches its result. */
  async once(id: string, search: () => Promise<Finding | null>): Promise<Finding | null> {
    const known = this.recall(id);
    if (known !== undefined) return known;
    const finding = await search();
    this.remember(id, finding);
    return finding;
  }

  remember(id: string, finding: Finding | null): void {
    const key = keyOf(id);
    if (finding) this.#found.set(key, finding);
    if (this.#unsaved.add(key).size >= BATCH) this.save();
  }

  save(): void {
    if (this.#unsaved.size === 0) return;
    const db = this.#db;
    db.transaction(() => {
      if (!this.#isCurrent) {
        db.run('DELETE FROM searched_contents');
        db.saveSetting(SETTING, String(RULES_VERSION));
      }
      // Counting the rows is slow, so it is done only for a large batch.
      const isFull =
        this.#unsaved.size > 1000 && db.get('SELECT 1 FROM searched_contents LIMIT 1 OFFSET ?', MOST_REMEMBERED);
      if (isFull) db.run('DELETE FROM searched_contents WHERE kind IS NULL');
      const keys = [...this.#unsaved].sort();
      db.run('INSERT OR IGNORE INTO searched_contents (id) SELECT value FROM json_each(?)', JSON.stringify(keys));
      for (const key of keys) {
        const finding = this.#found.get(key);
        if (finding)
          db.run('UPDATE searched_contents SET kind = ?, line = ? WHERE id = ?', finding.kind, finding.line, key);
      }
    });
    this.#unsaved.clear();
    this.#isCurrent = true;
  }
}
