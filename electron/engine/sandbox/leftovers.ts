import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';

/** A start's keys, a disk that never got its name, and a state that was being saved. */
const HALF_MADE = ['seed.tar', 'disk.qcow2.new', 'copy.part', 'state.part', 'state.new'];

/** Removes what a killed engine left in a machine's directory, which can be as large as its memory. It must not be running. */
export function sweepMachine(directory: string): void {
  const isVouchedFor = existsSync(join(directory, 'state.json'));
  for (const name of isVouchedFor ? HALF_MADE : [...HALF_MADE, 'state']) {
    try {
      rmSync(join(directory, name), { force: true });
    } catch {
      // It only takes room, and must not keep the engine from starting.
    }
  }
}
