import { FULL_ACCESS_MODE, ISOLATIONS } from '../../../protocol/isolation.ts';
import type { Isolation } from '../../../protocol/task.ts';
import type { Services } from '../services.ts';
import { checkNothingIsLost, holdingsOf } from './unsaved-work.ts';
import { recordOf, getTaskPolicy } from '../policy.ts';
import type { Task } from '../task.ts';
import { checkAtRest } from './impact.ts';

function audit(
  { gate }: Services,
  task: string,
  event: 'isolation' | 'mode',
  actor: string,
  from: string | null,
  to: string,
): void {
  gate.audit.append({ task, action: null, event, actor, tool: null, detail: { from, to } });
}

/** For a task that has full access from its start. */
export function recordFullAccess(context: Services, task: string, actor: string): void {
  audit(context, task, 'isolation', actor, null, 'none');
}

/** A mode that was chosen for a sandbox does not carry over to full access, unless it is stricter. */
function tighten(context: Services, task: string, actor: string): void {
  const { mode, isolation } = recordOf(context.db, task);
  if (isolation !== 'none' || mode === 'ask' || mode === FULL_ACCESS_MODE) return;
  context.db.run('UPDATE tasks SET mode = ? WHERE id = ?', FULL_ACCESS_MODE, task);
  audit(context, task, 'mode', actor, mode, FULL_ACCESS_MODE);
}

/** Call it in the transaction that makes a fork. The user has been told, if it has full access. */
export function settleFork(context: Services, task: string, actor: string): void {
  if (recordOf(context.db, task).isolation !== 'none') return;
  recordFullAccess(context, task, actor);
  tighten(context, task, actor);
}

/**
 * The user's own act, and the only way in which a task's isolation changes. The old sandbox is deleted whole, so that
 * nothing which ran in it, such as a git hook, runs again behind a weaker boundary.
 */
export async function isolate(context: Services, task: Task, to: Isolation, yes: boolean, actor: string): Promise<void> {
  const { db, gate, chat, servers, isolations } = context;
  const { id, footing } = task;
  if (recordOf(db, id).isolation === to) return;
  await isolations.check(to);
  const check = async (): Promise<void> => {
    if (!yes)
      checkNothingIsLost(
        'replaceSandbox',
        await holdingsOf(task),
        'Moving the task keeps its listed changes, and loses',
      );
    checkAtRest(task);
  };
  checkAtRest(task);
  await servers.rest(id);
  await task.reviewer.list(true);
  // What a job or a terminal has not yet handed over is collected when the sandbox stops.
  if (!task.machine.sandbox || !task.workspace.hasUncollected) await check();
  const hasAsked = task.machine.sandbox !== null && !task.workspace.hasUncollected;

  const move = async (): Promise<void> => {
    if (!hasAsked) await check();
    await footing.discard();
    checkAtRest(task);
    gate.changePolicy(() => {
      const { isolation: from } = recordOf(db, id);
      db.run('UPDATE tasks SET isolation = ?, error = NULL WHERE id = ?', to, id);
      audit(context, id, 'isolation', actor, from, to);
      tighten(context, id, actor);
      const told = `The isolation is now: ${ISOLATIONS[to].label}. The changes are kept; what was installed in the sandbox, or left outside the folders, is gone.`;
      chat.addNotice(id, 'notice', told, `${told} Commands now start in ${getTaskPolicy(db, id).cwd}.`);
    });
  };
  await footing.whileOff("The task's isolation was changed.", move, true);
  task.publish();
}
