import { Failure } from '../../../protocol/failure.ts';
import type { Params } from '../../../protocol/methods.ts';
import { setPlanning } from '../../gate/planning.ts';
import { getTask, updateTask } from '../../store/tables/tasks.ts';
import type { Caller, Services } from '../services.ts';
import type { Task } from '../task.ts';

// What the user says to a task: a message, Continue and Stop.

export async function sendMessage(
  { db, gate, models }: Pick<Services, 'db' | 'gate' | 'models'>,
  { id, files, turns, workspace }: Pick<Task, 'id' | 'files' | 'turns' | 'workspace'>,
  { prompt, attachments, planning }: Params<'task/send'>,
  caller: Caller,
): Promise<void> {
  const attached = attachments?.length ? await files.prepareAttachments(attachments) : null;
  if (!prompt.trim() && !attached) throw new Failure('usage', 'The message is empty.');
  updateTask(db, id, { model: getTask(db, id).model ?? models.preferred, archived: false });
  turns.credentials.takeFromSender(caller.variables);
  workspace.forgetFailures();
  if (planning !== undefined) setPlanning({ db, gate }, id, planning, caller.client);
  const text = prompt.trim() ? prompt.toWellFormed() : `Attached: ${attached?.names.join(', ')}`;
  turns.send(text, attached ? `${text}\n\n${attached.note}` : text, attached?.save);
}

export async function continueTask(
  { db, models }: Pick<Services, 'db' | 'models'>,
  { id, turns }: Pick<Task, 'id' | 'turns'>,
  caller: Caller,
): Promise<void> {
  const { model } = getTask(db, id);
  // If this check fails, the task stays paused. A turn that failed instead would end the paused subagents.
  if (model && turns.state === 'paused') await models.checkAccess(id, model, caller.variables);
  const { state } = turns;
  if (state !== 'paused') throw new Failure('usage', `The task is ${state}. Only a paused one can be continued.`);
  updateTask(db, id, { archived: false });
  turns.credentials.takeFromSender(caller.variables);
  turns.continue();
}

export async function stopTask({ externalCalls, turns }: Pick<Task, 'externalCalls' | 'turns'>): Promise<void> {
  await Promise.all([externalCalls.stop(), turns.stop()]);
}
