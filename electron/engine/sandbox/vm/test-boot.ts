import { realpath, rm } from 'node:fs/promises';
import { Failure } from '../../../protocol/failure.ts';
import { NEVER_ABORTED } from '../../base/abort.ts';
import { makeScratchDirectory } from '../../store/scratch.ts';
import type { MachineBoot, Sandbox } from '../sandbox.ts';
import { readLogExcerpt } from './boot-failures.ts';

export interface BootFault {
  timedOut: boolean;
  /** The last lines that the guest and the hypervisor printed, or else the error's own message. */
  output: string;
}

/**
 * Boots a throwaway machine with the code that boots a task's, and returns null if the engine could log in to it. That
 * takes every device that a task needs: the guest reads its image and seed, formats its disk, and answers on the link.
 */
export async function runTestBoot(
  boot: (machine: MachineBoot) => Promise<Sandbox>,
  scripts: string,
  deadlineMs: number,
): Promise<BootFault | null> {
  // Windows may name its temporary folder by short names, from which no relative path to the image would be in ASCII.
  const directory = await realpath(makeScratchDirectory());
  try {
    const network = { variables: {}, authorities: '' };
    const sandbox = await boot({ directory, scripts, network, deadlineMs, signal: NEVER_ABORTED });
    await sandbox.kill();
    return null;
  } catch (error) {
    // Any other error, such as a full disk, says nothing about the hypervisor.
    if (!(error instanceof Failure && error.code.startsWith('vm_'))) throw error;
    return { timedOut: error.code === 'vm_boot_timeout', output: readLogExcerpt(error.message, 3) ?? error.message };
  } finally {
    await rm(directory, { recursive: true, force: true, maxRetries: 5 }).catch(() => {});
  }
}
