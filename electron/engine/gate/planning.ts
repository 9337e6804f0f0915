import { describePlanningMismatch } from '../../protocol/agent-cautions.ts';
import { Failure } from '../../protocol/failure.ts';
import type { TaskAgent } from '../../protocol/task.ts';
import type { Database } from '../store/database.ts';
import { getTask, updateTask } from '../store/tables/tasks.ts';
import type { StoredAction } from './actions.ts';
import type { Gate } from './gate.ts';

export function checkCanPlan(agent: TaskAgent | null): void {
  if (agent) throw new Failure('usage', `${describePlanningMismatch(agent)} Ask it for a plan in your message.`);
}

/** Turns Plan first on or off. The gate judges the task's calls that have not started again. */
export function setPlanning(
  { db, gate }: { db: Database; gate: Gate },
  task: string,
  planning: boolean,
  actor: string,
): void {
  const before = getTask(db, task);
  if (before.planning === planning) return;
  if (planning) checkCanPlan(before.agent);
  gate.changePolicy(() => {
    updateTask(db, task, { planning });
    const detail = { planning, change: `Plan first ${planning ? 'on' : 'off'}` };
    gate.audit.append({ task, action: null, event: 'mode', actor, tool: null, detail });
  });
}

/** Returns the task's plan that waits for the user, or that is accepted and has yet to take effect. */
export function findOpenPlan(gate: Gate, task: string): StoredAction | undefined {
  return gate.actions.listOpen(task).find(({ subject }) => subject?.class === 'plan');
}

export function countAcceptedPlans(gate: Gate, task: string): number {
  const calls = gate.actions.listByKind(task, 'tool');
  return calls.filter(({ subject, state }) => subject?.class === 'plan' && state === 'done').length;
}
