import type { Traffic } from '../../protocol/gate.ts';
import type { Database } from '../store/database.ts';
import type { NetworkTarget } from './address-guard.ts';

const SAVE_DELAY_MS = 1000;
/** Once a task's log has this many rows, a host that was not allowed gets no new row. */
const MAX_ROWS = 5000;
/** Once it has this many, further allowed hosts share the row `OTHER_HOSTS`, so that their bytes are still counted. */
const MAX_ROWS_WITH_ALLOWED = 10_000;

export const OTHER_HOSTS = { host: '(other hosts)', port: 0, route: '' };

export type LoggedTraffic = Omit<Traffic, 'now'>;
type TrafficCounts = Pick<Traffic, 'connections' | 'sent' | 'received'>;

/**
 * Logs one task's hosts, verdicts and bytes. Counts gather in memory for a second, so a crash can lose the last few.
 */
export class TrafficLog {
  readonly #db: Database;
  readonly #task: string;
  readonly #unsaved = new Map<string, LoggedTraffic>();
  #timer: NodeJS.Timeout | undefined;

  constructor(db: Database, task: string) {
    this.#db = db;
    this.#task = task;
  }

  add(
    target: NetworkTarget,
    verdict: Traffic['verdict'],
    more: Partial<TrafficCounts>,
    reason: string | null = null,
  ): void {
    const { host, port } = target;
    const route = target.route?.name ?? '';
    const key = `${verdict} ${host}:${port} ${route}`;
    const entry = this.#unsaved.get(key) ?? {
      host,
      port,
      route,
      verdict,
      reason,
      connections: 0,
      sent: 0,
      received: 0,
      lastAt: 0,
    };
    for (const name of ['connections', 'sent', 'received'] as const) entry[name] += more[name] ?? 0;
    this.#unsaved.set(key, { ...entry, reason, lastAt: Date.now() });
    this.#timer ??= setTimeout(() => this.save(), SAVE_DELAY_MS).unref();
  }

  list(): LoggedTraffic[] {
    this.save();
    const sql =
      'SELECT host, port, route, verdict, reason, connections, sent, received, last_at AS lastAt FROM traffic WHERE task = ? ORDER BY rowid';
    return this.#db.all(sql, this.#task);
  }

  save(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const entries = [...this.#unsaved.values()];
    this.#unsaved.clear();
    if (entries.length === 0) return;
    try {
      this.#db.transaction(() => {
        let rows = this.#db.value<number>('SELECT count(*) FROM traffic WHERE task = ?', this.#task) ?? 0;
        for (const entry of entries) {
          const isAllowed = entry.verdict === 'allowed';
          if (this.#hasRow(entry)) this.#addToRow(entry);
          else if (rows < (isAllowed ? MAX_ROWS_WITH_ALLOWED : MAX_ROWS)) rows += this.#addToRow(entry);
          else if (isAllowed) this.#addToRow({ ...entry, ...OTHER_HOSTS, reason: null });
        }
      });
    } catch (error) {
      console.error('The traffic log could not be saved:', error);
    }
  }

  #hasRow({ host, port, verdict, route }: LoggedTraffic): boolean {
    const sql = 'SELECT 1 FROM traffic WHERE task = ? AND host = ? AND port = ? AND verdict = ? AND route = ?';
    return this.#db.get(sql, this.#task, host, port, verdict, route) !== undefined;
  }

  /** Creates the row if need be. Returns 0 if the task has been deleted meanwhile, and 1 otherwise. */
  #addToRow({ host, port, route, verdict, reason, connections, sent, received, lastAt }: LoggedTraffic): number {
    const sql = `INSERT INTO traffic SELECT id, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10 FROM tasks WHERE id = ?1
      ON CONFLICT DO UPDATE SET reason = ?5, connections = connections + ?6, sent = sent + ?7, received = received + ?8, last_at = ?9`;
    return this.#db.run(sql, this.#task, host, port, verdict, reason, connections, sent, received, lastAt, route);
  }
}
