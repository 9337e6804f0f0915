import { hash } from 'node:crypto';
import { getOrCreate } from '../../base/collections.ts';
import type { Database } from '../../store/database.ts';
import type { SecretFinding } from './finding.ts';

/** Raise this when the rules change, here or through an update of secretlint. All contents are then searched again. */
export const SECRET_RULES_VERSION = 1;
const SETTING = 'secret_rules';
/** Beyond this many rows, which take about 35 MB, the rows for contents without a secret are deleted. */
const MAX_ROWS = 1_000_000;
const BATCH_SIZE = 50_000;

const caches = new WeakMap<Database, SecretCache>();

/**
 * Shortens an id to 96 bits, which is enough to tell contents apart. An id that is already a hash is only truncated.
 */
function toCacheKey(id: string): string {
  return (/^[\da-f]{40,}$/.test(id) ? id : hash('sha256', id)).slice(0, 24);
}

/**
 * Caches the result of each search for secrets, so that the same contents are searched once. An id is anything that
 * identifies exactly those contents: their SHA-256, a git object id, or a file's inode and times.
 */
export class SecretCache {
  readonly #db: Database;
  readonly #found = new Map<string, SecretFinding>();
  readonly #unsaved = new Set<string>();
  /** The stored results were produced by the current `SECRET_RULES_VERSION`. */
  #isCurrent: boolean;

  private constructor(db: Database) {
    this.#db = db;
    this.#isCurrent = db.getSetting(SETTING) === String(SECRET_RULES_VERSION);
    if (!this.#isCurrent) return;
    const sql = 'SELECT id, kind, line FROM searched_contents WHERE kind NOTNULL';
    for (const { id, kind, line } of db.all<SecretFinding & { id: string }>(sql)) this.#found.set(id, { kind, line });
  }

  static forDatabase(db: Database): SecretCache {
    return getOrCreate(caches, db, () => new SecretCache(db));
  }

  /** Returns the secret that these contents are known to hold, without querying the database. */
  getFinding(id: string): SecretFinding | null {
    return this.#found.size > 0 ? (this.#found.get(toCacheKey(id)) ?? null) : null;
  }

  /** Returns null for contents without a secret, and undefined for contents that have not been searched. */
  lookUp(id: string): SecretFinding | null | undefined {
    const key = toCacheKey(id);
    const isKnown =
      this.#unsaved.has(key) || (this.#isCurrent && this.#db.get('SELECT 1 FROM searched_contents WHERE id = ?', key));
    return this.#found.get(key) ?? (isKnown ? null : undefined);
  }

  /** Returns the cached result, or runs `search` and caches its result. */
  async getOrSearch(id: string, search: () => Promise<SecretFinding | null>): Promise<SecretFinding | null> {
    const known = this.lookUp(id);
    if (known !== undefined) return known;
    const finding = await search();
    this.set(id, finding);
    return finding;
  }

  set(id: string, finding: SecretFinding | null): void {
    const key = toCacheKey(id);
    if (finding) this.#found.set(key, finding);
    if (this.#unsaved.add(key).size >= BATCH_SIZE) this.save();
  }

  save(): void {
    if (this.#unsaved.size === 0) return;
    const db = this.#db;
    db.transaction(() => {
      if (!this.#isCurrent) {
        db.run('DELETE FROM searched_contents');
        db.saveSetting(SETTING, String(SECRET_RULES_VERSION));
      }
      // Counting the rows is slow, so it is done only for a large batch.
      const isFull = this.#unsaved.size > 1000 && db.get('SELECT 1 FROM searched_contents LIMIT 1 OFFSET ?', MAX_ROWS);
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
