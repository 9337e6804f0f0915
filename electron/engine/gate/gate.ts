import { Failure, getErrorMessage } from '../../protocol/failure.ts';
import {
  type ActionState,
  type AuditEvent,
  isUnasked,
  type Rule,
  type RuleScope,
  type Unjudged,
  type Verdict,
} from '../../protocol/gate.ts';
import { sha256 } from '../base/hash.ts';
import { CARRIED_REVOCATIONS } from '../store/backups/revocations.ts';
import type { Database } from '../store/database.ts';
import { addPicture, type Picture } from '../store/tables/pictures.ts';
import {
  type ActionReader,
  ActionTable,
  type ActionUpdate,
  isOpenState,
  type Proposal,
  type StoredAction,
} from './actions.ts';
import { Audit } from './audit.ts';
import { Grants } from './grants.ts';
import { type NewRule, Rules } from './rules.ts';
import type { Policy, Subject } from './subject.ts';
import { suggestRules } from './verdict/suggested-rules.ts';
import { judgeAction } from './verdict/verdict.ts';

export interface ActionOutcome {
  state: 'done' | 'failed' | 'stopped' | 'unknown';
  output: string;
  /** Pictures that are shown to the model with the output. */
  pictures?: readonly Picture[];
}

export interface ApprovalDecision {
  id: string;
  /** The fingerprint of the action that the person was shown. */
  fingerprint: string;
  decision: 'approve' | 'reject';
  reason?: string;
  always?: RuleScope;
  /** The user's own version of a plan that they accept. */
  plan?: string;
}

export interface ActionExecutor {
  /** Runs after the approval and before the action is marked as running. It must not have the action's effect. */
  prepare?(): Promise<void>;
  run(action: StoredAction): Promise<ActionOutcome>;
}

/**
 * The abort reason of a turn that will go on later, as after the engine's shutdown or a pause. Its open actions stay as
 * they are.
 */
export class TurnPostponed extends Error {}

/** The `decidedBy` value and audit actor for decisions that no person made. */
export const GATE_ACTOR = 'gate';

const UNKNOWN_OUTCOME_OUTPUT =
  'Outcome unknown: Guesthouse was cut off while this ran, so it may have taken effect in whole or in part. ' +
  'It was not run again.';

export const WITHDRAWN_OUTPUT = '[Stopped before it finished, because its permission ended. It may have taken effect.]';

const ENDED_STATE_TEXT: Partial<Record<ActionState, string>> = {
  denied: 'refused by a rule',
  cancelled: 'cancelled',
  superseded: 'superseded, because what it showed is no longer the same',
};

function toActionUpdate(judged: Verdict): ActionUpdate & { verdict: Verdict } {
  if (judged.effect === 'ask') return { state: 'pending', verdict: judged, decidedBy: null };
  if (judged.effect === 'allow') return { state: 'approved', verdict: judged, decidedBy: GATE_ACTOR, offers: [] };
  return { state: 'denied', verdict: judged, decidedBy: GATE_ACTOR, offers: [], output: `Not run. ${judged.reason}` };
}

/**
 * Whether an action's approval is still valid under a newer verdict. A person's one-time approval is overridden by a
 * denial, and for an MCP server also by a new ask rule. An approval made with "Always allow" lasts only as long as its
 * rule.
 */
function isApprovalStillValid(action: StoredAction, current: Verdict): boolean {
  if (current.effect !== 'ask') return current.effect === 'allow';
  const isOneTimeApproval = action.decidedBy !== GATE_ACTOR && action.verdict.effect === 'ask';
  return isOneTimeApproval && (!action.server || current.rules.every((rule) => action.verdict.rules.includes(rule)));
}

/** Describes where a person made a decision, such as "on the command line". */
export function describeClient(client: string): string {
  return client === 'cli' ? 'on the command line' : `in the ${client}`;
}

/** Returns the text that is stored with a decision. For an accepted plan, that can only be the user's version of it. */
function getDecisionText({ subject }: StoredAction, { decision, reason, plan }: ApprovalDecision): string | null {
  const acceptsPlan = subject?.class === 'plan' && decision === 'approve';
  if (acceptsPlan && reason?.trim())
    throw new Failure('usage', 'A plan is accepted without a remark. Edit it, or send it back. Nothing was decided.');
  if (!acceptsPlan && plan !== undefined)
    throw new Failure('usage', 'An edited plan can only come with accepting a plan. Nothing was decided.');
  return plan ?? (reason?.trim() || null);
}

function alreadyDecided(action: StoredAction): Failure {
  if (isUnasked(action))
    return new Failure(
      'already_decided',
      `${action.verdict.reason} It only reported this call, and nobody approved it.`,
    );
  const who = action.decidedBy === GATE_ACTOR ? 'by a rule or the mode' : describeClient(action.decidedBy ?? '');
  const how = ENDED_STATE_TEXT[action.state] ?? `${action.state === 'rejected' ? 'rejected' : 'approved'} ${who}`;
  return new Failure('already_decided', `This was already ${how}${action.reason ? `: ${action.reason}` : '.'}`);
}

/**
 * The approval gate: the only path from a proposed action to its effect. An action goes through `propose`, then
 * `decide` if it needs a person, then `runWhenApproved`. Each step is a conditional update that shares a transaction
 * with its audit entry. An action is marked as running on disk before it runs, so it runs at most once.
 * An ACP agent runs its calls itself, so those go through `start` and `finish` in place of `runWhenApproved`.
 */
export class Gate {
  readonly audit: Audit;
  readonly rules: Rules;
  readonly grants: Grants;
  readonly actions: ActionReader;
  /** Called with a notice for a task whose permission was revoked, inside the transaction that revokes it. */
  onRevoked: (task: string, text: string) => void = () => {};
  readonly #db: Database;
  readonly #table: ActionTable;
  readonly #getTaskSettings: (task: string) => Omit<Policy, 'rules'>;

  constructor(db: Database, getTaskSettings: (task: string) => Omit<Policy, 'rules'>) {
    this.#db = db;
    this.#getTaskSettings = getTaskSettings;
    this.#table = new ActionTable(db);
    this.actions = this.#table;
    this.audit = new Audit(db);
    const notifyRevoked = (task: string, text: string): void => this.onRevoked(task, text);
    this.rules = new Rules(db, this.audit, notifyRevoked);
    this.grants = new Grants(db, this.audit, notifyRevoked);
    this.#reapplyRevocations();
  }

  getPolicy(task: string): Policy {
    return { ...this.#getTaskSettings(task), rules: this.rules.listInForce(task) };
  }

  /**
   * Computes an action's verdict and stores the action. For a proposal without a subject, the caller gives the verdict.
   */
  propose(proposal: Proposal, given?: Verdict): StoredAction {
    const update = given ? toActionUpdate(given) : this.#evaluate(proposal.task, proposal.subject as Subject);
    return this.#db.transaction(() => {
      const action = this.#table.insert(proposal, update);
      const { kind, arguments: args, fingerprint, target, server, searchService } = action;
      this.#appendAudit(action, 'proposed', action.agentName, {
        kind,
        arguments: args,
        fingerprint,
        target,
        ...(server && { server }),
        ...(searchService && { searchService }),
      });
      this.#recordVerdict(action);
      return this.#finishIfNetwork(action);
    });
  }

  /**
   * Records a person's decision on a pending action. If several callers race, one wins and the rest get
   * `already_decided`.
   */
  decide(decision: ApprovalDecision, decider: string): { action: StoredAction; rules: Rule[] } {
    return this.#db.transaction(() => {
      const seen = this.#table.get(decision.id);
      if (seen.state !== 'pending') throw alreadyDecided(seen);
      if (seen.fingerprint !== decision.fingerprint) {
        throw new Failure(
          'fingerprint_mismatch',
          'That fingerprint belongs to another action. Look at this one again.',
        );
      }
      const approved = decision.decision === 'approve';
      const always = approved ? decision.always : undefined;
      if (always && seen.offers.length === 0) {
        throw new Failure(
          'rule_invalid',
          'No narrow rule covers this action, so it can only be approved this once. Nothing was decided.',
        );
      }
      const reason = getDecisionText(seen, decision);
      const output = `Not run: the user rejected it.${reason ? ` Their reason: ${reason}` : ''}`;
      const action = this.#table.transition(seen, {
        ...(approved ? { state: 'approved', reason } : { state: 'rejected', reason, output }),
        decidedBy: decider,
      });
      if (!action) throw alreadyDecided(this.#table.get(seen.id));
      this.#appendAudit(action, 'decided', decider, {
        decision: decision.decision,
        reason,
        fingerprint: seen.fingerprint,
      });
      const decided = this.#finishIfNetwork(action);

      const origin = `"Always allow" on a card for ${action.tool}`;
      const rules = always
        ? seen.offers.map(({ kind, pattern }) =>
            this.addRule({ effect: 'allow', kind, pattern, origin, scope: always, task: action.task }, decider),
          )
        : [];
      const { subject, task } = decided;
      if (subject?.class === 'server') this.#db.emit({ type: 'permissions/updated' });
      if (subject?.class === 'network') {
        this.grants.supersede(task, subject, decider);
        if (!always) this.grants.add(decided, subject, this.rules.listInForce(task));
      }
      if (!always || !subject) return { action: decided, rules };
      // The action's verdict now cites the new rules, so that revoking them also ends this approval.
      const current = this.#table.get(seen.id);
      const judged = judgeAction(subject, this.getPolicy(task));
      return { action: this.#table.transition(current, { state: current.state, verdict: judged }) ?? current, rules };
    });
  }

  /** Whether a running action is still allowed under the current rules and mode. */
  mayContinue(id: string): boolean {
    const action = this.#table.get(id);
    if (action.state !== 'running') return false;
    return !action.subject || isApprovalStillValid(action, judgeAction(action.subject, this.getPolicy(action.task)));
  }

  /** Takes back the approval of a call. If the call is running, its executor must notice through `mayContinue`. */
  withdrawApproval(action: StoredAction, actor: string): void {
    this.#db.transaction(() => {
      this.#appendAudit(action, 'permission', actor, { change: 'revoked', id: action.id });
      if (action.state === 'running') this.#end(action, 'stopped', WITHDRAWN_OUTPUT);
      else this.abandon(action, 'cancelled', 'Not run: the user took their approval back.');
      this.#db.emit({ type: 'permissions/updated' });
    });
  }

  /** Revokes the grants and allow rules that belong to this task alone. Its restrictions stay. */
  revokeTaskPermissions(task: string, why: string): void {
    this.#db.transaction(() => {
      for (const grant of this.grants.listByTask(task))
        if (grant.effect === 'allow') this.grants.revoke(grant, GATE_ACTOR, why);
      for (const rule of this.rules.listInForce(task))
        if (rule.task === task && rule.effect === 'allow') this.rules.revoke(rule.id, GATE_ACTOR);
    });
  }

  /** Waits for the action's decision, and runs the action if it was approved. Returns the action in its final state. */
  async runWhenApproved(id: string, executor: ActionExecutor, signal: AbortSignal): Promise<StoredAction> {
    for (;;) {
      const decided = await this.#db.waitUntil(() => {
        const action = this.#table.get(id);
        return action.state === 'pending' ? undefined : action;
      }, signal);
      if (decided.state !== 'approved') return decided;
      await executor.prepare?.();
      signal.throwIfAborted();
      // A rule or the mode may have changed while `prepare` ran.
      const started = this.start(id);
      if (started) return this.runStarted(started, executor);
    }
  }

  /** Marks an action as running, if it is approved. The caller lets it take effect only then, and calls `finish`. */
  start(id: string): StoredAction | null {
    return this.#db.transaction(() => {
      const action = this.#table.get(id);
      if (action.state !== 'approved') return null;
      this.#appendAudit(action, 'started', GATE_ACTOR, { fingerprint: action.fingerprint });
      return this.#table.transition(action, { state: 'running' });
    });
  }

  /** Runs an action that is marked as running, and records its outcome. Only a delegation is ever resumed this way. */
  async runStarted(action: StoredAction, executor: ActionExecutor): Promise<StoredAction> {
    const outcome = await executor.run(action).catch((error): ActionOutcome => {
      if (error instanceof TurnPostponed) throw error;
      return { state: 'failed', output: getErrorMessage(error) };
    });
    return this.finish(action, outcome);
  }

  finish(action: StoredAction, outcome: ActionOutcome): StoredAction {
    return this.#db.transaction(() => {
      const ended = this.#end(action, outcome.state, outcome.output);
      for (const picture of outcome.pictures ?? []) addPicture(this.#db, { action: ended.id }, picture);
      return ended;
    });
  }

  /** Stores a call that an ACP agent has made without asking. It is only the agent's report, and nothing is judged. */
  recordUnasked(proposal: Proposal, { state, output }: ActionOutcome): void {
    const verdict: Unjudged = {
      effect: null,
      source: 'unasked',
      rules: [],
      reason: `${proposal.agentName} did not ask.`,
    };
    this.#db.transaction(() => {
      const action = this.#table.insert(proposal, { state, output, verdict });
      this.#appendAudit(action, 'reported', action.agentName, {
        arguments: action.arguments,
        state,
        outputHash: sha256(output),
      });
    });
  }

  /** Runs an approved action whose whole effect is a write to the database. `effect` returns the action's output. */
  runInTransaction(action: StoredAction, effect: () => string): StoredAction {
    return this.#db.transaction(() => {
      this.#appendAudit(action, 'started', GATE_ACTOR, { fingerprint: action.fingerprint });
      return this.#end(action, 'done', effect());
    });
  }

  /** Ends an open action without running it. An action that is already marked as running gets an unknown outcome. */
  abandon(action: StoredAction, state: 'cancelled' | 'superseded', output: string): void {
    if (action.state === 'running') this.#end(action, 'unknown', UNKNOWN_OUTCOME_OUTPUT);
    else if (isOpenState(action.state)) this.#end(action, state, output);
  }

  addRule(rule: NewRule, actor: string): Rule {
    return this.changePolicy(() => this.rules.add(rule, actor));
  }

  /** Runs `change`, which alters rules or a mode, and then re-evaluates every open action that has not started. */
  changePolicy<T>(change: () => T): T {
    return this.#db.transaction(() => {
      const result = change();
      for (const action of this.#table.listOpen()) {
        if (!action.subject || action.state === 'running') continue;
        const update = this.#evaluate(action.task, action.subject);
        const confirmed = action.state === 'approved' && action.decidedBy !== GATE_ACTOR;
        if (confirmed && isApprovalStillValid(action, update.verdict)) continue;
        if (JSON.stringify(update.verdict) === JSON.stringify(action.verdict)) continue;
        const judged = this.#table.transition(action, update) as StoredAction;
        this.#recordVerdict(judged);
        this.#finishIfNetwork(judged);
      }
      this.#db.emit({ type: 'permissions/updated' });
      return result;
    });
  }

  /** After a backup is restored, revokes again the rules and grants that were revoked since the backup was made. */
  #reapplyRevocations(): void {
    const ids = new Set<string>(JSON.parse(this.#db.getSetting(CARRIED_REVOCATIONS) ?? '[]'));
    if (ids.size === 0) return;
    this.changePolicy(() => {
      for (const { id } of this.rules.list()) if (ids.has(id)) this.rules.revoke(id, GATE_ACTOR);
      for (const grant of this.grants.list())
        if (ids.has(grant.id)) this.grants.revoke(grant, GATE_ACTOR, 'It had been revoked before the restore.');
      this.#db.saveSetting(CARRIED_REVOCATIONS, '[]');
    });
  }

  #evaluate(task: string, subject: Subject): ActionUpdate & { verdict: Verdict } {
    const policy = this.getPolicy(task);
    const update = toActionUpdate(judgeAction(subject, policy));
    return update.state === 'pending' ? { ...update, offers: suggestRules(subject, policy) } : update;
  }

  /** A network action has nothing to run, since the approval is its whole effect. */
  #finishIfNetwork(action: StoredAction): StoredAction {
    return action.kind === 'network' && action.state === 'approved' ? this.#end(action, 'done', 'Allowed.') : action;
  }

  #end(action: StoredAction, state: ActionState, output: string): StoredAction {
    return this.#db.transaction(() => {
      const ended = this.#table.transition(action, { state, output, decidedBy: action.decidedBy ?? GATE_ACTOR });
      // The audit log outlives the task, so it holds only a hash of the output, which may include file contents.
      if (ended) this.#appendAudit(ended, 'outcome', GATE_ACTOR, { state, outputHash: sha256(output) });
      // A person's approval of an MCP call is listed among the permissions until that call ends.
      if (ended?.server && ended.decidedBy !== GATE_ACTOR) this.#db.emit({ type: 'permissions/updated' });
      return ended ?? this.#table.get(action.id);
    });
  }

  #recordVerdict(action: StoredAction): void {
    this.rules.countUse(action.verdict.rules);
    this.#appendAudit(action, 'verdict', GATE_ACTOR, {
      ...action.verdict,
      mode: this.#getTaskSettings(action.task).mode,
    });
  }

  #appendAudit(action: StoredAction, event: AuditEvent, actor: string, detail: Record<string, unknown>): void {
    this.audit.append({ task: action.task, action: action.id, event, actor, tool: action.tool, detail });
  }
}
