import type { HeldPath } from '../../../protocol/changes.ts';
import { type JudgedItem, judgeItems, listItems, toChangeName } from '../../folders/changes/review.ts';
import type { Copy } from '../../folders/copy.ts';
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

/** Joins what was restored and held in each copy, under the names that the changes have for users. */
export function nameRestored(
  copies: readonly Copy[],
  results: readonly (readonly [Copy, { restored: string[]; held: HeldPath[] }])[],
): { restored: string[]; held: HeldPath[] } {
  return {
    restored: results.flatMap(([copy, { restored }]) => restored.map((path) => toChangeName(copies, copy, path))),
    held: results.flatMap(([copy, { held }]) => nameHeld(copies, copy, held)),
  };
}
