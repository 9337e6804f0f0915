import type { HeldPath } from '../../../protocol/changes.ts';
import { type JudgedItem, judgeItems, listItems, toChangeName } from '../../folders/changes/review.ts';
import type { Workspace } from '../../folders/workspace.ts';
import type { Gate } from '../../gate/gate.ts';

/** The task's changes as the host last saw them, each with the gate's verdict on applying it. */
export function listJudgedChanges(gate: Gate, { task, copies }: Pick<Workspace, 'task' | 'copies'>): JudgedItem[] {
  return judgeItems(listItems(copies), gate.getPolicy(task));
}

/** The paths of the real folders that could not be copied into the sandbox, each with the reason. */
export function listUnavailablePaths({ copies }: Pick<Workspace, 'copies'>): HeldPath[] {
  return copies.flatMap((copy) =>
    (copy.facts.unavailable ?? []).map(({ path, reason }) => ({ path: toChangeName(copies, copy, path), reason })),
  );
}
