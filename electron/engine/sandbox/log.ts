import { appendFileSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { Failure, messageOf } from '../../protocol/failure.ts';
import type { Sandbox } from './sandbox.ts';

const LARGEST_BYTES = 256 * 1024;
const LONGEST_DETAIL = 4000;

const Entry = z.object({
  at: z.string(),
  task: z.string(),
  event: z.enum(['started', 'failed', 'stopped', 'lost']),
  /** The error code of a failed start. */
  code: z.string().optional(),
  detail: z.string(),
});
export type Entry = z.infer<typeof Entry>;

/**
 * Records when each task's sandbox started and ended, and why, as JSON Lines. Doctor's shareable reports include this
 * log, so it must never be given what a guest prints after it has started.
 */
export class MachineLog {
  readonly #path: string;

  constructor(home: string) {
    this.#path = join(home, 'machines.log');
  }

  add(task: string, event: Entry['event'], detail: string, code?: string): void {
    const entry: Entry = { at: new Date().toISOString(), task, event, code, detail: detail.slice(0, LONGEST_DETAIL) };
    try {
      // The line break comes first, so that a line which was cut off does not spoil the next.
      appendFileSync(this.#path, `\n${JSON.stringify(entry)}`, { mode: 0o600 });
      if (statSync(this.#path).size <= LARGEST_BYTES) return;
      writeFileSync(`${this.#path}.new`, readFileSync(this.#path).subarray(-LARGEST_BYTES / 2), { mode: 0o600 });
      renameSync(`${this.#path}.new`, this.#path);
    } catch {
      // A full disk must not make a start or a stop fail just because it could not be logged.
    }
  }

  /** Logs that a sandbox has become ready, and later logs its end. */
  follow(task: string, sandbox: Sandbox, isMeantToEnd: () => boolean): void {
    this.add(task, 'started', `${sandbox.mechanism}, on ${sandbox.newDisk ? 'a new' : 'its own'} disk.`);
    void sandbox.ended.then(() => {
      if (isMeantToEnd()) this.add(task, 'stopped', 'As asked.');
      else this.add(task, 'lost', sandbox.whyEnded?.() ?? 'It ended unasked.');
    });
  }

  /** A start that was cancelled is not logged. */
  addFailure(task: string, error: unknown): void {
    const code = error instanceof Failure ? error.code : 'internal';
    if (code !== 'stopped') this.add(task, 'failed', messageOf(error), code);
  }

  /** Returns the entries oldest first, and skips damaged lines. */
  read(): Entry[] {
    const attempt = <T>(work: () => T[]): T[] => {
      try {
        return work();
      } catch {
        return [];
      }
    };
    return attempt(() => readFileSync(this.#path, 'utf8').split('\n')).flatMap((line) =>
      attempt(() => [Entry.parse(JSON.parse(line))]),
    );
  }
}
