import { createHash } from 'node:crypto';
import type { Database } from '../../store/database.ts';
import type { Finding } from './finding.ts';

/** Raise it when the rules change, here or by an update of secretlint. All contents are then searched again. */
export const RULES_VERSION = 1;
const SETTING = 'secret_rules';
/** Past this many rows, which take about 25 MB, the contents that had no secret are forgotten. */
const MOST_REMEMBERED = 1_000_000;
const BATCH = 5000;

const scanners = new WeakMap<Database, Scanner>();

function keyOf(id: string): string {
  return createHash('sha256').update(id).digest().toString('base64', 0, 12);
}

/**
 * Remembers what each search for secrets found, so that contents are searched once. An id is anything that stands for
 * exactly those contents: their SHA-256, a git object's name, or a file's inode and times.
 */
export class Scanner {
  readonly #db: Database;
  readonly #found = new Map<string, Finding>();
  readonly #unsaved = new Set<string>();

  private constructor(db: Database) {
    this.#db = db;
    if (db.setting(SETTING) !== String(RULES_VERSION)) return;
    const sql = 'SELECT id, kind, line FROM searched_contents WHERE kind NOTNULL';
    for (const { id, kind, line } of db.all<Finding & { id: string }>(sql)) this.#found.set(id, { kind, line });
  }

  static of(db: Database): Scanner {
    const scanner = scanners.get(db) ?? new Scanner(db);
    scanners.set(db, scanner);
    return scanner;
  }

  /** The secret that these contents are known to hold. It asks no database. */
  secretIn(id: string): Finding | null {
    return this.#found.size > 0 ? (this.#found.get(keyOf(id)) ?? null) : null;
  }

  /** Null for contents without a secret, and undefined for those that have not been searched. */
  recall(id: string): Finding | null | undefined {
    const key = keyOf(id);
    const sql = `SELECT 1 FROM searched_contents, settings WHERE id = ? AND name = '${SETTING}' AND value = '${RULES_VERSION}'`;
    return this.#found.get(key) ?? (this.#unsaved.has(key) || this.#db.get(sql, key) ? null : undefined);
  }

  /** Runs `search` unless its result is known. */
  async once(id: string, search: () => Promise<Finding | null>): Promise<Finding | null> {
    const known = this.recall(id);
    if (known !== undefined) return known;
    const finding = await search();
    const key = keyOf(id);
    if (finding) this.#found.set(key, finding);
    if (this.#unsaved.add(key).size >= BATCH) this.save();
    return finding;
  }

  save(): void {
    if (this.#unsaved.size === 0) return;
    const db = this.#db;
    db.transaction(() => {
      if (db.setting(SETTING) !== String(RULES_VERSION)) {
        db.run('DELETE FROM searched_contents');
        db.saveSetting(SETTING, String(RULES_VERSION));
      }
      // Counting takes a while, so only a large batch pays for it.
      const isFull =
        this.#unsaved.size >= BATCH && db.get(`SELECT 1 FROM searched_contents LIMIT 1 OFFSET ${MOST_REMEMBERED}`);
      if (isFull) db.run('DELETE FROM searched_contents WHERE kind IS NULL');
      for (const key of this.#unsaved) {
        const { kind = null, line = null } = this.#found.get(key) ?? {};
        db.run('INSERT OR REPLACE INTO searched_contents VALUES (?, ?, ?)', key, kind, line);
      }
    });
    this.#unsaved.clear();
  }
}
