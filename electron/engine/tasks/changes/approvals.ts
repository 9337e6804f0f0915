import type { ApplyArguments } from '../../../protocol/changes.ts';
import type { Verdict } from '../../../protocol/gate.ts';
import { MAIN_AGENT } from '../../../protocol/task.ts';
import { type JudgedItem, needsExplicitYes, toApplyArguments } from '../../folders/changes/review.ts';
import { isWorkDelivered } from '../../folders/git/work/earlier-work.ts';
import type { Workspace } from '../../folders/workspace.ts';
import { computeFingerprint, type StoredAction } from '../../gate/actions.ts';
import type { ApprovalDecision } from '../../gate/gate.ts';
import { getTask, isInTurn } from '../../store/tables/tasks.ts';
import { markEndingSeen } from '../../store/tables/turn-endings.ts';
import type { Services } from '../services.ts';
import { listJudgedChanges } from './listing.ts';

const MAX_REASONS = 5;
const TAKEN_AS_BRANCH = 'The changes were taken as a branch.';
const ASKED_BY_USER: Verdict = { effect: 'ask', source: 'mode', rules: [], reason: 'The user asked for it.' };

/** Combines the verdicts on single changes into one for their apply. */
function combineVerdicts(items: readonly JudgedItem[], effect: Verdict['effect']): Verdict {
  const cautions = items.filter(needsExplicitYes);
  const deciding = cautions.length > 0 ? cautions : items.filter(({ verdict }) => verdict.effect === effect);
  const reasons = [...new Set(deciding.map(({ verdict }) => verdict.reason))];
  const more = reasons.length > MAX_REASONS ? ` And ${reasons.length - MAX_REASONS} more.` : '';
  const fallback = items.some(({ conflict }) => conflict)
    ? 'These changes have conflicts to resolve first.'
    : 'The work may not be finished, so it is not applied unasked.';
  return {
    effect,
    source: deciding[0]?.verdict.source ?? 'mode',
    rules: [...new Set(deciding.flatMap(({ verdict }) => verdict.rules))],
    reason: reasons.slice(0, MAX_REASONS).join(' ') + more || fallback,
  };
}

/**
 * Proposes a task's applies and undos to the gate. The task has at most one pending apply, which is called the offer:
 * the card that asks the user to apply all of its changes.
 */
export class ApplyApprovals {
  readonly #services: Pick<Services, 'db' | 'gate'>;
  readonly #workspace: Workspace;

  constructor(services: Pick<Services, 'db' | 'gate'>, workspace: Workspace) {
    this.#services = services;
    this.#workspace = workspace;
  }

  /** Sees to it that there is an offer for the changes as they are now, if any wait. */
  offer(): void {
    this.#updateOffer({ create: true });
  }

  /** During a turn this only withdraws an outdated offer, since the turn makes a new one at its end. */
  offerUnlessInTurn(): void {
    this.#updateOffer({ create: !isInTurn(this.#services.db, this.#workspace.task) });
  }

  /** Replaces the offer although the changes are the same, for when what may be applied of them is not. */
  renewOffer(reason: string): void {
    const offer = this.#findOffer();
    if (offer) this.#services.gate.abandon(offer, 'superseded', reason);
    this.offerUnlessInTurn();
  }

  withdrawOutdatedOffer(): void {
    this.#updateOffer({ create: false });
  }

  /** Call it whenever the changes may differ, so that an offer never describes other changes than there are. */
  refreshOffer(): void {
    if (this.#findOffer()) this.offerUnlessInTurn();
  }

  /** Call it inside `Workspace.withLock`. Changes that a person has rejected are never applied automatically later. */
  decide(decision: ApprovalDecision, actor: string): StoredAction {
    const { db, gate } = this.#services;
    return db.transaction(() => {
      const { action } = gate.decide(decision, actor);
      this.#markFinishSeen();
      for (const { ledger } of action.state === 'rejected' ? this.#workspace.copies : [])
        for (const { path } of ledger.changed()) ledger.update(path, (state) => ({ ...state, undone: true }));
      return action;
    });
  }

  /** Records an apply that the mode and the rules allow without asking. */
  approveByPolicy(items: readonly JudgedItem[]): StoredAction {
    return this.#propose('apply', toApplyArguments(this.#workspace.copies, items), combineVerdicts(items, 'allow'));
  }

  /** Records an apply or an undo that the user asked for. It answers the offer if that is for the very same changes. */
  approveByUser(tool: 'apply' | 'undo', args: ApplyArguments, actor: string): StoredAction {
    const { db, gate } = this.#services;
    const fingerprint = computeFingerprint({ kind: 'apply', tool, arguments: args });
    return db.transaction(() => {
      const offer = this.#findOffer();
      const { id } = offer?.fingerprint === fingerprint ? offer : this.#propose(tool, args, ASKED_BY_USER, actor);
      this.#markFinishSeen();
      return gate.decide({ id, fingerprint, decision: 'approve' }, actor).action;
    });
  }

  /** Whoever decides on a turn's changes knows that it has finished. They may not know that it has failed. */
  #markFinishSeen(): void {
    const { db } = this.#services;
    if (getTask(db, this.#workspace.task).outcome === 'complete') markEndingSeen(db, this.#workspace.task);
  }

  #findOffer(): StoredAction | undefined {
    const open = this.#services.gate.actions.listOpen(this.#workspace.task);
    return open.find(({ kind, state }) => kind === 'apply' && state === 'pending');
  }

  #updateOffer({ create }: { create: boolean }): void {
    const { db, gate } = this.#services;
    const items = listJudgedChanges(gate, this.#workspace);
    const args = toApplyArguments(this.#workspace.copies, items);
    const offer = this.#findOffer();
    // Changes that the user has taken as a branch can still be applied, but no card asks for that.
    const waiting = items.filter(({ copy }) => !isWorkDelivered(copy));
    const isSame = offer?.fingerprint === computeFingerprint({ kind: 'apply', tool: 'apply', arguments: args });
    if (isSame && waiting.length > 0) return;
    db.transaction(() => {
      if (offer) gate.abandon(offer, 'superseded', isSame ? TAKEN_AS_BRANCH : 'The changes are no longer the same.');
      if (create && waiting.some(({ verdict }) => verdict.effect !== 'deny'))
        this.#propose('apply', args, combineVerdicts(items, 'ask'));
    });
  }

  #propose(tool: 'apply' | 'undo', args: ApplyArguments, verdict: Verdict, agentName = MAIN_AGENT): StoredAction {
    const { task } = this.#workspace;
    const proposal = { task, agent: MAIN_AGENT, agentName, message: null, subject: null, preview: null };
    return this.#services.gate.propose({ ...proposal, kind: 'apply', tool, arguments: args }, verdict);
  }
}
