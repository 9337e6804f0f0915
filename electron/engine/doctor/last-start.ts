import type { MachineLogEntry } from '../sandbox/machine-log.ts';
import { type Finding, okFinding, problemFinding, warningFinding } from './finding.ts';

/** These failures would stop any task on this computer, and no other check detects them. */
const HOST_FAILURE_CODES = ['vm_boot_failed', 'vm_boot_timeout', 'internal'];

/** Reports the latest failed start of a task that has not started successfully since. */
export function checkLastStart(log: readonly MachineLogEntry[]): Finding {
  const startedSince = new Set<string>();
  for (const { at, task, event, code = '', detail } of log.toReversed()) {
    if (event === 'started') startedSince.add(task);
    if (event !== 'failed' || startedSince.has(task)) continue;
    const what = `The sandbox of task ${task} failed to start at ${at.slice(0, 16).replace('T', ' ')} UTC`;
    if (startedSince.size > 0) return warningFinding(`${what}. Others have started since. ${detail}`);
    return (HOST_FAILURE_CODES.includes(code) ? problemFinding : warningFinding)(
      `${what}, and none has started since. ${detail}`,
    );
  }
  return okFinding(startedSince.size > 0 ? 'The last sandbox started.' : 'No sandbox has been started yet.');
}
