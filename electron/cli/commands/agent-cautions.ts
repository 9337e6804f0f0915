import { AGENT_RULES_CAUTION } from '../../protocol/agent-cautions.ts';
import type { Task } from '../../protocol/task.ts';
import { call } from '../connection.ts';
import { printNote } from '../output.ts';

/** Returns the named task, or else all that are not archived. It reads no chats. */
async function listAffectedTasks(id: string | undefined): Promise<Task[]> {
  return (await call('task/list', {})).filter((task) => (id === undefined ? !task.archived : task.id === id));
}

/** Says how far rules hold, if the task has an ACP agent. Without a task, it does so if any task has one. */
export async function warnOfAgentRules(task?: string): Promise<void> {
  if ((await listAffectedTasks(task)).some(({ agent }) => agent)) printNote(AGENT_RULES_CAUTION);
}

export async function warnOfSubscriptionLimits(): Promise<void> {
  if ((await listAffectedTasks(undefined)).some(({ agent }) => agent?.subscription))
    printNote('No limit holds for a task with a subscription, whose agent talks to its vendor directly.');
}
