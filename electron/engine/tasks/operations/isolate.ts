import { FULL_ACCESS_MODE, hasFullAccess, ISOLATIONS } from '../../../protocol/isolation.ts';
import type { Isolation } from '../../../protocol/task.ts';
import { checkAgentIsolation } from '../../agent/acp/choice.ts';
import { getTask, updateTask } from '../../store/tables/tasks.ts';
import { getTaskPolicy } from '../policy.ts';
import type { Services } from '../services.ts';
import type { Task } from '../task.ts';
import { setMode } from './configure.ts';
import { checkNotWorking } from './guards.ts';
import { checkNothingIsLost, findUnsavedWork } from './unsaved-work.ts';

type AuditServices = Pick<Services, 'db' | 'gate'>;

/** Records the task's present isolation in the audit log. `from` is null for a new task. */
export function auditIsolation({ db, gate }: AuditServices, task: string, from: Isolation | null, actor: string): void {
  const detail = { from, to: getTask(db, task).isolation };
  gate.audit.append({ task, action: null, event: 'isolation', actor, tool: null, detail });
}

/** A mode that was chosen for a sandbox does not carry over to full access, unless it is the stricter one. */
export function tightenModeForFullAccess(services: AuditServices, task: string, actor: string): void {
  const { mode, isolation } = getTask(services.db, task);
  if (hasFullAccess(isolation) && mode !== 'ask') setMode(services, task, FULL_ACCESS_MODE, actor);
}

/**
 * The only way in which a task's isolation changes, and only the user can ask for it. The old sandbox is deleted whole,
 * so that nothing which ran in it, such as a git hook, runs again behind a weaker boundary.
 */
export async function changeIsolation(
  services: Pick<Services, 'db' | 'gate' | 'chat' | 'servers' | 'agent' | 'isolations'>,
  task: Task,
  to: Isolation,
  yes: boolean,
  actor: string,
): Promise<void> {
  const { db, gate, chat, servers, isolations } = services;
  const { id, machine, workspace } = task;
  if (getTask(db, id).isolation === to) return;
  checkAgentIsolation(getTask(db, id).agent, to);
  await isolations.assertAvailable(to, { project: getTask(db, id).project });
  const checkSafe = async (): Promise<void> => {
    const heading = 'Moving the task keeps its listed changes, and loses';
    if (!yes) checkNothingIsLost('replaceSandbox', await findUnsavedWork(task), heading);
    checkNotWorking(task);
  };
  checkNotWorking(task);
  await servers.closeIdleSessions(id);
  await services.agent.release(id);
  await task.reviewer.refresh();
  // While a job or a terminal has uncollected work, the losses are known only after the stop, which collects it.
  if (!machine.sandbox || !workspace.hasUncollected) await checkSafe();
  const wasCheckedLive = machine.sandbox !== null && !workspace.hasUncollected;

  await machine.whileOff('stop', "The task's isolation was changed.", async () => {
    if (!wasCheckedLive) await checkSafe();
    await task.disk.discard();
    checkNotWorking(task);
    gate.changePolicy(() => {
      const from = getTask(db, id).isolation;
      updateTask(db, id, { isolation: to, error: null });
      auditIsolation(services, id, from, actor);
      tightenModeForFullAccess(services, id, actor);
      const notice = `The isolation is now: ${ISOLATIONS[to].label}. The changes are kept; what was installed in the sandbox, or left outside the folders, is gone.`;
      chat.addNotice(id, 'notice', notice, `${notice} Commands now start in ${getTaskPolicy(db, id).cwd}.`);
    });
  });
  task.publish();
}
