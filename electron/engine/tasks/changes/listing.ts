import type { Held } from '../../../protocol/changes.ts';
import { type JudgedItem, judge, listItems, nameIn } from '../../folders/review.ts';
import type { Workspace } from '../../folders/workspace.ts';
import type { Gate } from '../../gate/gate.ts';

/** The task's changes as the host last saw them, each with the gate's verdict on applying it. */
export function listJudgedChanges(gate: Gate, { task, copies }: Pick<Workspace, 'task' | 'copies'>): JudgedItem[] {
  return judge(listItems(copies), gate.policy(task));
}

/** The paths of the real folders that could not be copied into the sandbox, each with the reason. */
export function listUnavailablePaths({ copies }: Pick<Workspace, 'copies'>): Held[] {
  return copies.flatMap((copy) =>
    (copy.facts.unavailable ?? []).map(({ path, reason }) => ({ path: nameIn(copies, copy, path), reason })),
  );
}
