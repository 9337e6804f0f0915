import { join } from 'node:path';
import { Failure } from '../../protocol/failure.ts';
import type { ModelVariables } from '../../protocol/models.ts';
import { settlesWithin } from '../base/abort.ts';
import type { Folders } from '../folders/folders.ts';
import { keepUnknownBlobs } from '../folders/storage/quota.ts';
import { Journal } from '../folders/writer/journal.ts';
import type { Inbox } from '../inbox/inbox.ts';
import type { Scheduler } from '../schedules/scheduler.ts';
import { carryOver } from '../store/backups/carry-over.ts';
import { BackupSchedule } from '../store/backups/schedule.ts';
import type { Database } from '../store/database.ts';
import { databaseDamaged, databaseMissing, replacedInUse } from '../store/database-errors.ts';
import { DATABASE_FILE, fileSize, isCorruptionError } from '../store/database-file.ts';
import { DatabaseMonitor } from '../store/database-monitor.ts';
import { diskFull, freeBytes, isDiskFull, MB } from '../store/disk-space.ts';
import { releaseFreePages } from '../store/free-pages.ts';
import type { DatabaseOrigin } from '../store/open.ts';
import { SpaceReserve } from '../store/reserve.ts';
import { warnOfReplacement, warnOfUnknownTasks } from '../store/warning.ts';
import type { TaskRegistry } from '../tasks/registry/registry.ts';

/** With less room than this, a sandbox's next write fails, and QEMU then pauses it without a word. */
const MIN_FREE_TO_RUN = 4 * MB;
/** A write that failed may have needed more than the usual working room, and was rolled back. */
const FREE_AFTER_FAILURE = 8 * MB;
const STOP_DEADLINE_MS = 30_000;
const PRUNE_INTERVAL_MS = 60 * 60 * 1000;

interface Parts {
  db: Database;
  home: string;
  appRoot: string;
  tasks: Pick<TaskRegistry, 'recover' | 'listUnknownDirectories' | 'isBusy' | 'stopForFullDisk'>;
  scheduler: Pick<Scheduler, 'recover' | 'tick'>;
  inbox: Pick<Inbox, 'recover' | 'tick'>;
  folders: Folders;
  pruneTables(): void;
  stopEngine(): void;
}

/** Looks after the data folder while the engine runs: the database's file, its backups, and the room on the disk. */
export class StorageMonitor {
  readonly #parts: Parts;
  readonly #home: string;
  readonly #monitor: DatabaseMonitor;
  readonly #backups: BackupSchedule;
  readonly #reserve: SpaceReserve;
  /** Why the engine is stopping, once its database file has been moved, deleted or overwritten. */
  #loss: Failure | null = null;
  #isOverwritten = false;
  /** The disk was found full since the last tick, though the reserve may hide that now. */
  #wasFull = false;
  #isStoppingSandboxes = false;
  #pruneAt = 0;

  constructor(parts: Parts) {
    const { home, appRoot } = parts;
    this.#parts = parts;
    this.#home = home;
    this.#monitor = new DatabaseMonitor(parts.db, home);
    this.#backups = new BackupSchedule(
      parts.db,
      home,
      join(appRoot, 'dist', 'backups-main.js'),
      Journal.lastFinishedId,
    );
    this.#reserve = new SpaceReserve(home);
  }

  get isLost(): boolean {
    return this.#loss !== null;
  }

  /** An overwritten database is a mixture of two, and nothing more may be done with it, not even closing it. */
  get isOverwritten(): boolean {
    return this.#isOverwritten;
  }

  /** Takes over from the last engine. The database's stamp is recorded last, so a recovery that is cut off is repeated. */
  recover(origin: DatabaseOrigin, variables: ModelVariables): void {
    const { db, tasks, scheduler, inbox, folders } = this.#parts;
    const files = origin.kind === 'same' ? 0 : keepUnknownBlobs(folders.stores);
    if (origin.kind === 'replaced' && origin.previous) carryOver(origin.previous, db);
    inbox.recover(origin.kind === 'replaced');
    tasks.recover(variables, origin.kind === 'replaced');
    scheduler.recover(origin.kind === 'replaced');
    if (origin.kind === 'replaced') warnOfReplacement(db, origin.previous, tasks.listUnknownDirectories(), files);
    else warnOfUnknownTasks(db, tasks.listUnknownDirectories());
    this.#attempt(() => this.#monitor.updateStamp());
    this.#reserve.refill();
  }

  /** Throws if the database has been taken away. */
  beforeRequest(): void {
    const loss = this.#findLoss();
    if (loss) throw loss;
    if (this.#reserve.freeSpace()) this.#wasFull = true;
  }

  /** Turns a full disk or a damaged database into a plain failure, and returns any other error as it is. */
  explainError(error: unknown): unknown {
    if (isDiskFull(error)) {
      if (freeBytes(this.#home) < MIN_FREE_TO_RUN) this.#wasFull = true;
      // This makes room for the user's next attempt.
      this.#reserve.freeSpace(FREE_AFTER_FAILURE);
      return error instanceof Failure ? error : diskFull('this was not done');
    }
    if (!isCorruptionError(error)) return error;
    console.error(error);
    return databaseDamaged(this.#home);
  }

  /** Call it each second. */
  tick(): void {
    if (this.#findLoss()) return;
    this.#checkFreeSpace();
    this.#attempt(() => this.#parts.scheduler.tick());
    this.#attempt(() => this.#parts.inbox.tick());
    if (Date.now() >= this.#pruneAt) {
      this.#pruneAt = Date.now() + PRUNE_INTERVAL_MS;
      this.#attempt(this.#parts.pruneTables);
    }
    this.#attempt(() => {
      if (releaseFreePages(this.#parts.db)) this.#monitor.markChanged();
    });
    this.#attempt(() => {
      this.#monitor.updateStamp();
      this.#backups.tick(this.#monitor.stamp);
    });
  }

  /** Backs the database up and closes it. */
  async close(): Promise<void> {
    await this.#backups.settled;
    this.#findLoss();
    if (this.#isOverwritten) return;
    if (this.#monitor.hasHome) {
      this.#attempt(() => this.#monitor.updateStamp());
      this.#attempt(() => this.#backups.finish(this.#monitor.stamp));
    }
    this.#monitor.close();
  }

  #findLoss(): Failure | null {
    const status = this.#monitor.checkFile();
    if (status === 'overwritten') this.#isOverwritten = true;
    if (status === 'in_place' || this.#loss) return this.#loss;
    setImmediate(this.#parts.stopEngine);
    if (status === 'overwritten') this.#attempt(() => this.#parts.db.execute('PRAGMA query_only = ON'));
    if (status === 'moved' && this.#monitor.hasHome) {
      // At once, so that the moved file is complete and the user can be told that there is a backup.
      this.#attempt(() => this.#monitor.updateStamp());
      this.#attempt(() => this.#backups.finish(this.#monitor.stamp));
    }
    const isGone = fileSize(join(this.#home, DATABASE_FILE)) === 0;
    this.#loss = isGone ? databaseMissing(this.#home) : replacedInUse(this.#home);
    return this.#loss;
  }

  #checkFreeSpace(): void {
    const { tasks } = this.#parts;
    const isFull = this.#wasFull || freeBytes(this.#home) < MIN_FREE_TO_RUN;
    this.#wasFull = false;
    if (!isFull) this.#reserve.refill();
    if (!isFull || !tasks.isBusy || this.#isStoppingSandboxes) return;
    this.#isStoppingSandboxes = true;
    // The turns' failures have to be recorded, and a sandbox may take this room too before it is gone.
    this.#reserve.freeSpace();
    const stopping = tasks.stopForFullDisk(diskFull('the sandbox was stopped')).catch(console.error);
    void settlesWithin(stopping, STOP_DEADLINE_MS).then(() => {
      this.#reserve.freeSpace();
      this.#isStoppingSandboxes = false;
    });
  }

  /** Runs housekeeping that may fail, because the next tick tries it again. */
  #attempt(work: () => void): void {
    try {
      work();
    } catch (error) {
      if (!isDiskFull(error)) console.error(error);
    }
  }
}
