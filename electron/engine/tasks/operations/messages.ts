import { Failure } from '../../../protocol/failure.ts';
import type { Params } from '../../../protocol/methods.ts';
import { isCompactCommand } from '../../../protocol/slash-commands.ts';
import { MAIN_AGENT } from '../../../protocol/task.ts';
import { saveExpansion } from '../../agent/commands/expansions.ts';
import { addCompactionRequest } from '../../agent/history/compaction-requests.ts';
import { findOpenPlan, setPlanning } from '../../gate/planning.ts';
import { getTask, isInTurn, updateTask } from '../../store/tables/tasks.ts';
import type { Caller, Services } from '../services.ts';
import { findDefaultModel } from '../session/model-choice.ts';
import type { Task } from '../task.ts';

// What the user says to a task: a message or a slash command, Continue and Stop.

export async function sendMessage(
  services: Pick<Services, 'db' | 'chat' | 'gate' | 'models' | 'commands'>,
  task: Pick<Task, 'id' | 'files' | 'turns' | 'workspace'>,
  { prompt, attachments, planning }: Params<'task/send'>,
  caller: Caller,
): Promise<void> {
  const { db, chat, commands } = services;
  const { id, files, turns, workspace } = task;
  const { agent } = getTask(db, id);
  // An ACP agent keeps its own context, so /compact goes to it like any of its own commands.
  if (isCompactCommand(prompt) && !agent) {
    if (attachments?.length) throw new Failure('usage', '/compact takes no attachments. Send them with a message.');
    if (!isInTurn(db, id) && !chat.thread(id, MAIN_AGENT).some(({ role }) => role === 'assistant'))
      throw new Failure('usage', 'There is nothing new to summarise.');
    if (planning !== undefined) setPlanning(services, id, planning, caller.client);
    return requestCompaction(services, task, prompt.toWellFormed(), caller);
  }
  const expansion = await commands.expand(id, prompt);
  const attached = attachments?.length ? await files.prepareAttachments(attachments) : null;
  if (!prompt.trim() && !attached) throw new Failure('usage', 'The message is empty.');
  updateTask(db, id, { model: getTask(db, id).model ?? findDefaultModel(services, agent), archived: false });
  turns.credentials.takeFromSender(caller.variables);
  workspace.forgetFailures();
  if (planning !== undefined) setPlanning(services, id, planning, caller.client);
  const text = prompt.trim() ? prompt.toWellFormed() : `Attached: ${attached?.names.join(', ')}`;
  const content = expansion ?? text;
  turns.send(text, attached ? `${content}\n\n${attached.note}` : content, (message) => {
    attached?.save(message);
    if (expansion !== null) saveExpansion(db, message, expansion);
  });
}

function requestCompaction(
  { db, chat, gate }: Pick<Services, 'db' | 'chat' | 'gate'>,
  { id, turns }: Pick<Task, 'id' | 'turns'>,
  text: string,
  caller: Caller,
): void {
  const markAsRequest = (message: string): void => addCompactionRequest(db, chat, message);
  // A turn of its own would end a pause, and the paused subagents with it. Nor is /compact an answer to a waiting card.
  if (turns.state === 'paused' || turns.state === 'waiting' || findOpenPlan(gate, id)?.state === 'pending') {
    db.transaction(() => {
      chat.addNotice(id, 'notice', 'The conversation will be summarised when the task goes on.');
      markAsRequest(chat.addPrompt(id, MAIN_AGENT, text, 'queued'));
    });
    return;
  }
  updateTask(db, id, { archived: false });
  turns.credentials.takeFromSender(caller.variables);
  turns.send(text, text, markAsRequest);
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
