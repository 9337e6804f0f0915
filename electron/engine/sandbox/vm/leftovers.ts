import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { removeWithRetrySync } from '../../base/held-files.ts';

/** These are a boot's SSH keys, disks that were never finished, and a state that was being saved. */
const TEMPORARY_FILES = ['seed.tar', 'disk.qcow2.new', 'copy.part', 'state.part', 'state.new'];

/** A state without metadata is unusable, and an unencrypted one must not stay where backups would pick it up. */
function hasEncryptedState(directory: string): boolean {
  try {
    return 'encryption' in JSON.parse(readFileSync(join(directory, 'state.json'), 'utf8'));
  } catch {
    return false;
  }
}

/**
 * Removes what a killed engine left in a machine's directory, which can be as large as the machine's memory. The
 * machine must not be running.
 */
export function removeMachineLeftovers(directory: string): void {
  for (const name of hasEncryptedState(directory) ? TEMPORARY_FILES : [...TEMPORARY_FILES, 'state', 'state.json']) {
    try {
      removeWithRetrySync(join(directory, name), { force: true });
    } catch {
      // A leftover only wastes space, so failing to remove it must not keep the engine from starting.
    }
  }
}
