import { parseProposedPlan } from '../../protocol/plans-and-questions.ts';
import type { TurnResult } from '../../protocol/turn-result.ts';
import { findRequestedSummary } from '../agent/history/compaction-requests.ts';
import { WITHHOLD_REASONS } from '../folders/host/withholding/rules.ts';
import { findOpenPlan } from '../gate/planning.ts';
import { getTurnStartTime, isInTurn } from '../store/tables/tasks.ts';
import { findTurnEnding } from '../store/tables/turn-endings.ts';
import { listLeftPaths } from '../tasks/changes/listing.ts';
import type { InboxServices } from './services.ts';
import { describeWaiting } from './waiting.ts';

/** Names the changes that were applied during the turn in progress, or else during the last one. */
export function listAppliedInTurn({ db, tasks }: InboxServices, task: string): string[] {
  const until = isInTurn(db, task) ? Number.POSITIVE_INFINITY : findTurnEnding(db, task)?.at;
  return until === undefined ? [] : tasks.get(task).applier.listApplied(getTurnStartTime(db, task), until);
}

/** Lists what a task has made that stays in its sandbox. A dependency cache is nobody's result, so it is not listed. */
export function listLeftWork({ tasks }: InboxServices, task: string): TurnResult['held'] {
  return listLeftPaths(tasks.get(task).workspace)
    .filter(({ reason }) => reason !== WITHHOLD_REASONS.cache)
    .map((held) => ({ ...held, left: true }));
}

/** The one answer to how a turn went, for the commands that wait for a turn and for the hook. */
export function getTurnResult(services: InboxServices, task: string): TurnResult {
  const { gate, chat, tasks } = services;
  const { state, outcome, error, usage } = tasks.get(task).view();
  const plan = findOpenPlan(gate, task);
  return {
    task,
    state,
    outcome,
    reply: chat.lastReply(task) || findRequestedSummary(chat, task),
    cost: usage.cost,
    turnCost: usage.turnCost,
    error,
    applied: listAppliedInTurn(services, task),
    held: [...tasks.get(task).applier.listHeld(), ...listLeftWork(services, task)],
    waiting: gate.actions
      .listOpen(task)
      .flatMap((action) => (action.state === 'pending' ? describeWaiting(services, action) : [])),
    plan:
      plan?.state === 'pending'
        ? { id: plan.id, fingerprint: plan.fingerprint, text: parseProposedPlan(plan) ?? '' }
        : null,
  };
}
