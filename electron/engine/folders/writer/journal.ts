import { randomBytes } from 'node:crypto';
import type { Database } from '../../store/database.ts';
import type { Copy } from '../copy.ts';
import { ancestorsOf, joinPath, parentOf } from '../state/paths.ts';
import { afterApply, afterDiscard, afterUndo, isChanged, type PathState, withHostVersion } from '../state/reconcile.ts';
import { asFile, FOLDER, type Version } from '../state/version.ts';
import type { TemporaryNames } from './displace.ts';
import { appliedMode, pathKey, type Step, type StepDetails, type StepResult } from './plan.ts';

interface WriteRow {
  id: number;
  undoes: number | null;
  nonce: string;
  number: number | null;
  roots: string;
  created_at: number;
}

interface StepRow {
  number: number;
  owner: number;
  path: string;
  before: Version;
  after: Version;
  implied: number;
  details: string;
}

export interface NumberedStep extends Step {
  number: number;
}

/**
 * Null means that the step did not happen. `unsure` means that it may have, so its backup is kept and an undo checks
 * it.
 */
export type StepOutcome = StepResult | null | 'unsure';

export function hasHappened(outcome: StepOutcome | undefined): outcome is StepResult {
  return Boolean(outcome) && outcome !== 'unsure';
}

const STATES = { planned: 'NOT done', written: 'done AND NOT undone', undone: 'undone' };
/**
 * Selects a write's steps in the folders that the task still has. The steps of a removed folder are in the trash with
 * it.
 */
const OWN_STEPS =
  'SELECT 1 FROM steps JOIN copies ON copies.id = owner AND copies.task = writes.task WHERE write = writes.id';

// A scan finds deletions only inside folders that the ledger knows, so those must be exactly the folders that exist.

function forgetFolderContents({ copy: { ledger }, path }: Step): void {
  for (const below of ledger.descendants(path))
    if (below.host !== null && !below.pulled) ledger.update(below.path, (state) => withHostVersion(state, null, null));
}

/** Records the folders above a written path. Returns false, and does nothing, if scans leave that path out. */
function recordParents({ copy: { ledger }, path, implied }: Step): boolean {
  if (implied || ledger.get(path).pulled) return false;
  for (const parent of ancestorsOf(path))
    if (ledger.get(parent).host !== FOLDER) ledger.update(parent, (state) => withHostVersion(state, FOLDER, null));
  return true;
}

/**
 * The stored record of one apply or undo. All its steps are saved before the first is carried out, so that recovery can
 * follow a crash. Afterwards, only the steps of an apply that happened are kept, as its undo data.
 */
export class Journal {
  readonly #db: Database;
  readonly #nonce: string;
  readonly id: number;
  readonly undoes: number | null;
  /** An apply's number within its task, from 1. An undo has none. */
  readonly number: number | null;
  readonly createdAt: number;
  /** The identity that each copy's real folder had when the write began, by the copy's id. */
  readonly roots: Record<number, string>;

  private constructor(db: Database, row: WriteRow) {
    this.#db = db;
    this.#nonce = row.nonce;
    this.id = row.id;
    this.undoes = row.undoes;
    this.number = row.number;
    this.createdAt = row.created_at;
    this.roots = JSON.parse(row.roots);
  }

  static begin(
    db: Database,
    task: string,
    steps: readonly Step[],
    undoes: number | null,
    roots: Journal['roots'],
  ): Journal {
    return db.transaction(() => {
      const sql = `INSERT INTO writes (task, undoes, nonce, created_at, roots, number)
        SELECT ?1, ?2, ?3, ?4, ?5, iif(?2 IS NULL, coalesce(max(number), 0) + 1, NULL) FROM writes WHERE task = ?1 RETURNING *`;
      const row = db.get(
        sql,
        task,
        undoes,
        randomBytes(6).toString('hex'),
        Date.now(),
        JSON.stringify(roots),
      ) as WriteRow;
      for (const [number, { copy, path, before, after, implied, details }] of steps.entries()) {
        db.run(
          'INSERT INTO steps (write, number, owner, path, before, after, implied, details) VALUES (?, ?, ?, ?, ?, ?, ?, ?)',
          ...[row.id, number, copy.id, path, before, after, Number(implied), JSON.stringify(details)],
        );
      }
      return new Journal(db, row);
    });
  }

  static #select(db: Database, task: string, condition: string): Journal[] {
    return db
      .all<WriteRow>(`SELECT * FROM writes WHERE task = ? AND ${condition}`, task)
      .map((row) => new Journal(db, row));
  }

  /** Lists the writes that were interrupted and await recovery. */
  static listUnfinished(db: Database, task: string): Journal[] {
    return Journal.#select(db, task, `EXISTS (${OWN_STEPS} AND NOT done)`);
  }

  /** Lists the writes that may have left temporary files in a directory that was missing during their recovery. */
  static listNeedingCleanup(db: Database, task: string): Journal[] {
    return Journal.#select(db, task, 'untidy');
  }

  /** Lists the task's applies, newest first, whether they have been undone or not. */
  static listApplies(db: Database, task: string): Journal[] {
    return Journal.#select(
      db,
      task,
      `undoes IS NULL AND EXISTS (${OWN_STEPS} AND done AND NOT implied) ORDER BY id DESC`,
    );
  }

  /** Finds the newest apply that has not been completely undone. */
  static findLatestUndoable(db: Database, task: string): Journal | null {
    const condition = `undoes IS NULL AND EXISTS (${OWN_STEPS} AND ${STATES.written} AND NOT implied) ORDER BY id DESC LIMIT 1`;
    return Journal.#select(db, task, condition)[0] ?? null;
  }

  /**
   * The id of the latest apply or undo of any task, or 0. It is null while that write is under way. The steps of
   * `knownFinished` are not read again.
   */
  static lastFinishedId(db: Database, knownFinished: number): number | null {
    const id = db.value<number>('SELECT max(id) FROM writes') ?? 0;
    if (id === knownFinished) return id;
    return db.get('SELECT 1 FROM steps WHERE write = ? AND NOT done LIMIT 1', id) ? null : id;
  }

  /** Returns the apply that this write undoes, or this write if it is an apply. */
  getApply(): Journal {
    if (this.undoes === null) return this;
    return new Journal(this.#db, this.#db.get('SELECT * FROM writes WHERE id = ?', this.undoes) as WriteRow);
  }

  hasChanges(): boolean {
    return this.#db.get('SELECT 1 FROM steps WHERE write = ? AND NOT implied AND NOT undone', this.id) !== undefined;
  }

  steps(copies: readonly Copy[], state: keyof typeof STATES): NumberedStep[] {
    const sql = `SELECT number, owner, path, before, after, implied, details FROM steps
      WHERE write = ? AND ${STATES[state]} ORDER BY number`;
    return this.#db.all<StepRow>(sql, this.id).flatMap(({ owner, ...row }) => {
      const copy = copies.find(({ id }) => id === owner);
      return copy ? [{ ...row, copy, implied: row.implied === 1, backup: true, details: JSON.parse(row.details) }] : [];
    });
  }

  temporaryNames({ path, number }: NumberedStep): TemporaryNames {
    const name = (ending: string): string =>
      joinPath(parentOf(path), `.guesthouse-${this.#nonce}-${number}${ending}.tmp`);
    const mark = `${this.#nonce.slice(0, 4)}${number}`;
    return { staged: name(''), swapped: name('.swap'), removed: name('.old'), rewriting: name('.rewrite'), mark };
  }

  /** Records the outcomes of steps in the journal and the ledger, in one transaction. */
  record(results: readonly (readonly [NumberedStep, StepOutcome])[]): void {
    const db = this.#db;
    db.transaction(() => {
      // This is the directory of the previous step, if the ledger is known to have it and its ancestors.
      let recorded: string | null = null;
      for (const [step, outcome] of results) {
        const { copy, path, number } = step;
        const written = outcome === 'unsure' ? null : outcome;
        if (written && !step.implied) copy.ledger.update(path, (state) => this.#stateAfterStep(state, step, written));
        if (written && step.before === FOLDER) forgetFolderContents(step);
        const directory = pathKey(copy, parentOf(path));
        if (recorded !== directory) recorded = written?.version && recordParents(step) ? directory : null;
        if (written && this.undoes !== null) {
          const sql = `UPDATE steps SET undone = 1, details = json_patch(details, ?)
            WHERE write = ? AND owner = ? AND path = ? AND before IS ? AND after IS ?`;
          const details: StepDetails = { foundByUndo: written.found ?? step.details.found };
          db.run(sql, JSON.stringify(details), this.undoes, copy.id, path, step.after, step.before);
        }
        if (this.undoes === null && (written?.wrote || outcome === 'unsure')) {
          const details = JSON.stringify({
            ...step.details,
            give: undefined,
            // If the rename fell back to a copy and a deletion, the deleted file's backup is ordinary undo data.
            rename: written?.found ? undefined : step.details.rename,
            found: written?.found ?? step.details.found,
          });
          const sql = 'UPDATE steps SET done = 1, after = ?, details = ? WHERE write = ? AND number = ?';
          db.run(sql, written ? written.version : step.after, details, this.id, number);
        } else {
          db.run('DELETE FROM steps WHERE write = ? AND number = ?', this.id, number);
        }
      }
      this.#dropIfEmpty();
    });
  }

  /** Records that these steps no longer need undoing. */
  markUndone(steps: readonly NumberedStep[]): void {
    this.#db.transaction(() => {
      for (const { number } of steps)
        this.#db.run('UPDATE steps SET undone = 1 WHERE write = ? AND number = ?', this.id, number);
    });
  }

  /** Deletes the steps that an apply rolled back itself, since they are not part of its history. */
  forgetUndone(): void {
    this.#db.run('DELETE FROM steps WHERE write = ? AND undone', this.id);
    this.#dropIfEmpty();
  }

  setNeedsCleanup(needsCleanup: boolean): void {
    this.#db.run('UPDATE writes SET untidy = ? WHERE id = ?', Number(needsCleanup), this.id);
  }

  #dropIfEmpty(): void {
    this.#db.run(
      'DELETE FROM writes WHERE id = ? AND NOT EXISTS (SELECT 1 FROM steps WHERE write = writes.id)',
      this.id,
    );
  }

  #stateAfterStep(state: PathState, { copy, before, after, details }: Step, { version, wrote }: StepResult): PathState {
    // The user had already made the same change by hand, so it counts as an edit of theirs.
    if (!wrote) return withHostVersion(state, version, null);
    const modified = details.give?.times?.modified;
    const dated = modified ? { ...state, time: Number(modified) / 1e6, timeUnsent: true } : state;
    if (this.undoes === null) {
      const mode = asFile(before) && asFile(state.copy)?.mode;
      // Applying hunks leaves the permissions alone, so the task's change of permissions is still to be decided.
      const modeIsLeft = typeof mode === 'number' && appliedMode(before, mode) !== asFile(after)?.mode;
      return modeIsLeft ? { ...afterApply(dated, version), copy: state.copy } : afterApply(dated, version);
    }
    // The writer has just seen `before` in the real folder, which the last scan may not have.
    const next = afterUndo(withHostVersion(dated, before, null), version);
    const file = isChanged(next) && asFile(next.copy);
    // If the task's version has no backup, something other than the writer removed it, and it cannot become a change
    // again.
    return file && !copy.stores.blobs.has(file.hash) ? afterDiscard(next) : next;
  }
}

/** Finds the latest step that was carried out at a path, whether or not it has been undone since. */
export function findLastStep(
  { id, stores }: Copy,
  path: string,
): (Pick<Step, 'before' | 'after' | 'details'> & { isUndone: boolean }) | null {
  const sql = `SELECT before, after, undone, details FROM steps
    WHERE owner = ? AND path = ? AND done ORDER BY write DESC, number DESC LIMIT 1`;
  const row = stores.db.get<Pick<StepRow, 'before' | 'after' | 'details'> & { undone: number }>(sql, id, path);
  if (!row) return null;
  return { before: row.before, after: row.after, details: JSON.parse(row.details), isUndone: row.undone === 1 };
}

/** The version that the latest apply which has not been undone wrote at a path. It is undefined if there is none. */
export function findAppliedVersion({ id, stores }: Copy, path: string): Version | undefined {
  const sql = `SELECT after FROM steps WHERE owner = ? AND path = ? AND done AND NOT undone
    ORDER BY write DESC, number DESC LIMIT 1`;
  return stores.db.value(sql, id, path);
}

/** Lists the steps carried out at a path. A merge is made on the host, so its version has no time from the sandbox. */
export function listStepsAt(
  { id, stores }: Copy,
  path: string,
): { before: Version; after: Version; fromSandbox: number }[] {
  const sql = `SELECT before, after, times.version NOTNULL AS fromSandbox FROM steps
    LEFT JOIN version_times AS times ON times.owner = steps.owner AND times.path = steps.path AND version = after
    WHERE steps.owner = ? AND steps.path = ? AND done`;
  return stores.db.all(sql, id, path);
}

export function hasStepsAt({ id, stores }: Copy, path: string): boolean {
  return stores.db.get('SELECT 1 FROM steps WHERE owner = ? AND path = ?', id, path) !== undefined;
}

/**
 * Whether an undo has restored this version at the path, which makes it the user's own version from before the task.
 */
export function wasRestoredByUndo({ id, stores }: Copy, path: string, version: Version): boolean {
  const sql = 'SELECT 1 FROM steps WHERE owner = ? AND path = ? AND undone AND before = ?';
  return stores.db.get(sql, id, path, version) !== undefined;
}
