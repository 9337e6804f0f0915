import { join } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import type { Params } from '../../../protocol/methods.ts';
import { isWaitingQuestion } from '../../../protocol/plans-and-questions.ts';
import { isCompactCommand } from '../../../protocol/slash-commands.ts';
import { canRetry, MAIN_AGENT } from '../../../protocol/task.ts';
import { saveExpansion } from '../../agent/commands/expansions.ts';
import { addCompactionRequest } from '../../agent/history/compaction-requests.ts';
import { deleteTaskFilesWith } from '../../agent/tools/task-files.ts';
import { findOpenPlan, setPlanning } from '../../gate/planning.ts';
import type { Database } from '../../store/database.ts';
import { findTaskAtWork, findTaskSchedule } from '../../store/tables/schedule-runs.ts';
import { getTask, isInTurn, updateTask } from '../../store/tables/tasks.ts';
import { FILES_DIRECTORY } from '../machine/directory.ts';
import type { Caller, Services } from '../services.ts';
import { findDefaultModel } from '../session/model-choice.ts';
import type { Task } from '../task.ts';

// What the user says to a task: a message or a slash command, Continue, Retry and Stop.

/** `note` is added for the model alone. `onSaved` runs in the transaction that saves the message. */
export interface MessageNote {
  note?: string;
  onSaved?(): void;
}

export async function sendMessage(
  services: Pick<Services, 'db' | 'chat' | 'gate' | 'models' | 'commands'>,
  task: Pick<Task, 'id' | 'files' | 'turns' | 'workspace'>,
  { prompt, attachments, planning }: Params<'task/send'>,
  caller: Caller,
  { note, onSaved }: MessageNote = {},
): Promise<void> {
  const { db, chat, gate, commands } = services;
  const { id, files, turns } = task;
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
  prepareTurn(services, task, caller);
  if (planning !== undefined) setPlanning(services, id, planning, caller.client);
  const text = prompt.trim() ? prompt.toWellFormed() : `Attached: ${attached?.names.join(', ')}`;
  const forModel = [expansion ?? text, attached?.note, note && `[Guesthouse] ${note}`].filter(Boolean).join('\n\n');
  const send = (): void =>
    turns.send(text, forModel, (message) => {
      attached?.save(message);
      if (expansion !== null) saveExpansion(db, message, expansion);
      onSaved?.();
    });
  const question = gate.actions.listOpen(id).find(isWaitingQuestion);
  if (!question) return send();
  const answer = text.slice(0, LIMITS.reason).toWellFormed();
  db.transaction(() => {
    const { fingerprint } = question;
    gate.decide({ id: question.id, fingerprint, decision: 'approve', reason: answer }, caller.client);
    // An answer is a short text, so a message with more than that is sent as well.
    if (answer !== forModel) send();
  });
}

/** The user asks for work, so the task comes out of the archive, and what failed before is tried afresh. */
function prepareTurn(
  services: Pick<Services, 'db' | 'models'>,
  { id, turns, workspace }: Pick<Task, 'id' | 'turns' | 'workspace'>,
  caller: Caller,
): void {
  const { model, agent } = getTask(services.db, id);
  updateTask(services.db, id, { model: model ?? findDefaultModel(services, agent), archived: false });
  turns.credentials.takeFromSender(caller.variables);
  workspace.forgetFailures();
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

/** Two runs of one schedule would do the same work twice. */
function checkNoOtherRun(db: Database, task: string): void {
  const schedule = findTaskSchedule(db, task);
  const other = schedule && findTaskAtWork(db, schedule.id);
  if (other && other !== task)
    throw new Failure(
      'sandbox_busy',
      `Another run of this schedule, the task ${other}, has not ended. Let it finish, or stop it.`,
    );
}

export async function continueTask(
  services: Pick<Services, 'db' | 'chat' | 'models'>,
  task: Pick<Task, 'id' | 'turns' | 'workspace'>,
  caller: Caller,
): Promise<void> {
  const { db, chat, models } = services;
  const { id, turns } = task;
  const { model } = getTask(db, id);
  // If this check fails, the task stays paused. A turn that failed instead would end the paused subagents.
  if (model && turns.state === 'paused') await models.checkAccess(id, model, caller.variables);
  const { state } = turns;
  if (state !== 'paused' && (isInTurn(db, id) || !chat.hasQueued(id))) {
    const advice = canRetry(getTask(db, id)) ? ` Run "guesthouse retry ${id}".` : '';
    throw new Failure('usage', `The task is ${state}. Only a paused one can be continued.${advice}`);
  }
  checkNoOtherRun(db, id);
  prepareTurn(services, task, caller);
  if (state === 'paused') turns.continue();
  else turns.sendQueued();
}

export function retryTask(
  services: Pick<Services, 'db' | 'models'>,
  task: Pick<Task, 'id' | 'turns' | 'workspace'>,
  caller: Caller,
): void {
  const { id, turns } = task;
  if (!canRetry(getTask(services.db, id))) {
    const advice = turns.state === 'paused' ? ` Run "guesthouse continue ${id}".` : '';
    throw new Failure(
      'usage',
      `The task is ${turns.state}. Only a failed or interrupted turn can be retried.${advice}`,
    );
  }
  checkNoOtherRun(services.db, id);
  prepareTurn(services, task, caller);
  turns.retry();
}

/** Deletes one queued message, or without `message` all of them. Returns how many. */
export function removeQueued(
  { db, chat }: Pick<Services, 'db' | 'chat'>,
  { id, disk }: Pick<Task, 'id' | 'disk'>,
  message?: string,
): number {
  if (isInTurn(db, id)) throw new Failure('usage', 'The agent is about to read its queued messages. Stop it first.');
  const queued = chat.list(id).filter((each) => each.state === 'queued' && each.id === (message ?? each.id));
  if (message && queued.length === 0) throw new Failure('not_found', 'That message is no longer queued.');
  deleteTaskFilesWith(db, id, join(disk.directory, FILES_DIRECTORY), () =>
    db.transaction(() => {
      for (const each of queued) chat.remove(each.id);
    }),
  );
  return queued.length;
}

export async function stopTask({ externalCalls, turns }: Pick<Task, 'externalCalls' | 'turns'>): Promise<void> {
  await Promise.all([externalCalls.stop(), turns.stop()]);
}
