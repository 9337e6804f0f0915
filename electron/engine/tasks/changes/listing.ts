import type { HeldPath } from '../../../protocol/changes.ts';
import { foldIntoChanges } from '../../folders/changes/fold.ts';
import { findRenames, type Moves } from '../../folders/changes/moves.ts';
import { type JudgedItem, judgeItems, listItems, toChangeName } from '../../folders/changes/review.ts';
import type { Copy } from '../../folders/copy.ts';
import type { PathState } from '../../folders/state/reconcile.ts';
import { timeInCopy } from '../../folders/state/version-times.ts';
import type { Workspace } from '../../folders/workspace.ts';
import type { Gate } from '../../gate/gate.ts';

/** The task's changes as the host last saw them, each with the gate's verdict on applying it. */
export function listJudgedChanges(gate: Gate, { task, copies }: Pick<Workspace, 'task' | 'copies'>): JudgedItem[] {
  return judgeItems(listItems(copies), gate.getPolicy(task));
}

/** Gives paths of one copy the names that they have for users. */
export function nameHeld(copies: readonly Copy[], copy: Copy, held: readonly HeldPath[] = []): HeldPath[] {
  return held.map(({ path, reason }) => ({ path: toChangeName(copies, copy, path), reason }));
}

/** The paths of the real folders that could not be copied into the sandbox, each with the reason. */
export function listUnavailablePaths({ copies }: Pick<Workspace, 'copies'>): HeldPath[] {
  return copies.flatMap((copy) => nameHeld(copies, copy, copy.facts.unavailable));
}

/** What was left in the sandbox and has not been pulled, each with the reason. */
export function listLeftPaths({ copies }: Pick<Workspace, 'copies'>): HeldPath[] {
  return copies.flatMap((copy) => {
    const left = copy.facts.left?.filter(({ path }) => !copy.ledger.get(path).pulled);
    return nameHeld(copies, copy, left);
  });
}

/** Lists the changes that a restore made to these paths. `earlier` holds the copy's changed paths as they were before. */
function listRestoredChanges(copy: Copy, paths: readonly string[], earlier: readonly PathState[]): string[] {
  const replaced = new Map(earlier.map((state) => [state.path, state]));
  const changed = [...new Set(paths)].map((path) => {
    const [now, was] = [copy.ledger.get(path), replaced.get(path)];
    // Renames are found between a state's base and its copy, so the version that was replaced stands in for the base.
    const state = was ? { ...now, base: was.copy, time: timeInCopy(copy, was) ?? now.time } : now;
    return { path, before: state.base, after: state.copy, state };
  });
  const findSources = (listed: readonly { state: PathState }[]): Moves =>
    findRenames(
      copy,
      listed.map(({ state }) => state),
    );
  return foldIntoChanges(changed, findSources).map(({ change }) => change.path);
}

/**
 * Runs `restore`, which puts earlier versions into the copies. Returns the changes that this made to them and the paths
 * that it held, under the names that they have for users.
 */
export function nameRestored(
  copies: readonly Copy[],
  restore: () => readonly (readonly [Copy, { restored: string[]; held: HeldPath[] }])[],
): { restored: string[]; held: HeldPath[] } {
  const earlier = copies.map((copy) => [copy, copy.ledger.changed()] as const);
  const results = restore();
  const restored = earlier.flatMap(([copy, states]) => {
    const paths = results.flatMap(([each, result]) => (each === copy ? result.restored : []));
    return listRestoredChanges(copy, paths, states).map((path) => toChangeName(copies, copy, path));
  });
  return { restored, held: results.flatMap(([copy, { held }]) => nameHeld(copies, copy, held)) };
}
