import type { Traffic } from '../../protocol/gate.ts';
import type { Database } from '../store/database.ts';
import type { NetworkTarget } from './address-guard.ts';

const SAVE_DELAY_MS = 1000;
const MAX_HOSTS = 5000;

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
    const sql = `INSERT INTO traffic SELECT id, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10 FROM tasks
      WHERE id = ?1 AND (?4 = 'allowed' OR (SELECT count(*) FROM traffic WHERE task = ?1) < ${MAX_HOSTS})
      ON CONFLICT DO UPDATE SET reason = ?5, connections = connections + ?6, sent = sent + ?7, received = received + ?8, last_at = ?9`;
    try {
      this.#db.transaction(() => {
        for (const { host, port, route, verdict, reason, connections, sent, received, lastAt } of entries) {
          this.#db.run(sql, this.#task, host, port, verdict, reason, connections, sent, received, lastAt, route);
        }
      });
    } catch (error) {
      console.error('The traffic log could not be saved:', error);
    }
  }
}
