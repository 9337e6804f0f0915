import type { Copy } from '../copy.ts';
import type { PathState } from '../state/reconcile.ts';
import { asFile } from '../state/version.ts';

/** Finds the changes whose stored bytes are missing or damaged, and cannot be restored from the real folder. */
export async function findDamagedChanges(copy: Copy): Promise<PathState[]> {
  const damaged: PathState[] = [];
  for (const state of copy.ledger.changed()) {
    const file = asFile(state.copy);
    if (file && !(await copy.preserveVersion(state.path, file))) damaged.push(state);
  }
  return damaged;
}

/** Whether the sandbox has the task's version, so that it can be collected again. */
export function isInSandbox(state: PathState): boolean {
  return state.guest === state.copy;
}
