import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';

/** A start's keys, a disk that never got its name, and a state that was being saved. */
const HALF_MADE = ['seed.tar', 'disk.qcow2.new', 'copy.part', 'state.part', 'state.new'];

/** Memory that was never vouched for is of no use, and memory in the clear must not stay where backups find it. */
function hasEncryptedState(directory: string): boolean {
  try {
    return 'encryption' in JSON.parse(readFileSync(join(directory, 'state.json'), 'utf8'));
  } catch {
    return false;
  }
}

/** Removes what a killed engine left in a machine's directory, which can be as large as its memory. It must not be running. */
export function sweepMachine(directory: string): void {
  for (const name of hasEncryptedState(directory) ? HALF_MADE : [...HALF_MADE, 'state', 'state.json']) {
    try {
      rmSync(join(directory, name), { force: true });
    } catch {
      // It only takes room, and must not keep the engine from starting.
    }
  }
}
