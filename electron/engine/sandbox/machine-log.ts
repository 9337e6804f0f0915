import { appendFileSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { Failure, getErrorMessage } from '../../protocol/failure.ts';
import { readTextOrEmptySync, replaceFileSync } from '../base/files.ts';
import { parseJson } from '../base/json.ts';
import type { Sandbox } from './sandbox.ts';

const MAX_LOG_BYTES = 256 * 1024;
const MAX_DETAIL_LENGTH = 4000;

const MachineLogEntry = z.object({
  at: z.string(),
  task: z.string(),
  event: z.enum(['started', 'failed', 'stopped', 'lost']),
  /** The error code of a failed start. */
  code: z.string().optional(),
  detail: z.string(),
});
export type MachineLogEntry = z.infer<typeof MachineLogEntry>;

/**
 * Records when each task's sandbox started and ended, and why, as JSON Lines. Doctor's shareable reports include this
 * log, so it must never be given what a guest prints after it has started.
 */
export class MachineLog {
  readonly #path: string;

  constructor(home: string) {
    this.#path = join(home, 'machines.log');
  }

  add(task: string, event: MachineLogEntry['event'], detail: string, code?: string): void {
    const entry: MachineLogEntry = {
      at: new Date().toISOString(),
      task,
      event,
      code,
      detail: detail.slice(0, MAX_DETAIL_LENGTH),
    };
    try {
      // The line break comes first, so that a line which was cut off does not spoil the next.
      appendFileSync(this.#path, `\n${JSON.stringify(entry)}`, { mode: 0o600 });
      if (statSync(this.#path).size <= MAX_LOG_BYTES) return;
      replaceFileSync(this.#path, readFileSync(this.#path).subarray(-MAX_LOG_BYTES / 2), { mode: 0o600 });
    } catch {
      // A full disk must not make a start or a stop fail just because it could not be logged.
    }
  }

  /** Logs that a sandbox has become ready, and later logs its end. */
  recordLifetime(task: string, sandbox: Sandbox, isMeantToEnd: () => boolean): void {
    this.add(task, 'started', `${sandbox.mechanism}, on ${sandbox.newDisk ? 'a new' : 'its own'} disk.`);
    void sandbox.ended.then(() => {
      if (isMeantToEnd()) this.add(task, 'stopped', 'As asked.');
      else this.add(task, 'lost', sandbox.whyEnded?.() ?? 'It ended unasked.');
    });
  }

  /** A start that was cancelled is not logged. */
  addFailure(task: string, error: unknown): void {
    const code = error instanceof Failure ? error.code : 'internal';
    if (code !== 'stopped') this.add(task, 'failed', getErrorMessage(error), code);
  }

  /** Returns the entries oldest first, and skips damaged lines. */
  read(): MachineLogEntry[] {
    return readTextOrEmptySync(this.#path)
      .split('\n')
      .flatMap((line) => parseJson(line, MachineLogEntry) ?? []);
  }
}
