import { randomBytes } from 'node:crypto';
import { realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { DatabaseSync, type SQLInputValue, type StatementSync } from 'node:sqlite';
import type { EngineEvent } from '../../protocol/events.ts';
import { getOrCreate } from '../base/collections.ts';
import { DATABASE_FILE, databaseTooNew, fileSize } from './database-file.ts';
import { diskFull, isDiskFull, MB } from './disk-space.ts';
import { MIGRATIONS } from './migrations.ts';

/** One large transaction can grow the write-ahead log beyond this. It is cut back when SQLite next starts it over. */
const MAX_IDLE_LOG_BYTES = 16 * MB;

export function newId(prefix: string): string {
  return `${prefix}_${randomBytes(6).toString('hex')}`;
}

/** For a program that is not the engine. Null when the setting is absent, or the database cannot be read. */
export function readSetting(home: string, name: string): string | null {
  try {
    const path = join(home, DATABASE_FILE);
    // SQLite would delete the log of an empty file, even when it only reads.
    if (fileSize(path) === 0) return null;
    using sqlite = new DatabaseSync(path, { readOnly: true, timeout: 5000 });
    return (sqlite.prepare('SELECT value FROM settings WHERE name = ?').get(name)?.value as string | undefined) ?? null;
  } catch {
    return null;
  }
}

/** Gives a full disk the same plain failure, wherever the engine was writing. */
function explainFullDisk<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw isDiskFull(error) ? diskFull('this could not be saved') : error;
  }
}

/**
 * The engine's state in SQLite, and the events that announce changes to it. Listeners get an event only after its
 * transaction has been committed.
 */
export class Database {
  /** The real path of the data folder. */
  readonly directory: string;
  readonly #sqlite: DatabaseSync;
  readonly #statements = new Map<string, StatementSync>();
  readonly #listeners = new Set<(event: EngineEvent) => void>();
  #uncommittedEvents: EngineEvent[] = [];
  #outbox: EngineEvent[] = [];
  #depth = 0;

  constructor(path: string, migrations: readonly string[] = MIGRATIONS) {
    this.#sqlite = new DatabaseSync(path, { timeout: 5000 });
    this.directory = realpathSync(dirname(path));
    const version = this.value<number>('PRAGMA user_version') ?? 0;
    if (version > migrations.length) {
      this.close();
      throw databaseTooNew(path, version, migrations.length);
    }
    // See free-pages.ts. SQLite takes this setting only before a file's first page is written.
    if (version === 0) this.#sqlite.exec('PRAGMA auto_vacuum = INCREMENTAL');
    this.#sqlite.exec(`PRAGMA journal_size_limit = ${MAX_IDLE_LOG_BYTES}`);
    this.#sqlite.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON');
    // Without this, deleted chats would stay readable in the file's free pages.
    this.#sqlite.exec('PRAGMA secure_delete = ON');
    for (const [index, migration] of migrations.entries()) {
      if (index >= version) this.transaction(() => this.execute(`${migration}; PRAGMA user_version = ${index + 1}`));
    }
  }

  get<Row>(sql: string, ...values: SQLInputValue[]): Row | undefined {
    return explainFullDisk(() => this.#prepare(sql).get(...values)) as Row | undefined;
  }

  all<Row>(sql: string, ...values: SQLInputValue[]): Row[] {
    return explainFullDisk(() => this.#prepare(sql).all(...values)) as Row[];
  }

  /** Returns the first column of the first row, or undefined if there is no row. */
  value<T>(sql: string, ...values: SQLInputValue[]): T | undefined {
    return Object.values(this.get<Record<string, T>>(sql, ...values) ?? {})[0];
  }

  /** Returns the first column of every row. */
  column<T>(sql: string, ...values: SQLInputValue[]): T[] {
    return this.all<Record<string, T>>(sql, ...values).map((row) => Object.values(row)[0] as T);
  }

  /** Returns how many rows it changed. */
  run(sql: string, ...values: SQLInputValue[]): number {
    return Number(explainFullDisk(() => this.#prepare(sql).run(...values)).changes);
  }

  /** For SQL that is run only once, and so is not worth keeping prepared. */
  execute(sql: string): void {
    explainFullDisk(() => this.#sqlite.exec(sql));
  }

  /** `work` must be synchronous. A transaction inside another is part of the outer one. */
  transaction<T>(work: () => T): T {
    if (this.#depth > 0) return work();
    this.execute('BEGIN IMMEDIATE');
    this.#depth++;
    let result: T;
    try {
      result = work();
      this.execute('COMMIT');
    } catch (error) {
      this.#uncommittedEvents = [];
      if (this.#sqlite.isTransaction) this.#sqlite.exec('ROLLBACK');
      throw error;
    } finally {
      this.#depth--;
    }
    this.#deliver(this.#uncommittedEvents.splice(0));
    return result;
  }

  emit(event: EngineEvent): void {
    if (this.#depth > 0) this.#uncommittedEvents.push(event);
    else this.#deliver([event]);
  }

  /** An event that a listener emits is queued, so that all listeners get the events in the same order. */
  #deliver(events: readonly EngineEvent[]): void {
    const delivering = this.#outbox.length > 0;
    for (const event of events) this.#outbox.push(event);
    if (delivering) return;
    try {
      for (const event of this.#outbox) for (const listener of [...this.#listeners]) listener(event);
    } finally {
      this.#outbox = [];
    }
  }

  /** Returns the function that ends the subscription. */
  listen(listener: (event: EngineEvent) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** Resolves with the first value other than undefined that `check` gives, now or after an event. */
  waitUntil<T>(check: () => T | undefined, signal: AbortSignal): Promise<T> {
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    const look = (): void => {
      try {
        signal.throwIfAborted();
        const value = check();
        if (value !== undefined) resolve(value);
      } catch (error) {
        reject(error);
      }
    };
    const stop = this.listen((event) => {
      if (event.type !== 'message/appended' && event.type !== 'action/output') look();
    });
    signal.addEventListener('abort', look);
    look();
    return promise.finally(() => {
      stop();
      signal.removeEventListener('abort', look);
    });
  }

  getSetting(name: string): string | null {
    return this.value<string>('SELECT value FROM settings WHERE name = ?', name) ?? null;
  }

  saveSetting(name: string, value: string): void {
    this.run('INSERT OR REPLACE INTO settings VALUES (?, ?)', name, value);
  }

  deleteSetting(name: string): void {
    this.run('DELETE FROM settings WHERE name = ?', name);
  }

  close(): void {
    this.#sqlite.close();
  }

  /** SQLite still compiles a statement anew at each call if it has `LIMIT ?`, so frequent queries write `LIMIT +?`. */
  #prepare(sql: string): StatementSync {
    return getOrCreate(this.#statements, sql, () => this.#sqlite.prepare(sql));
  }
}
