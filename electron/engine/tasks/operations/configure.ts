import { Failure } from '../../../protocol/failure.ts';
import type { Params } from '../../../protocol/methods.ts';
import type { Mode } from '../../../protocol/modes.ts';
import { MAX_TITLE_LENGTH } from '../../../protocol/settings.ts';
import { setPlanning } from '../../gate/planning.ts';
import type { Database } from '../../store/database.ts';
import { getTask, updateTask } from '../../store/tables/tasks.ts';
import type { Caller, Services } from '../services.ts';
import { changeModel } from '../session/model-choice.ts';
import type { Task } from '../task.ts';

/** The gate judges the task's waiting actions again under the new mode. */
export function setMode({ db, gate }: Pick<Services, 'db' | 'gate'>, task: string, to: Mode, actor: string): void {
  const from = getTask(db, task).mode;
  if (from === to) return;
  gate.changePolicy(() => {
    updateTask(db, task, { mode: to });
    gate.audit.append({ task, action: null, event: 'mode', actor, tool: null, detail: { from, to } });
  });
}

export function configureTask(
  services: Pick<Services, 'db' | 'gate' | 'chat' | 'models'>,
  task: Pick<Task, 'turns' | 'publish'>,
  { task: id, mode, planning, ...choice }: Params<'task/configure'>,
  caller: Caller,
): void {
  services.db.transaction(() => {
    if (Object.values(choice).some((given) => given !== undefined)) changeModel(services, id, choice, caller.variables);
    task.turns.credentials.takeAsFallback(caller.variables);
    if (mode) setMode(services, id, mode, caller.client);
    if (planning !== undefined) setPlanning(services, id, planning, caller.client);
  });
  task.publish();
}

export function renameTask(db: Database, task: Pick<Task, 'id' | 'publish'>, title: string): void {
  const line = title.toWellFormed().replace(/\s+/g, ' ').trim();
  if (!line) throw new Failure('usage', 'The name is empty.');
  if (line.length > MAX_TITLE_LENGTH) throw new Failure('usage', `A name may have ${MAX_TITLE_LENGTH} characters.`);
  updateTask(db, task.id, { title: line });
  task.publish();
}

export function archiveTask(db: Database, task: Pick<Task, 'id' | 'turns' | 'publish'>, archived: boolean): void {
  if (archived && ['running', 'waiting'].includes(task.turns.state))
    throw new Failure('usage', 'This task is still working. Stop it first.');
  updateTask(db, task.id, { archived });
  task.publish();
}
