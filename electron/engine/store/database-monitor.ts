import { closeSync, openSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Database } from './database.ts';
import { DATABASE_FILE, fileSize, readHeader } from './database-file.ts';
import { matchesStamp, newStamp, readStampRecord, writeStampRecord } from './stamp.ts';

/**
 * What has become of the open database's file. `moved` also covers a file that was deleted or replaced by another,
 * where the open one is still intact. `overwritten` means that other bytes were written into the file itself.
 */
export type FileStatus = 'in_place' | 'moved' | 'overwritten';

function fileIdentity(path: string): string | null {
  const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
  return stats ? `${stats.dev}:${stats.ino}` : null;
}

/** Keeps the stamp of the open database up to date, and notices when its file is moved or overwritten. See stamp.ts. */
export class DatabaseMonitor {
  readonly #db: Database;
  readonly #home: string;
  readonly #path: string;
  readonly #homeIdentity: string | null;
  readonly #fileIdentity: string | null;
  /** It stays open as long as the database, since closing it would drop SQLite's locks. */
  readonly #descriptor: number;
  /** The stamps that the file's header may show. */
  #stamps: number[];
  #isOwnStamp = false;
  #isRecorded = true;
  #stampedChanges = 0;

  constructor(db: Database, home: string) {
    this.#db = db;
    this.#home = home;
    this.#path = join(home, DATABASE_FILE);
    this.#homeIdentity = fileIdentity(home);
    this.#fileIdentity = fileIdentity(this.#path);
    this.#descriptor = openSync(this.#path, 'r');
    this.#stamps = [readHeader(this.#descriptor)?.stamp ?? 0, this.stamp];
    const record = readStampRecord(home);
    // A new stamp is needed if none is recorded, or if the last engine left changes in the write-ahead log.
    if (!record || 'replaced' in record || fileSize(`${this.#path}-wal`) > 0) this.#stampedChanges = -1;
  }

  get stamp(): number {
    return this.#db.value('PRAGMA application_id') ?? 0;
  }

  /** False once the data folder was moved or deleted, even if another has its name now. */
  get hasHome(): boolean {
    return fileIdentity(this.#home) === this.#homeIdentity;
  }

  checkFile(): FileStatus {
    const header = readHeader(this.#descriptor);
    if (!header || !matchesStamp(header, this.#stamps)) return 'overwritten';
    return fileIdentity(this.#path) === this.#fileIdentity ? 'in_place' : 'moved';
  }

  /** Call it after pages have moved without any row changing. Two files with one stamp must have the same pages. */
  markChanged(): void {
    this.#stampedChanges = -1;
  }

  /**
   * Gives the database a new stamp if it has changed. Wherever a crash cuts this off, the stamp file still matches the
   * database.
   */
  updateStamp(): void {
    const changes = this.#db.value<number>('SELECT total_changes()') ?? 0;
    if (this.#isRecorded && changes !== this.#stampedChanges) {
      const next = this.#isOwnStamp ? this.stamp + 1 : newStamp();
      if (!this.#isOwnStamp) {
        this.#stamps = [...this.#stamps, next];
        writeStampRecord(this.#home, { stamps: this.#stamps });
      }
      this.#db.execute(`PRAGMA application_id = ${next}`);
      this.#isOwnStamp = true;
      this.#isRecorded = false;
      this.#stampedChanges = changes;
    }
    // A reader, such as a backup, can hold up the checkpoint. The next call tries again.
    if (this.#isRecorded || !this.#checkpoint()) return;
    this.#stamps = [this.stamp];
    writeStampRecord(this.#home, { stamps: this.#stamps }, false);
    this.#isRecorded = true;
  }

  /** Closes the database. SQLite by itself would leave the log of a moved file behind, with the latest changes. */
  close(): void {
    try {
      if (this.checkFile() === 'moved') this.#db.execute('PRAGMA wal_checkpoint(TRUNCATE)');
    } finally {
      this.#db.close();
      closeSync(this.#descriptor);
    }
  }

  /** Moves the write-ahead log into the main file. Returns whether all of it was moved. */
  #checkpoint(): boolean {
    const row = this.#db.get<{ busy: number; log: number; checkpointed: number }>('PRAGMA wal_checkpoint(PASSIVE)');
    return row?.busy === 0 && row.log === row.checkpointed;
  }
}
