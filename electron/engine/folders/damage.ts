import type { Copy } from './copy.ts';
import type { PathState } from './reconcile.ts';
import { asFile } from './version.ts';

/** The changes whose stored bytes are missing or damaged, and are not in the real folder either. */
export async function damagedChanges(copy: Copy): Promise<PathState[]> {
  const damaged: PathState[] = [];
  for (const state of copy.ledger.changed()) {
    const file = asFile(state.copy);
    if (file && !(await copy.preserve(state.path, file))) damaged.push(state);
  }
  return damaged;
}

/** Whether the sandbox has the task's version, so that it can be collected again. */
export function isInSandbox(state: PathState): boolean {
  return state.guest === state.copy;
}
