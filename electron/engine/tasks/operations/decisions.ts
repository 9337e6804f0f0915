import type { Params, Result } from '../../../protocol/methods.ts';
import { MAIN_AGENT } from '../../../protocol/task.ts';
import { decideNotesProposal } from '../../agent/memory/proposals.ts';
import { isOpenState, toPublicAction } from '../../gate/actions.ts';
import { setPlanning } from '../../gate/planning.ts';
import type { Caller, Services } from '../services.ts';
import type { Task } from '../task.ts';

const PLAN_SENT_BACK = 'The user sent your plan back. Propose the whole plan again, with their feedback:';

/** Feedback has the agent plan again. Without any, the plan is discarded and the turn stops. Neither lets work begin. */
async function rejectPlan(
  { db, gate }: Pick<Services, 'db' | 'gate'>,
  { id, turns }: Pick<Task, 'id' | 'turns'>,
  decision: Params<'approval/decide'>,
  actor: string,
): Promise<Result<'approval/decide'>> {
  const rejected = db.transaction(() => {
    const { action } = gate.decide(decision, actor);
    setPlanning({ db, gate }, id, true, actor);
    if (action.reason) turns.send(action.reason, `[Guesthouse] ${PLAN_SENT_BACK} ${action.reason}`);
    return action;
  });
  if (!rejected.reason) await turns.stop();
  return { action: toPublicAction(rejected), rules: [], apply: null };
}

/** A decision on a tool call or a host goes straight to the gate. One on the offer of changes goes by the applier. */
export async function decideApproval(
  { db, gate, chat }: Pick<Services, 'db' | 'gate' | 'chat'>,
  task: Pick<Task, 'id' | 'workspace' | 'approvals' | 'applier' | 'turns' | 'externalCalls'>,
  decision: Params<'approval/decide'>,
  { client: actor, variables }: Caller,
): Promise<Result<'approval/decide'>> {
  const { kind, state, fingerprint, subject } = gate.actions.get(decision.id);
  if (kind === 'notes')
    return { action: toPublicAction(decideNotesProposal({ db, gate, chat }, decision, actor)), rules: [], apply: null };
  if (isOpenState(state)) task.turns.credentials.takeAsFallback(variables);
  if (subject?.class === 'plan' && decision.decision === 'reject')
    return rejectPlan({ db, gate }, task, decision, actor);
  // The gate refuses a second decision or a wrong fingerprint, so no sandbox is woken for those.
  if (kind !== 'apply' || state !== 'pending' || fingerprint !== decision.fingerprint) {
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
    else chat.tellAgent(task.id, MAIN_AGENT, note);
  }
  return { action: toPublicAction(action), rules: [], apply: null };
}
