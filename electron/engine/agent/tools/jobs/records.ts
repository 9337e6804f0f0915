import { Failure } from '../../../../protocol/failure.ts';
import { type Job, PROCESS_LIMITS } from '../../../../protocol/jobs-and-terminals.ts';
import type { Database } from '../../../store/database.ts';
import { JobLog } from './log.ts';

const MAX_LISTED_COMMAND_LENGTH = 300;

export type JobEnding = Pick<Job, 'state' | 'status' | 'reason'>;

export interface JobRecord extends Omit<Job, 'programs'> {
  /** The chat position of the call that started the job, or null for a job of the user's. */
  position: number | null;
  /** This is 1 once the model has been told of the job's end. */
  told: number;
}

/** One task's rows in the table `jobs`. */
export class JobRecords {
  readonly #db: Database;
  readonly #task: string;

  constructor(db: Database, task: string) {
    this.#db = db;
    this.#task = task;
  }

  all(): JobRecord[] {
    const sql = `SELECT number, origin, position, state, status, reason, told, started_at AS startedAt,
      iif(length(command) > ?1, substr(command, 1, ?1) || '…', command) AS command
      FROM jobs WHERE task = ?2 ORDER BY number`;
    return this.#db.all<JobRecord>(sql, MAX_LISTED_COMMAND_LENGTH, this.#task);
  }

  /** Adds a job and returns its number. It also deletes the oldest jobs that are not in `running`. */
  insert(command: string, origin: Job['origin'], position: number | null, running: readonly number[]): number {
    const numbers = this.all().map(({ number }) => number);
    const number = (numbers.at(-1) ?? 0) + 1;
    this.#db.transaction(() => {
      for (const old of numbers.filter((each) => !running.includes(each)).slice(0, -PROCESS_LIMITS.endedJobs))
        this.#db.run('DELETE FROM jobs WHERE task = ? AND number = ?', this.#task, old);
      this.#db.run(
        'INSERT INTO jobs (task, number, origin, position, told, started_at, command) VALUES (?, ?, ?, ?, ?, ?, ?)',
        ...[this.#task, number, origin, position, Number(origin === 'user'), Date.now(), command],
      );
    });
    return number;
  }

  getCommand(number: number): string {
    return this.#read(number, 'command');
  }

  getLog(number: number): JobLog {
    return new JobLog(this.#read(number, 'output'), this.#read(number, 'length'));
  }

  getLocationNote(number: number): string {
    return this.#read(number, 'whereabouts');
  }

  /** Returns how far an agent has read the job's output. */
  getReadOffset(number: number, agent: string): number {
    return this.#getReadOffsets(number)[agent] ?? 0;
  }

  saveReadOffset(number: number, agent: string, place: number): void {
    this.#update(number, 'places = ?', JSON.stringify({ ...this.#getReadOffsets(number), [agent]: place }));
  }

  saveOutput(number: number, log: JobLog, whereabouts: string): void {
    this.#update(number, 'output = ?, length = ?, whereabouts = ?', log.tail, log.length, whereabouts);
  }

  saveEnding(number: number, { state, status, reason }: JobEnding): void {
    this.#update(number, 'state = ?, status = ?, reason = ?', state, status, reason);
  }

  markTold(number: number): void {
    this.#update(number, 'told = 1');
  }

  #getReadOffsets(number: number): Record<string, number> {
    return JSON.parse(this.#read(number, 'places'));
  }

  #read<T>(number: number, column: string): T {
    const value = this.#db.value<T>(`SELECT ${column} FROM jobs WHERE task = ? AND number = ?`, this.#task, number);
    if (value === undefined) throw createNoSuchJobError(number);
    return value;
  }

  #update(number: number, assignments: string, ...values: (string | number | null)[]): void {
    this.#db.run(`UPDATE jobs SET ${assignments} WHERE task = ? AND number = ?`, ...values, this.#task, number);
  }
}

export function createNoSuchJobError(number: number): Failure {
  return new Failure('not_found', `This task has no job ${number}.`);
}
