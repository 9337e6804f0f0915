import { basename } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { lastLines } from '../../base/child-process.ts';

// These boot failures read the same on every hypervisor. `log` is what the guest and the hypervisor printed.

const LOG_HEADING = 'Its last output:\n';
const NO_OUTPUT = '(none)';

export function formatLogExcerpt(log: string): string {
  return LOG_HEADING + (lastLines(log, 8) || NO_OUTPUT);
}

/** Returns the last lines of the log that a failure's message quotes, or null if it quotes none. */
export function readLogExcerpt(message: string, lines: number): string | null {
  const log = message.split(LOG_HEADING)[1];
  return log && log !== NO_OUTPUT ? lastLines(log, lines) : null;
}

export function bootTimeoutFailure(deadlineMs: number, log: string): Failure {
  return new Failure(
    'vm_boot_timeout',
    `The virtual machine did not finish starting in ${deadlineMs / 1000} seconds. Close other heavy ` +
      `programs and try again, or allow more time with GUESTHOUSE_BOOT_SECONDS. ${formatLogExcerpt(log)}`,
  );
}

export function damagedDiskFailure(directory: string, log: string): Failure {
  return new Failure(
    'vm_disk_damaged',
    `The disk of this task's sandbox is damaged. Choose Repair, or run "guesthouse repair ${basename(directory)}": ` +
      `the chat and the collected changes are kept. ${formatLogExcerpt(log)}`,
  );
}

export function bootStoppedFailure(cause: string, remedy: string, log: string): Failure {
  return new Failure(
    'vm_boot_failed',
    `The virtual machine stopped while starting (${cause}). ${remedy} ${formatLogExcerpt(log)}`,
  );
}
