import { Failure } from '../../protocol/failure.ts';
import { type Action, type ActionState, EXTERNAL_AGENT } from '../../protocol/gate.ts';
import { sha256 } from '../base/hash.ts';
import { isObject } from '../base/json.ts';
import { type Database, newId } from '../store/database.ts';
import { nextPosition } from '../store/tables/tasks.ts';
import type { Subject } from './subject.ts';

/** An action with the fields that only the engine needs. */
export interface StoredAction extends Action {
  message: string | null;
  /** Null for an action that was refused before its arguments were read, and for an apply, which is judged per path. */
  subject: Subject | null;
}

export type Proposal = Pick<
  StoredAction,
  'task' | 'agent' | 'agentName' | 'message' | 'kind' | 'tool' | 'arguments' | 'subject' | 'preview'
>;

export type PendingAction = Pick<Action, 'id' | 'task' | 'kind' | 'position' | 'createdAt'>;

export type ActionUpdate = Pick<Action, 'state'> &
  Partial<Pick<Action, 'verdict' | 'offers' | 'decidedBy' | 'reason' | 'output'>>;

type JsonColumn = 'arguments' | 'subject' | 'verdict' | 'offers';
type Row = Omit<StoredAction, JsonColumn | 'target' | 'server' | 'searchService'> & Record<JsonColumn, string>;

const SELECT = `SELECT id, task, agent, agent_name AS agentName, position, message, kind, tool, arguments, fingerprint,
  subject, state, verdict, offers, preview, decided_by AS decidedBy, reason, output, created_at AS createdAt FROM actions`;
const OPEN = "state IN ('pending', 'approved', 'running')";

export function isOpenState(state: ActionState): boolean {
  return state === 'pending' || state === 'approved' || state === 'running';
}

function withSortedKeys(_key: string, value: unknown): unknown {
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

export function computeFingerprint({
  kind,
  tool,
  arguments: args,
}: Pick<Action, 'kind' | 'tool' | 'arguments'>): string {
  return sha256(JSON.stringify([kind, tool, args], withSortedKeys));
}

export function toPublicAction({ message: _message, subject: _subject, ...action }: StoredAction): Action {
  return action;
}

function fromRow(row: Row): StoredAction {
  const subject: Subject | null = JSON.parse(row.subject);
  return {
    ...row,
    subject,
    target: subject && 'target' in subject ? subject.target : null,
    server: subject?.class === 'server' ? subject.server : null,
    ...(subject?.class === 'search' && subject.service && { searchService: subject.service }),
    arguments: JSON.parse(row.arguments),
    verdict: JSON.parse(row.verdict),
    offers: JSON.parse(row.offers),
  };
}

/** Read-only access to the `actions` table. Any part of the engine may read actions, but only the gate writes them. */
export class ActionReader {
  protected readonly db: Database;

  constructor(db: Database) {
    this.db = db;
  }

  get(id: string): StoredAction {
    const row = this.db.get<Row>(`${SELECT} WHERE id = ?`, id);
    if (!row)
      throw new Failure('not_found', `There is no approval ${id}. "guesthouse approvals" lists those that wait.`);
    return fromRow(row);
  }

  listByTask(task: string): StoredAction[] {
    return this.db.all<Row>(`${SELECT} WHERE task = ? ORDER BY position`, task).map(fromRow);
  }

  listByAgent(task: string, agent: string): StoredAction[] {
    return this.db.all<Row>(`${SELECT} WHERE task = ? AND agent = ? ORDER BY position`, task, agent).map(fromRow);
  }

  listByKind(task: string, kind: Action['kind']): StoredAction[] {
    return this.db.all<Row>(`${SELECT} WHERE task = ? AND kind = ? ORDER BY position`, task, kind).map(fromRow);
  }

  /** Lists the actions that have not ended, of one task or of all tasks. */
  listOpen(task?: string): StoredAction[] {
    const rows = task
      ? this.db.all<Row>(`${SELECT} WHERE task = ? AND ${OPEN} ORDER BY position`, task)
      : this.db.all<Row>(`${SELECT} WHERE ${OPEN} ORDER BY created_at, position`);
    return rows.map(fromRow);
  }

  /** Lists the open tool calls of a task's own agents, or of outside agents, without their large columns. */
  listOpenCalls(task: string, outside = false): Pick<Action, 'id' | 'agent' | 'tool' | 'state' | 'decidedBy'>[] {
    const sql = `SELECT id, agent, tool, state, decided_by AS decidedBy FROM actions
      WHERE task = ? AND ${OPEN} AND kind = 'tool' AND (agent = ?) = ? ORDER BY position`;
    return this.db.all(sql, task, EXTERNAL_AGENT, Number(outside));
  }

  /** Lists the pending actions of all tasks, without their large columns. */
  listPending(): PendingAction[] {
    const sql = `SELECT id, task, kind, position, created_at AS createdAt FROM actions WHERE ${OPEN} AND state = 'pending'`;
    return this.db.all(sql);
  }

  isPending(id: string): boolean {
    return this.db.get("SELECT 1 FROM actions WHERE id = ? AND state = 'pending'", id) !== undefined;
  }

  /** Returns false once a rewind has moved the action to the trash. */
  isInChat(id: string, task: string): boolean {
    return this.db.get('SELECT 1 FROM actions WHERE id = ? AND task = ?', id, task) !== undefined;
  }

  /**
   * Returns the position of a task's latest action other than an apply, by one agent or by any, or 0 if there is none.
   */
  lastPosition(task: string, agent: string | null = null): number {
    const sql = `SELECT max(position) FROM actions
      WHERE task = ? AND kind != 'apply' AND agent = coalesce(?, agent)`;
    return this.db.value(sql, task, agent) ?? 0;
  }

  /** Whether the verdict on any of a task's actions cites this rule. */
  hasUsedRule(task: string, rule: string): boolean {
    return this.db.get('SELECT 1 FROM actions WHERE task = ? AND instr(verdict, ?)', task, rule) !== undefined;
  }

  /** Whether the same call has been made without success at least `count` times after the position `after`. */
  hasRepeatedFailures(task: string, after: number, count: number): boolean {
    const sql = `SELECT 1 FROM actions WHERE task = ? AND kind = 'tool' AND position > ? AND state != 'done'
      GROUP BY coalesce(subject ->> '$.command', fingerprint) HAVING count(*) >= ?`;
    return this.db.get(sql, task, after, count) !== undefined;
  }

  /** Counts the calls of a tool between two positions, leaving out those that the gate denied. */
  countUndeniedCalls(task: string, tool: string, after: number, upTo: number = Number.MAX_SAFE_INTEGER): number {
    const sql = `SELECT count(*) FROM actions
      WHERE task = ? AND tool = ? AND position > ? AND position <= ? AND state != 'denied'`;
    return this.db.value(sql, task, tool, after, upTo) ?? 0;
  }
}

export class ActionTable extends ActionReader {
  insert(proposal: Proposal, update: ActionUpdate & Pick<Action, 'verdict'>): StoredAction {
    const id = newId('a');
    const { task, agent, agentName, message, kind, tool, subject, preview } = proposal;
    this.db.run(
      'INSERT INTO actions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?, ?)',
      ...[id, task, agent, agentName, nextPosition(this.db, task), message, kind, tool],
      ...[JSON.stringify(proposal.arguments), computeFingerprint(proposal), JSON.stringify(subject), update.state],
      ...[JSON.stringify(update.verdict), JSON.stringify(update.offers ?? []), preview, update.decidedBy ?? null],
      ...[update.output ?? '', Date.now()],
    );
    return this.#emitUpdated(id);
  }

  /** Updates the action with a compare-and-swap. Returns null if it is no longer in the state that the caller saw. */
  transition(action: StoredAction, update: ActionUpdate): StoredAction | null {
    const next = { ...action, ...update };
    const changed = this.db.run(
      `UPDATE actions SET state = ?, verdict = ?, offers = ?, decided_by = ?, reason = ?, output = ?
       WHERE id = ? AND state = ? AND fingerprint = ?`,
      ...[next.state, JSON.stringify(next.verdict), JSON.stringify(next.offers), next.decidedBy, next.reason],
      ...[next.output, action.id, action.state, action.fingerprint],
    );
    return changed === 1 ? this.#emitUpdated(action.id) : null;
  }

  #emitUpdated(id: string): StoredAction {
    const action = this.get(id);
    this.db.emit({ type: 'action/updated', action: toPublicAction(action) });
    return action;
  }
}

/**
 * Moves the actions after a position to a rewind's holder in the trash, or back to their task. Applies stay in the
 * chat, because a rewind does not change the real folder.
 */
export function reassignActions(db: Database, from: string, to: string, after: number): void {
  db.run("UPDATE actions SET task = ? WHERE task = ? AND position > ? AND kind != 'apply'", to, from, after);
}
