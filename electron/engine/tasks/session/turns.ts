import { Failure, isSandboxStartCode } from '../../../protocol/failure.ts';
import type { ModelVariables } from '../../../protocol/models.ts';
import { MAIN_AGENT, type TaskState } from '../../../protocol/task.ts';
import type { ModelWait } from '../../../protocol/usage.ts';
import { isCompactionTurn } from '../../agent/history/compaction-requests.ts';
import { isWaitingForUser } from '../../agent/loop/open-calls.ts';
import type { FolderBriefing } from '../../agent/prompt/system-prompt.ts';
import type { Turn, TurnRequest } from '../../agent/runner.ts';
import { unlessAborted } from '../../base/abort.ts';
import type { Workspace } from '../../folders/workspace.ts';
import { GATE_ACTOR, TurnPostponed } from '../../gate/gate.ts';
import { findOpenPlan } from '../../gate/planning.ts';
import type { Egress } from '../../network/egress.ts';
import { retryOnSandboxLoss } from '../../sandbox/retry.ts';
import { beginTurn, getTask, isInTurn, updateTask } from '../../store/tables/tasks.ts';
import type { Applier } from '../changes/applier.ts';
import type { StoppableLease } from '../machine/lease.ts';
import type { Services } from '../services.ts';
import { titleFromPrompt } from '../wording.ts';
import { runCompactionTurn } from './compaction-turn.ts';
import { TurnCredentials } from './credentials.ts';
import { offerUnfinishedWork, powerOffIfStuck } from './deadlines.ts';
import { HostHold } from './host-hold.ts';
import { beginRetry } from './retry.ts';
import type { ToolContextOpener } from './tool-context.ts';
import { cancelOpenCalls, endingForError, failedWith, saveEnding, type TurnEnding } from './turn-ending.ts';

const AFTER_REPEATED_FAILURES =
  'The turn was paused here, because the same call kept failing. The user has let it go on. Try something else, or say what is in the way.';

const PLAN_SUPERSEDED = 'Not accepted: a message came in place of a decision.';

type TurnServices = Pick<Services, 'db' | 'chat' | 'gate' | 'models' | 'agent' | 'folders'>;

export interface TurnParts {
  workspace: Pick<Workspace, 'lockAndSync' | 'waitForAnswers' | 'waitForSignOfLife'>;
  egress: Pick<Egress, 'isAwaitingApproval'>;
  machine: StoppableLease;
  applier: Pick<Applier, 'apply' | 'offerWithoutApplying'>;
  openToolContext: ToolContextOpener;
  loadSurroundings(): Promise<() => FolderBriefing>;
  onChange(): void;
}

/**
 * Runs one task's turns. A turn begins with a message, has the agent work until it has no more to do, and ends with an
 * apply or an offer, and a checkpoint. Its state is in the database, so a turn that waits for a person survives a restart.
 */
export class Turns {
  readonly credentials: TurnCredentials;
  readonly hostHold: HostHold;
  readonly #task: string;
  readonly #services: TurnServices;
  readonly #parts: TurnParts;
  /** The turn's execution in this engine. It is null for a turn that an earlier engine left waiting. */
  #execution: { abort: AbortController; done: Promise<void> } | null = null;
  #isLeft = false;
  /** By agent. */
  readonly #modelWaits = new Map<string, ModelWait>();
  /** The subagents that have been paused, while the turn waits for the rest. */
  readonly #pausedAgents = new Set<string>();
  /** Set once the turn has begun to end. A message that comes after that begins a new turn. */
  #ending: { hasNewMessage: boolean } | null = null;

  constructor(task: string, services: TurnServices, parts: TurnParts) {
    this.#task = task;
    this.#services = services;
    this.#parts = parts;
    this.credentials = new TurnCredentials(services, task);
    this.hostHold = new HostHold(services, task, parts.onChange);
  }

  get state(): TaskState {
    const { turn, outcome, error, agent } = getTask(this.#services.db, this.#task);
    if (turn === null) return outcome === 'paused' ? outcome : error ? 'failed' : 'idle';
    const open = this.#services.gate.actions.listOpenCalls(this.#task).filter(({ id }) => !this.#pausedAgents.has(id));
    // An ACP agent makes its calls in any order, and connects to hosts outside them too.
    const waitsForCall =
      this.#execution && !agent
        ? isWaitingForUser(open, MAIN_AGENT, (each) => this.hostHold.isHolding(each))
        : open.some(({ state }) => state === 'pending') ||
          (this.#execution ? this.hostHold.isHolding(MAIN_AGENT) : this.hostHold.hasPending);
    const waitsForHost =
      this.#parts.egress.isAwaitingApproval &&
      (agent !== null || open.some(({ tool, state }) => tool !== 'delegate' && state === 'running'));
    return waitsForCall || waitsForHost ? 'waiting' : 'running';
  }

  /** What an agent of the turn is waiting for from its provider, if anything. */
  get modelWait(): ModelWait | null {
    return this.#modelWaits.values().next().value ?? null;
  }

  /**
   * Begins a turn with a message, or queues the message for the turn in progress. `content` is what the model is sent,
   * where that is more than the prompt. `onSaved` runs in the transaction that saves the message. A plan that
   * waits is withdrawn, so that the message is read at once.
   */
  send(prompt: string, content: string = prompt, onSaved?: (message: string) => void): void {
    const { db, chat, gate } = this.#services;
    const { turn, title } = getTask(db, this.#task);
    db.transaction(() => {
      if (turn === null) {
        updateTask(db, this.#task, { title: title || titleFromPrompt(prompt) });
        beginTurn(db, this.#task);
        chat.deliverQueued(this.#task);
      }
      const message = chat.addPrompt(this.#task, MAIN_AGENT, prompt, turn === null ? 'complete' : 'queued', content);
      onSaved?.(message);
      const plan = findOpenPlan(gate, this.#task);
      if (plan?.state === 'pending') gate.abandon(plan, 'superseded', PLAN_SUPERSEDED);
    });
    if (this.#ending) this.#ending.hasNewMessage = true;
    if (turn === null || this.state === 'running') this.resume();
  }

  /** Begins a turn without a message. It takes up the subagents of the paused turn before it. */
  continue(): void {
    const { db, chat } = this.#services;
    const wasLooping = getTask(db, this.#task).error?.code === 'repeated_failure';
    db.transaction(() => {
      beginTurn(db, this.#task);
      chat.addNotice(this.#task, 'notice', 'Continued.', wasLooping ? AFTER_REPEATED_FAILURES : null);
    });
    this.resume();
  }

  /** Begins a turn for the messages that an earlier one left queued. */
  sendQueued(): void {
    const { db, chat } = this.#services;
    db.transaction(() => {
      beginTurn(db, this.#task);
      chat.deliverQueued(this.#task);
    });
    this.resume();
  }

  retry(): void {
    beginRetry(this.#services, this.#task);
    this.resume();
  }

  /** Runs the turn in progress, unless it is running already. */
  resume(): void {
    if (this.#execution || this.#isLeft || !this.#isInTurn) return;
    this.#execute((signal) => this.#run(signal));
  }

  async stop(): Promise<void> {
    const { machine, workspace } = this.#parts;
    if (!this.#execution && this.#isInTurn) this.#execute(async () => ({ kind: 'stopped' }));
    if (this.#execution) this.#ending = { hasNewMessage: false };
    this.#execution?.abort.abort(new Failure('stopped', 'The turn was stopped.'));
    const done = this.#execution?.done;
    await powerOffIfStuck(machine, Promise.all([done, machine.cancelStart(), workspace.waitForAnswers()]));
    await done;
    await this.#services.agent.release(this.#task);
    // The turn's final collection may still be under way. It may take long, as long as the guest shows signs of life.
    await powerOffIfStuck(machine, workspace.waitForSignOfLife());
  }

  /** Ends a running turn for an outside cause, such as a full disk. A turn that waits for a person goes on waiting. */
  async fail(failure: Failure): Promise<void> {
    if (this.state !== 'running') return;
    this.#execution?.abort.abort(failure);
    await this.#execution?.done;
    // The turn's end may have come at a moment when nothing could be saved.
    if (!this.#execution && this.state === 'running') this.#execute(async () => failedWith(failure));
    await this.#execution?.done;
  }

  /** Runs no more turns in this engine. A turn in progress stays in the database as it is, for the next engine. */
  async leaveForNextEngine(): Promise<void> {
    this.#isLeft = true;
    this.#execution?.abort.abort(new TurnPostponed());
    await this.#execution?.done;
  }

  /**
   * At the engine's start. A turn that waits for a person's decision stays waiting, and `TaskRegistry` resumes it at the
   * first decision. A turn goes on at once if a call that a person approved has yet to run. Any other ends as interrupted.
   * A call that was running is never run again.
   */
  recover(variables: ModelVariables): void {
    const { db, gate } = this.#services;
    if (!this.#isInTurn) return;
    db.transaction(() => {
      // The gate records the outcome of an abandoned running call as unknown.
      for (const action of gate.actions.listOpen(this.#task))
        if (action.kind === 'tool' && action.state === 'running' && action.tool !== 'delegate')
          gate.abandon(action, 'cancelled', '');
    });
    const open = gate.actions.listOpenCalls(this.#task);
    this.credentials.takeAsFallback(variables);
    if (open.some(({ state }) => state === 'pending') || this.hostHold.hasPending) return;
    const hasApproved = open.some(({ state, decidedBy }) => state === 'approved' && decidedBy !== GATE_ACTOR);
    if (hasApproved || this.hostHold.hasAnswer) this.resume();
    else this.#execute(async () => ({ kind: 'interrupted' }));
  }

  get #isInTurn(): boolean {
    return isInTurn(this.#services.db, this.#task);
  }

  /** Runs `body` in the background, and ends the turn as `body` says or throws. */
  #execute(body: (signal: AbortSignal) => Promise<TurnEnding>): void {
    const abort = new AbortController();
    const run = async (): Promise<void> => {
      const ending = await body(abort.signal).catch((error: unknown) =>
        abort.signal.reason instanceof TurnPostponed ? null : endingForError(error, abort.signal),
      );
      if (ending) await this.#end(ending);
    };
    const done = Promise.resolve()
      .then(run)
      // Not even the failure could be saved, as on a full disk. The turn stays as it is, and Stop or a message retries.
      .catch((error) => console.error(error))
      .then(() => {
        if (this.#execution?.abort === abort) this.#execution = null;
        this.#parts.onChange();
      });
    this.#execution = { abort, done };
    this.#parts.onChange();
  }

  async #run(signal: AbortSignal): Promise<TurnEnding> {
    const task = this.#task;
    const { db, gate, agent } = this.#services;
    const { applier, openToolContext, loadSurroundings, onChange } = this.#parts;
    const request: TurnRequest = {
      task,
      variables: () => this.credentials.variables,
      onWait: (waiter, wait) => this.#showModelWait(waiter, wait),
    };
    const position = getTask(db, task).turn ?? 0;
    if (isCompactionTurn(db, this.#services.chat, task, position))
      return runCompactionTurn(this.#services, applier, { ...request, position, onUsage: onChange }, signal);
    // A turn that cannot succeed should not cost a boot.
    await agent.check(request, signal);
    const sandboxReady = this.#prepareSandbox(signal);
    const turn: Turn = {
      ...request,
      describeFolders: await unlessAborted(loadSurroundings(), signal),
      position,
      openToolContext: () => sandboxReady().then(() => retryOnSandboxLoss(() => openToolContext('hints', signal))),
      hasSandbox: (sandbox) => this.#parts.machine.sandbox === sandbox,
      holdSandbox: () => this.#parts.machine.hold(),
      waitForHosts: (waiter) => this.hostHold.waitForAnswers(waiter, signal),
      onUsage: onChange,
      onPause: (subagent) => {
        this.#pausedAgents.add(subagent);
        onChange();
      },
    };
    await agent.run(turn, signal);
    await sandboxReady();
    // While an outside agent has a call open, its work in the same copy is half done, and is never applied unasked.
    const hasExternalCall = gate.actions.listOpenCalls(task, true).length > 0;
    const finishing = hasExternalCall
      ? applier.offerWithoutApplying({ collect: true })
      : applier.apply({ trigger: 'policy', signal });
    await unlessAborted<unknown>(finishing, signal);
    return { kind: 'complete' };
  }

  /** Starts or syncs the sandbox while the model thinks. Returns a function that waits for that. */
  #prepareSandbox(signal: AbortSignal): () => Promise<unknown> {
    const { workspace, machine } = this.#parts;
    // A start scans the real folders by itself.
    const startOrSync = (): Promise<unknown> =>
      machine.sandbox ? workspace.lockAndSync({ host: 'all', collect: false, signal }) : machine.ensure();
    // Failing over a lost sandbox would cancel the calls that the user has approved, or has yet to decide.
    const prepared = retryOnSandboxLoss(() => unlessAborted(startOrSync(), signal));
    prepared.catch(() => {});
    return () =>
      prepared.catch((error: unknown) => {
        // The user may have repaired the sandbox while the turn waited for an approval.
        if (!(error instanceof Failure && isSandboxStartCode(error.code) && machine.sandbox)) throw error;
      });
  }

  #showModelWait(agent: string, wait: ModelWait | null): void {
    if (wait) this.#modelWaits.set(agent, wait);
    if (wait || this.#modelWaits.delete(agent)) this.#parts.onChange();
  }

  async #end(ending: TurnEnding): Promise<void> {
    const { chat, folders } = this.#services;
    const { machine, applier, onChange } = this.#parts;
    this.#ending ??= { hasNewMessage: false };
    this.#pausedAgents.clear();
    await cancelOpenCalls(this.#services, this.#task, ending);
    if (ending.kind !== 'complete') await offerUnfinishedWork(applier, machine.status.state === 'ready');

    const isComplete = ending.kind === 'complete' && !this.#execution?.abort.signal.aborted;
    const beginsNext = chat.hasQueued(this.#task) && (isComplete || this.#ending.hasNewMessage);
    this.#ending = null;
    this.hostHold.release({ withdrawsCards: ending.kind !== 'complete' });
    saveEnding(this.#services, this.#task, ending, beginsNext);
    this.#execution = null;
    machine.touch();
    folders.cleanSoon();
    this.resume();
    onChange();
  }
}
