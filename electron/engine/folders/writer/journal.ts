import { randomBytes } from 'node:crypto';
import type { Database } from '../../store/database.ts';
import type { Copy } from '../copy.ts';
import { joinPath, parentOf } from '../names.ts';
import { applied, hostSeen, undone } from '../reconcile.ts';
import type { Version } from '../version.ts';
import type { Step } from './plan.ts';
import type { Written } from './step.ts';

interface StepRow {
  number: number;
  owner: number;
  path: string;
  before: Version;
  after: Version;
  implied: number;
  folderMode: number | null;
}

export interface NumberedStep extends Step {
  number: number;
}

/** One apply or undo. Its steps are on the disk before the first is carried out, and only those that happened stay. */
export class Journal {
  readonly #db: Database;
  readonly id: number;
  readonly undoes: number | null;
  readonly #nonce: string;

  private constructor(db: Database, row: { id: number; undoes: number | null; nonce: string }) {
    this.#db = db;
    this.id = row.id;
    this.undoes = row.undoes;
    this.#nonce = row.nonce;
  }

  static begin(db: Database, task: string, steps: readonly Step[], undoes: number | null): Journal {
    return db.transaction(() => {
      const nonce = randomBytes(6).toString('hex');
      const sql = 'INSERT INTO writes (task, undoes, nonce, created_at) VALUES (?, ?, ?, ?) RETURNING id';
      const { id } = db.get(sql, task, undoes, nonce, Date.now()) as { id: number };
      for (const [number, step] of steps.entries()) {
        const { copy, path, before, after, implied, folderMode } = step;
        db.run(
          'INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)',
          id,
          number,
          copy.id,
          path,
          before,
          after,
          Number(implied),
          folderMode,
        );
      }
      return new Journal(db, { id, undoes, nonce });
    });
  }

  /** Those that a crash cut off. */
  static unfinished(db: Database, task: string): Journal[] {
    const sql = 'SELECT * FROM writes WHERE task = ? AND EXISTS (SELECT 1 FROM steps WHERE write = id AND NOT done)';
    return db.all<{ id: number; undoes: number | null; nonce: string }>(sql, task).map((row) => new Journal(db, row));
  }

  /** The apply that an undo takes back: the latest, but those with only hopeless paths left come after all others. */
  static latest(db: Database, task: string): Journal | null {
    const sql = `SELECT * FROM writes WHERE task = ? AND undoes IS NULL
      AND EXISTS (SELECT 1 FROM steps WHERE write = id AND done AND NOT implied) ORDER BY exhausted, id DESC LIMIT 1`;
    const row = db.get<{ id: number; undoes: null; nonce: string }>(sql, task);
    return row ? new Journal(db, row) : null;
  }

  steps(copies: readonly Copy[], done: boolean): NumberedStep[] {
    const sql = `SELECT number, owner, path, before, after, implied, folder_mode AS folderMode FROM steps
      WHERE write = ? AND done = ? ORDER BY number`;
    return this.#db.all<StepRow>(sql, this.id, Number(done)).flatMap(({ owner, ...row }) => {
      const copy = copies.find(({ id }) => id === owner);
      return copy ? [{ ...row, copy, implied: row.implied === 1, backup: true }] : [];
    });
  }

  temporaryFor({ path, number }: NumberedStep): string {
    return joinPath(parentOf(path), `.guesthouse-${this.#nonce}-${number}.tmp`);
  }

  /** Moves the ledger and the journal on together. A step without a result did not happen. */
  record(results: readonly (readonly [NumberedStep, Written | null])[]): void {
    const db = this.#db;
    db.transaction(() => {
      for (const [step, written] of results) {
        const { copy, path, number } = step;
        if (written && !step.implied) {
          const moved = this.undoes === null ? applied : undone;
          // Where the user had done the same by hand, it is an edit of theirs like any other.
          copy.ledger.update(path, (state) =>
            written.wrote ? moved(state, written.version) : hostSeen(state, written.version, null),
          );
        }
        if (written && this.undoes !== null) {
          db.run(
            'DELETE FROM steps WHERE write = ? AND owner = ? AND path = ? AND before IS ? AND after IS ?',
            this.undoes,
            copy.id,
            path,
            step.after,
            step.before,
          );
        }
        if (written?.wrote && this.undoes === null) {
          db.run(
            'UPDATE steps SET done = 1, after = ? WHERE write = ? AND number = ?',
            written.version,
            this.id,
            number,
          );
        } else {
          db.run('DELETE FROM steps WHERE write = ? AND number = ?', this.id, number);
        }
      }
      db.run(
        'DELETE FROM writes WHERE id IN (?, ?) AND NOT EXISTS (SELECT 1 FROM steps WHERE write = writes.id)',
        this.id,
        this.undoes,
      );
    });
  }

  forget(): void {
    this.#db.run('DELETE FROM writes WHERE id = ?', this.id);
  }

  markExhausted(exhausted: boolean): void {
    this.#db.run('UPDATE writes SET exhausted = ? WHERE id = ?', Number(exhausted), this.id);
  }
}
