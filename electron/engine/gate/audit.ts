import type { AuditCheck, AuditEntry } from '../../protocol/gate.ts';
import type { Params, Result } from '../../protocol/methods.ts';
import { sha256 } from '../base/hash.ts';
import type { Database } from '../store/database.ts';

type Row = Omit<AuditEntry, 'detail'> & { detail: string };

const INITIAL_HASH = '0'.repeat(64);
/** A page of entries ends early once their details exceed this many characters. */
const MAX_PAGE_CHARACTERS = 8_000_000;

/** Selects a task's own entries, and the entries that ended a project-wide or global permission during its life. */
const TASK_FILTER = `seq IN (
  WITH wanted AS (SELECT ? AS id)
  SELECT seq FROM audit, wanted WHERE task = wanted.id
  UNION SELECT seq FROM wanted JOIN tasks USING (id) JOIN audit ON task IS NULL AND at >= created_at
  WHERE event IN ('rule', 'route', 'server') AND detail ->> '$.change' NOT IN ('added', 'enabled')
    AND ifnull(detail ->> '$.project', project) = project)`;

function hashEntry(row: Omit<Row, 'hash'>): string {
  const { previous, seq, at, task, action, event, actor, tool, detail } = row;
  return sha256(JSON.stringify([previous, seq, at, task, action, event, actor, tool, detail]));
}

/** The append-only audit log. Each entry's hash covers the previous entry's hash, so `verify` can detect edits. */
export class Audit {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  /** Call this in the transaction that makes the change, so that neither the change nor its entry exists alone. */
  append(entry: Omit<AuditEntry, 'seq' | 'at' | 'previous' | 'hash'>): void {
    const previous = this.#db.value<string>('SELECT hash FROM audit ORDER BY seq DESC LIMIT 1') ?? INITIAL_HASH;
    const row = {
      ...entry,
      // A lone surrogate would not survive the round trip through the database, and would break the hash.
      actor: entry.actor.toWellFormed(),
      tool: entry.tool?.toWellFormed() ?? null,
      seq: this.#lastSequenceNumber() + 1,
      at: Date.now(),
      detail: JSON.stringify(entry.detail),
      previous,
    };
    this.#db.run(
      'INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)',
      ...[row.seq, row.at, row.task, row.action, row.event, row.actor, row.tool, row.detail, previous, hashEntry(row)],
    );
  }

  list(filter: Params<'audit/list'>): Result<'audit/list'> {
    const conditions: [string, string | number | undefined][] = [
      [TASK_FILTER, filter.task],
      ['action = ?', filter.action],
      ['event = ?', filter.event],
      ['tool = ?', filter.tool],
      ['actor = ?', filter.actor],
      // Details are stored as JSON, so the search text is escaped in the same way.
      [
        "instr(lower(actor || ' ' || ifnull(tool, '') || ' ' || detail), lower(?))",
        filter.text && JSON.stringify(filter.text).slice(1, -1),
      ],
      ['at >= ?', filter.since],
      ['seq > ?', filter.after],
      ['seq < ?', filter.before],
    ];
    const used = conditions.flatMap(([sql, value]) => (value === undefined || value === '' ? [] : [{ sql, value }]));
    const limit = filter.limit ?? 200;
    const found = this.#db.column<number>(
      `SELECT seq FROM audit WHERE ${['1', ...used.map((test) => test.sql)].join(' AND ')}
       ORDER BY seq ${filter.newestFirst ? 'DESC' : 'ASC'} LIMIT ?`,
      ...used.map((test) => test.value),
      limit + 1,
    );
    const entries: AuditEntry[] = [];
    let size = 0;
    for (const seq of found.slice(0, limit)) {
      const row = this.#db.get<Row>('SELECT * FROM audit WHERE seq = ?', seq);
      if (!row || size > MAX_PAGE_CHARACTERS) break;
      size += row.detail.length;
      entries.push({ ...row, detail: JSON.parse(row.detail) });
    }
    return { entries, more: entries.length < found.length };
  }

  /** Whether the latest entry about an MCP server's route to this upstream shows it as read-only. */
  wasServerRouteReadOnly(upstream: string): boolean {
    const sql = `SELECT detail ->> '$.readOnly' AS readOnly FROM audit WHERE event = 'route'
      AND detail ->> '$.upstream' = ? AND detail ->> '$.auth.kind' = 'stand-in' ORDER BY seq DESC LIMIT 1`;
    return this.#db.value(sql, upstream) === 1;
  }

  verify(): AuditCheck {
    let head = INITIAL_HASH;
    let entries = 0;
    const broken = (problem: string): AuditCheck => ({ ok: false, entries, head, problem });
    for (;;) {
      const row = this.#db.get<Row>('SELECT * FROM audit WHERE seq > ? ORDER BY seq LIMIT 1', entries);
      if (!row) break;
      if (row.seq !== entries + 1) return broken(`Entry ${entries + 1} is missing.`);
      if (row.previous !== head || row.hash !== hashEntry(row)) return broken(`Entry ${row.seq} was changed.`);
      head = row.hash;
      entries++;
    }
    if (this.#lastSequenceNumber() > entries) return broken(`The entries after ${entries} are missing.`);
    return { ok: true, entries, head, problem: null };
  }

  /** Reads SQLite's autoincrement counter, which does not go down when rows are deleted. */
  #lastSequenceNumber(): number {
    return this.#db.value("SELECT seq FROM sqlite_sequence WHERE name = 'audit'") ?? 0;
  }
}
