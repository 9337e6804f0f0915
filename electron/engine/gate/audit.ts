import * as z from 'zod';
import { describeSubject } from '../../protocol/action-subject.ts';
import type { AuditCheck, AuditEntry } from '../../protocol/gate.ts';
import type { Params, Result } from '../../protocol/methods.ts';
import { getOrCreate } from '../base/collections.ts';
import { sha256 } from '../base/hash.ts';
import { parseJson } from '../base/json.ts';
import type { Database } from '../store/database.ts';

type Row = Omit<AuditEntry, 'detail' | 'subject'> & { detail: string };

const INITIAL_HASH = '0'.repeat(64);
/** A page of entries ends early once their details exceed this many characters. */
const MAX_PAGE_CHARACTERS = 8_000_000;

/**
 * Selects a task's own entries, the entries of each rule that its verdicts cite, and the entries that ended a wider
 * permission during its life.
 */
const TASK_FILTER = `seq IN (
  WITH wanted AS (SELECT ? AS id)
  SELECT seq FROM audit, wanted WHERE task = wanted.id
  UNION SELECT seq FROM audit WHERE event = 'rule' AND detail ->> '$.id' IN
    (SELECT value FROM wanted JOIN audit ON task = wanted.id AND event = 'verdict', json_each(detail, '$.rules'))
  UNION SELECT seq FROM wanted JOIN tasks USING (id) JOIN audit ON audit.task IS NULL AND at >= created_at
    LEFT JOIN schedule_runs ON schedule_runs.task = wanted.id
  WHERE event IN ('rule', 'route', 'server') AND detail ->> '$.change' NOT IN ('added', 'enabled', 'signed in')
    AND ifnull(detail ->> '$.project', project) = project AND ifnull(detail ->> '$.schedule', schedule) IS schedule)`;

/** Selects the entries that hold a text, and every other entry of an action whose proposal holds it. */
const TEXT_FILTER = `seq IN (
  WITH found AS MATERIALIZED (SELECT seq, event, action FROM audit
    WHERE instr(lower(concat_ws(' ', task, action, actor, tool, detail)), lower(?)))
  SELECT seq FROM found
  UNION SELECT audit.seq FROM found JOIN audit USING (action) WHERE found.event = 'proposed')`;

/** An action's arguments are only in its first entry. An unasked call has no kind there. */
const Proposal = z.object({ kind: z.string().default('tool'), arguments: z.record(z.string(), z.unknown()) });

/** No entry is trimmed before it is this old, so a flood of new entries cannot push out the record of recent work. */
const RETENTION_MS = 365 * 24 * 60 * 60 * 1000;
/** No entry is trimmed while the log is smaller than this. */
const MAX_BYTES = 100 * 1024 ** 2;
/** A trim holds the engine up, so it deletes no more than this many entries. */
const MAX_TRIMMED_ENTRIES = 20_000;
/** An entry's size, with an allowance for its hashes and other short columns. */
const ENTRY_BYTES = '(octet_length(detail) + 250)';
/** Changes to permissions are never trimmed. A restore of an old backup reads them, to keep revocations in force. */
const PERMANENT =
  "(event IN ('rule', 'permission', 'server', 'schedule', 'hook') OR (event = 'route' AND task IS NULL))";

/** The detail of the entry that records a trim. It lets `verify` check what is left of the log's beginning. */
const Trim = z.object({
  /** Of the entries up to this one, only the permanent ones are left. */
  through: z.number(),
  /** The hash of that entry, from which the chain goes on. */
  hash: z.string(),
  /** A digest of the hashes of those permanent entries. */
  kept: z.string(),
});
type Trim = z.infer<typeof Trim>;

function hashEntry(row: Omit<Row, 'hash'>): string {
  const { previous, seq, at, task, action, event, actor, tool, detail } = row;
  return sha256(JSON.stringify([previous, seq, at, task, action, event, actor, tool, detail]));
}

/** The audit log. Each entry's hash covers the previous entry's hash, so `verify` can detect edits. */
export class Audit {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  /** Call this in the transaction that makes the change, so that neither the change nor its entry exists alone. */
  append(entry: Omit<AuditEntry, 'seq' | 'at' | 'previous' | 'hash' | 'subject'>): void {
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
      [TEXT_FILTER, filter.text && JSON.stringify(filter.text).slice(1, -1)],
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
    const subjects = new Map<string, string | null>();
    let size = 0;
    for (const seq of found.slice(0, limit)) {
      const row = this.#db.get<Row>('SELECT * FROM audit WHERE seq = ?', seq);
      if (!row || size > MAX_PAGE_CHARACTERS) break;
      size += row.detail.length;
      const { action } = row;
      const subject = action && getOrCreate(subjects, action, () => this.#findSubject(action));
      entries.push({ ...row, detail: JSON.parse(row.detail), subject });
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
    const newest = this.#db.value<number>('SELECT max(seq) FROM audit') ?? 0;
    return this.#verifyThrough(Math.max(newest, this.#lastSequenceNumber()));
  }

  /**
   * Deletes the oldest entries of a log that is too large, and records that in the log. Entries that fail the check are
   * left as they are, since trimming them would hide the damage.
   */
  trim(actor: string, maxBytes = MAX_BYTES): void {
    const through = this.#findLastToTrim(maxBytes);
    if (through === null) return;
    const { ok, head } = this.#verifyThrough(through);
    if (!ok) return;
    const db = this.#db;
    db.transaction(() => {
      // The trigger that refuses every deletion is absent only inside this transaction.
      const trigger = db.value<string>("SELECT sql FROM sqlite_schema WHERE name = 'audit_is_never_cut'");
      db.execute('DROP TRIGGER IF EXISTS audit_is_never_cut');
      db.run(`DELETE FROM audit WHERE seq <= ? AND NOT ${PERMANENT}`, through);
      if (trigger) db.execute(trigger);
      const detail: Trim = { through, hash: head, kept: this.#digestThrough(through) };
      this.append({ task: null, action: null, event: 'outcome', actor, tool: 'trim', detail });
    });
  }

  /** Returns null if the proposal has been trimmed. */
  #findSubject(action: string): string | null {
    const sql = "SELECT detail FROM audit WHERE action = ? AND event IN ('proposed', 'reported')";
    const proposal = parseJson(this.#db.value<string>(sql, action) ?? '', Proposal);
    return proposal && (describeSubject(proposal) || null);
  }

  #findLastToTrim(maxBytes: number): number | null {
    const [trimmed, expiry] = [this.#findLastTrim()?.through ?? 0, Date.now() - RETENTION_MS];
    const first = this.#db.value<number>('SELECT at FROM audit WHERE seq = ?', trimmed + 1);
    if (first === undefined || first >= expiry) return null;
    let excess = (this.#db.value<number>(`SELECT sum(${ENTRY_BYTES}) FROM audit`) ?? 0) - maxBytes;
    const sql = `SELECT seq, at, iif(${PERMANENT}, 0, ${ENTRY_BYTES}) AS bytes FROM audit WHERE seq > ? ORDER BY seq LIMIT ?`;
    let through = null;
    for (const row of this.#db.all<{ seq: number; at: number; bytes: number }>(sql, trimmed, MAX_TRIMMED_ENTRIES)) {
      if (excess <= 0 || row.at >= expiry) break;
      excess -= row.bytes;
      through = row.seq;
    }
    return through;
  }

  #findLastTrim(): Trim | null {
    const sql = `SELECT detail FROM audit WHERE task IS NULL AND action IS NULL AND event = 'outcome' AND tool = 'trim'
      ORDER BY seq DESC LIMIT 1`;
    return parseJson(this.#db.value<string>(sql) ?? '', Trim);
  }

  #digestThrough(last: number): string {
    return sha256(this.#db.column<string>('SELECT hash FROM audit WHERE seq <= ? ORDER BY seq', last).join(''));
  }

  #verifyThrough(last: number): AuditCheck {
    const trim = this.#findLastTrim();
    const trimmed = trim?.through ?? 0;
    let [head, entries, seq] = [trim?.hash ?? INITIAL_HASH, 0, 0];
    const broken = (problem: string): AuditCheck => ({ ok: false, entries, head, problem });
    if (trim && trim.kept !== this.#digestThrough(trimmed))
      return broken(`The entries that were kept up to ${trimmed} were changed.`);
    while (seq < last) {
      const row = this.#db.get<Row>('SELECT * FROM audit WHERE seq > ? ORDER BY seq LIMIT 1', seq);
      if (!row) return broken(`The entries after ${seq} are missing.`);
      const [isChained, next] = [row.seq > trimmed, Math.max(seq, trimmed) + 1];
      if (isChained && row.seq !== next) return broken(`Entry ${next} is missing.`);
      if ((isChained && row.previous !== head) || row.hash !== hashEntry(row))
        return broken(`Entry ${row.seq} was changed.`);
      if (isChained) head = row.hash;
      seq = row.seq;
      entries++;
    }
    return { ok: true, entries, head, problem: null, ...(trim && { trimmedThrough: trimmed }) };
  }

  /** Reads SQLite's autoincrement counter, which does not go down when rows are deleted. */
  #lastSequenceNumber(): number {
    return this.#db.value("SELECT seq FROM sqlite_sequence WHERE name = 'audit'") ?? 0;
  }
}
