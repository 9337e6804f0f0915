import { execFile } from 'node:child_process';
import { join } from 'node:path';
import type { Database } from '../database.ts';
import { DATABASE_FILE, readFileHeader } from '../database-file.ts';
import { hasRoomToBackUp, listEngineBackups, makeBackup } from './backups.ts';

const MINUTE_MS = 60_000;
const BACKUP_INTERVAL_MS = 10 * MINUTE_MS;

/** The id of the latest apply or undo, or null while it is under way: a backup made then would record it as cut off. */
type LastFinishedWrite = (db: Database, knownFinished: number) => number | null;

/**
 * Decides when the running engine's database is backed up. Its stamp shows whether it has changed since the last
 * backup.
 */
export class BackupSchedule {
  readonly #db: Database;
  readonly #home: string;
  /** backups-main.js, which copies a large database without holding up the engine. */
  readonly #program: string;
  readonly #lastFinishedWrite: LastFinishedWrite;
  #dueAt: number;
  #triedAt = Number.NEGATIVE_INFINITY;
  #lastWrite = 0;
  #running: Promise<void> | null = null;

  constructor(db: Database, home: string, program: string, lastFinishedWrite: LastFinishedWrite, now = Date.now()) {
    this.#db = db;
    this.#home = home;
    this.#program = program;
    this.#lastFinishedWrite = lastFinishedWrite;
    const last = Math.min(now, listEngineBackups(home)[0]?.createdAt ?? 0);
    this.#dueAt = Math.max(now + MINUTE_MS, last + BACKUP_INTERVAL_MS);
    this.#lastWrite = this.#lastFinishedWrite(this.#db, this.#lastWrite) ?? 0;
  }

  /** Resolves when no backup is being made. */
  get settled(): Promise<void> {
    return this.#running ?? Promise.resolve();
  }

  /** Call it each second. An apply brings the next backup forward, since undo data is the worst thing to lose. */
  tick(stamp: number, now = Date.now()): void {
    if (this.#running || Math.abs(now - this.#triedAt) < MINUTE_MS) return;
    const write = this.#lastFinishedWrite(this.#db, this.#lastWrite);
    if (write === null || (write <= this.#lastWrite && now < this.#dueAt)) return;
    [this.#lastWrite, this.#triedAt] = [write, now];
    if (!this.#isWanted(stamp)) return;
    this.#dueAt = now + BACKUP_INTERVAL_MS;
    const args = ['--disable-warning=ExperimentalWarning', this.#program, this.#home, 'make'];
    this.#running = new Promise((resolve) => {
      execFile(process.execPath, args, { windowsHide: true, timeout: BACKUP_INTERVAL_MS }, (error, output) => {
        if (error) console.error(`The database was not backed up: ${output.trim() || error.message}`);
        this.#running = null;
        resolve();
      });
    });
  }

  /** For an engine that is stopping. It copies through the open connection, so it also saves a file that was deleted. */
  finish(stamp: number): void {
    if (this.#isWanted(stamp)) makeBackup(this.#home, 'routine', (path) => this.#db.run('VACUUM INTO ?', path));
  }

  #isWanted(stamp: number): boolean {
    const [last] = listEngineBackups(this.#home);
    if (last && readFileHeader(last.path)?.stamp === stamp) return false;
    return hasRoomToBackUp(this.#home, join(this.#home, DATABASE_FILE));
  }
}
