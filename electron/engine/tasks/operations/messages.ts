import { Failure } from '../../../protocol/failure.ts';
import type { Params, Result } from '../../../protocol/methods.ts';
import { isOpenState, toPublicAction } from '../../gate/actions.ts';
import { getTask, updateTask } from '../../store/tables/tasks.ts';
import type { Caller, Services } from '../services.ts';
import type { Task } from '../task.ts';

// What the user says to a task: a message, Continue, Stop, and the answer to an approval.

export async function sendMessage(
  { db, models }: Pick<Services, 'db' | 'models'>,
  { id, files, turns }: Pick<Task, 'id' | 'files' | 'turns'>,
  { prompt, attachments }: Params<'task/send'>,
  caller: Caller,
): Promise<void> {
  const attached = attachments?.length ? await files.prepareAttachments(attachments) : null;
  if (!prompt.trim() && !attached) throw new Failure('usage', 'The message is empty.');
  updateTask(db, id, { model: getTask(db, id).model ?? models.preferred, archived: false });
  turns.credentials.takeFromSender(caller.variables);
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

/** A decision on a tool call or a host goes straight to the gate. One on the offer of changes goes by the applier. */
export async function decideApproval(
  { gate, chat }: Pick<Services, 'gate' | 'chat'>,
  task: Pick<Task, 'id' | 'workspace' | 'approvals' | 'applier' | 'turns' | 'externalCalls'>,
  decision: Params<'approval/decide'>,
  { client: actor, variables }: Caller,
): Promise<Result<'approval/decide'>> {
  const { kind, state } = gate.actions.get(decision.id);
  if (isOpenState(state)) task.turns.credentials.takeAsFallback(variables);
  // The gate refuses a second decision, so no sandbox is woken for one.
  if (kind !== 'apply' || state !== 'pending') {
    const { action, rules } = gate.decide(decision, actor);
    return { action: toPublicAction(action), rules, apply: null };
  }
  if (decision.decision === 'approve') {
    const apply = await task.applier.apply({ trigger: 'approval', decision, actor });
    return { action: toPublicAction(gate.actions.get(decision.id)), rules: [], apply };
  }
  const action = await task.workspace.withLock(async () => task.approvals.decide(decision, actor));
  if (!task.externalCalls.reportRejection(action.reason)) {
    const note = 'The user did not apply your changes. They are still in your copy.';
    if (action.reason) task.turns.send(action.reason, `[Guesthouse] ${note} Their reason: ${action.reason}`);
    else chat.addNotice(task.id, 'notice', '', note);
  }
  return { action: toPublicAction(action), rules: [], apply: null };
}
