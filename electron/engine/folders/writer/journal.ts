import { randomBytes } from 'node:crypto';
import type { Database } from '../../store/database.ts';
import type { Copy } from '../copy.ts';
import { ancestorsOf, joinPath, parentOf } from '../names.ts';
import { applied, discarded, hostSeen, isChanged, type PathState, undone } from '../reconcile.ts';
import { asFile, FOLDER, type Version } from '../version.ts';
import { appliedMode, type Step } from './plan.ts';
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

/** Null: the step did not happen. `unsure`: it may have, so its backup is kept and an undo looks at it. */
export type Outcome = Written | null | 'unsure';

/** A scan finds a deletion only by way of folders that the ledger knows of, so it must know of just those there are. */
function noteSurroundings({ copy: { ledger }, path, before, implied }: Step, { version }: Written): void {
  if (before === FOLDER) {
    for (const below of ledger.descendants(path))
      if (below.host !== null && !below.pulled) ledger.update(below.path, (state) => hostSeen(state, null, null));
  }
  if (version === null || implied || ledger.get(path).pulled) return;
  for (const parent of ancestorsOf(path))
    if (ledger.get(parent).host !== FOLDER) ledger.update(parent, (state) => hostSeen(state, FOLDER, null));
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

  /** The apply that this is, or that it takes back. */
  apply(): Journal {
    return new Journal(this.#db, { id: this.undoes ?? this.id, undoes: null, nonce: this.#nonce });
  }

  hasChanges(): boolean {
    return this.#db.get('SELECT 1 FROM steps WHERE write = ? AND NOT implied LIMIT 1', this.id) !== undefined;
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

  /** Moves the ledger and the journal on together. */
  record(results: readonly (readonly [NumberedStep, Outcome])[]): void {
    const db = this.#db;
    db.transaction(() => {
      for (const [step, outcome] of results) {
        const { copy, path, number } = step;
        const written = outcome === 'unsure' ? null : outcome;
        if (written && !step.implied) copy.ledger.update(path, (state) => this.#moved(state, step, written));
        if (written) noteSurroundings(step, written);
        if (written && this.undoes !== null) {
          const sql = 'DELETE FROM steps WHERE write = ? AND owner = ? AND path = ? AND before IS ? AND after IS ?';
          db.run(sql, this.undoes, copy.id, path, step.after, step.before);
        }
        if (this.undoes === null && (written?.wrote || outcome === 'unsure')) {
          const sql = 'UPDATE steps SET done = 1, after = ? WHERE write = ? AND number = ?';
          db.run(sql, written ? written.version : step.after, this.id, number);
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

  /** It goes to the back of the line, so that one path that is held for good bars the way to no other apply. */
  markExhausted(exhausted: boolean): void {
    const sql = 'UPDATE writes SET exhausted = ? * (SELECT max(exhausted) + 1 FROM writes) WHERE id = ?';
    this.#db.run(sql, Number(exhausted), this.id);
  }

  #moved(state: PathState, { copy, before, after }: Step, { version, wrote }: Written): PathState {
    // Where the user had done the same by hand, it is an edit of theirs like any other.
    if (!wrote) return hostSeen(state, version, null);
    if (this.undoes === null) {
      const mode = asFile(before) && asFile(state.copy)?.mode;
      // Hunks leave the permissions alone, so the task's change to those is still to be decided.
      const modeIsLeft = typeof mode === 'number' && appliedMode(before, mode) !== asFile(after)?.mode;
      return modeIsLeft ? { ...applied(state, version), copy: state.copy } : applied(state, version);
    }
    // The last scan may be older than the writer's own look.
    const next = undone(hostSeen(state, before, null), version);
    const file = isChanged(next) && asFile(next.copy);
    // Without a backup it was not the writer that took the task's version away, and it cannot come back as a change.
    return file && !copy.stores.blobs.has(file.hash) ? discarded(next) : next;
  }
}
