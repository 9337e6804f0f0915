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
  /** Of a failed start. */
  code: z.string().optional(),
  detail: z.string(),
});
export type Entry = z.infer<typeof Entry>;

/**
 * When each task's sandbox started and ended, and why, as JSON Lines. Reports are made from it, so it must never be given
 * what a guest prints once it is in use.
 */
export class MachineLog {
  readonly #path: string;

  constructor(home: string) {
    this.#path = join(home, 'machines.log');
  }

  add(task: string, event: Entry['event'], detail: string, code?: string): void {
    const entry: Entry = { at: new Date().toISOString(), task, event, code, detail: detail.slice(0, LONGEST_DETAIL) };
    try {
      // The line break comes first, so that a line which was cut off spoils no other.
      appendFileSync(this.#path, `\n${JSON.stringify(entry)}`, { mode: 0o600 });
      if (statSync(this.#path).size <= LARGEST_BYTES) return;
      writeFileSync(`${this.#path}.new`, readFileSync(this.#path).subarray(-LARGEST_BYTES / 2), { mode: 0o600 });
      renameSync(`${this.#path}.new`, this.#path);
    } catch {
      // A full disk must not fail a start or a stop for the sake of its record.
    }
  }

  /** For a sandbox that has become ready. Its end is added when it comes. */
  follow(task: string, sandbox: Sandbox, isMeantToEnd: () => boolean): void {
    this.add(task, 'started', `${sandbox.mechanism}, on ${sandbox.newDisk ? 'a new' : 'its own'} disk.`);
    void sandbox.ended.then(() => {
      if (isMeantToEnd()) this.add(task, 'stopped', 'As asked.');
      else this.add(task, 'lost', sandbox.whyEnded?.() ?? 'It ended unasked.');
    });
  }

  /** A start that was called off is no failure. */
  addFailure(task: string, error: unknown): void {
    const code = error instanceof Failure ? error.code : 'internal';
    if (code !== 'stopped') this.add(task, 'failed', messageOf(error), code);
  }

  /** Oldest first. */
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
