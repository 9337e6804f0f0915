import type { ContentBlock } from '@agentclientprotocol/sdk';
import * as z from 'zod';
import { MAIN_AGENT } from '../../../protocol/task.ts';
import { settlesWithin, unlessAborted } from '../../base/abort.ts';
import type { StoredAction } from '../../gate/actions.ts';
import { type Gate, TurnPostponed } from '../../gate/gate.ts';
import type { Database } from '../../store/database.ts';
import type { Chat } from '../history/chat.ts';
import { TurnPause } from '../loop/pause.ts';
import { MAX_IDENTICAL_FAILURES } from '../loop/repeats.ts';
import type { Turn } from '../runner.ts';
import type { AgentProcess } from './agent-process.ts';
import type { ConnectionListener } from './connection.ts';
import { getBlockText } from './describe-call.ts';
import { ACP_LIMITS } from './limits.ts';
import { type PermissionRequest, PromptResult, type SessionUpdate } from './messages.ts';
import { PermissionRequests } from './permissions.ts';
import type { AgentProfile } from './profiles/profile.ts';
import { describeAction } from './recap.ts';
import { ReportedCalls } from './reported-calls.ts';
import type { TurnWriter } from './turn-writer.ts';
import { Watchdog } from './watchdog.ts';

/** After Stop, the agent gets this long to save its session before its process is ended. */
const CANCEL_GRACE_MS = 2000;

const NO_SINGLE_APPROVAL = 'The agent offers no way to allow this only once.';
const NO_END_REPORTED = '[Outcome unknown: the agent did not say whether this ran to its end.]';
const NO_LONGER_ASKED = 'Not run: the agent went on without it.';
const AFTER_REFUSAL =
  'Take the reason into account, do not try to get the same effect another way, and go on with the request.';

export interface ExchangeOptions {
  services: { db: Database; chat: Chat; gate: Gate };
  turn: Turn;
  agent: AgentProcess;
  profile: AgentProfile;
  writer: TurnWriter;
  /** How often the gate has denied each call in this turn, by fingerprint. */
  denials: Map<string, number>;
  silenceMs: number;
  isWaitingForModel(): boolean;
  /** Brings the sandbox's changes to the host. It never rejects. */
  collectChanges(): Promise<unknown>;
  /** Ends the turn. */
  end(reason: Error): void;
}

export interface ExchangeResult {
  stopReason: string;
  /** A call was refused for a reason that the agent has yet to be told. */
  hasFeedback: boolean;
}

/** One prompt to the agent, with all that the agent sends until it answers that prompt. */
export class Exchange implements ConnectionListener {
  readonly #options: ExchangeOptions;
  readonly #calls: ReportedCalls;
  readonly #permissions: PermissionRequests;
  /** Aborts once the prompt has been cancelled or answered. Permission requests are then answered as cancelled. */
  readonly #over = new AbortController();
  #watchdog: Watchdog | undefined;
  #undecided = 0;
  #hasFeedback = false;
  #sandboxHold: Disposable | null = null;
  #collection: 'idle' | 'running' | 'outdated' = 'idle';

  constructor(options: ExchangeOptions) {
    const { services, turn, writer, profile } = options;
    this.#options = options;
    this.#permissions = new PermissionRequests(services, turn, writer.owner);
    this.#calls = new ReportedCalls({
      ...{ gate: services.gate, chat: services.chat, writer, profile },
      showStatus: (text) => turn.onWait(MAIN_AGENT, text === null ? null : { text, retryAt: null }),
      onWorkDone: () => void this.#collect(),
    });
  }

  /** If this rejects, the agent's process has been ended, and the calls that wait for a decision are still open. */
  async run(prompt: ContentBlock[], signal: AbortSignal): Promise<ExchangeResult> {
    const { agent, writer } = this.#options;
    const { connection, session: sessionId, launch } = agent;
    using watchdog = new Watchdog(connection, () => this.#getSilenceLimit());
    this.#watchdog = watchdog;
    let answer: Promise<unknown> = Promise.resolve();
    try {
      // The mode is set each time, since the agent can leave it by itself.
      if (launch.askingMode)
        await connection.request('session/set_mode', { sessionId, modeId: launch.askingMode }, z.unknown(), signal);
      connection.listener = this;
      const answered = connection.request('session/prompt', { sessionId, prompt }, PromptResult, connection.closed);
      answer = answered;
      const { stopReason } = await unlessAborted(answered, signal);
      this.#close('unknown', NO_END_REPORTED);
      this.#cancelUnusedActions();
      return { stopReason, hasFeedback: this.#hasFeedback };
    } catch (error) {
      this.#cancel();
      // The reports that come now would show a command that Stop has ended as failed.
      connection.listener = null;
      if (signal.aborted) await settlesWithin(answer, CANCEL_GRACE_MS);
      await connection.close(error);
      const wasStopped = signal.aborted && (error instanceof TurnPause || !(error instanceof TurnPostponed));
      if (wasStopped) this.#close('stopped', '[Stopped before it finished.]');
      else this.#close('unknown', NO_END_REPORTED);
      throw error;
    } finally {
      writer.endReply();
    }
  }

  onUpdate(update: SessionUpdate): void {
    const { writer } = this.#options;
    this.#watchdog?.reset();
    if (update.sessionUpdate === 'agent_message_chunk') writer.append('text', getBlockText(update.content));
    else if (update.sessionUpdate === 'agent_thought_chunk') writer.append('thought', getBlockText(update.content));
    else if (update.sessionUpdate === 'plan') writer.showPlan(update.entries);
    else this.#calls.update(update, update.sessionUpdate === 'tool_call');
    this.#holdSandbox(this.#calls.hasRunning);
    this.#interruptForFeedback();
  }

  async onPermissionRequest({ toolCall, options }: PermissionRequest): Promise<string | null> {
    const { effects, withdrawn } = this.#calls.markAsked(toolCall);
    const signal = AbortSignal.any([this.#over.signal, withdrawn]);
    this.#holdSandbox(this.#calls.hasRunning);
    const findOption = (kind: string): string | null => options.find((each) => each.kind === kind)?.optionId ?? null;
    // An "always" option is never chosen, since the agent would stop asking and no rule could be revoked.
    const allow = findOption('allow_once');
    this.#options.writer.count(effects.length, JSON.stringify(effects).length);
    if (signal.aborted) return null;
    this.#undecided++;
    try {
      const permission = await this.#permissions.decide(effects, allow === null ? NO_SINGLE_APPROVAL : null, signal);
      const isAllowed = 'started' in permission;
      this.#calls.markAnswered(toolCall.toolCallId, isAllowed ? permission.started : []);
      this.#holdSandbox(this.#calls.hasRunning);
      if (!isAllowed) this.#noteRefusal(permission.refused);
      return isAllowed ? allow : findOption('reject_once');
    } catch (error) {
      if (signal.aborted) return null;
      throw error;
    } finally {
      this.#undecided--;
      // The answer goes out first.
      setImmediate(() => this.#interruptForFeedback());
    }
  }

  /** A task with a card counts as waiting, and its sandbox could go to sleep in the middle of another call. */
  #holdSandbox(isNeeded: boolean): void {
    if (isNeeded) this.#sandboxHold ??= this.#options.turn.holdSandbox();
    else {
      this.#sandboxHold?.[Symbol.dispose]();
      this.#sandboxHold = null;
    }
  }

  /** The work of each call reaches the review, and is safe from a crash, without waiting for the turn's end. */
  async #collect(): Promise<void> {
    const isRunning = this.#collection !== 'idle';
    this.#collection = 'outdated';
    if (isRunning) return;
    while (this.#collection === 'outdated' && !this.#over.signal.aborted) {
      this.#collection = 'running';
      await this.#options.collectChanges();
    }
    this.#collection = 'idle';
  }

  #noteRefusal(action: StoredAction): void {
    const { services, turn, denials, end } = this.#options;
    if (action.state === 'rejected' && !action.reason) return;
    services.chat.tellAgent(turn.task, MAIN_AGENT, `${describeAction(action)}\n${AFTER_REFUSAL}`);
    this.#hasFeedback = true;
    if (action.state !== 'denied') return;
    const count = (denials.get(action.fingerprint) ?? 0) + 1;
    denials.set(action.fingerprint, count);
    if (count >= MAX_IDENTICAL_FAILURES)
      end(new TurnPause('repeated_failure', `The same call has been refused ${count} times`));
  }

  /**
   * The protocol has no place for a refusal's reason. So once the calls that the user has seen are over, the prompt is
   * cancelled, and the reason is sent as the next one.
   */
  #interruptForFeedback(): void {
    if (this.#hasFeedback && this.#undecided === 0 && !this.#calls.hasStarted) this.#cancel();
  }

  #cancel(): void {
    if (this.#over.signal.aborted) return;
    this.#over.abort();
    const { connection, session: sessionId } = this.#options.agent;
    if (!connection.closed.aborted) connection.notify('session/cancel', { sessionId });
  }

  #close(state: 'stopped' | 'unknown', note: string): void {
    this.#over.abort();
    this.#options.agent.connection.listener = null;
    this.#holdSandbox(false);
    this.#calls.endAll(state, note);
  }

  /** Cancels the cards that still wait, and the approvals whose call the agent did not make again. */
  #cancelUnusedActions(): void {
    const { services, turn } = this.#options;
    const { gate } = services;
    for (const { id } of gate.actions.listOpenCalls(turn.task))
      gate.abandon(gate.actions.get(id), 'cancelled', NO_LONGER_ASKED);
  }

  #getSilenceLimit(): number | null {
    const { silenceMs, isWaitingForModel } = this.#options;
    if (this.#undecided > 0 || isWaitingForModel()) return null;
    return this.#calls.isEmpty ? silenceMs : silenceMs * ACP_LIMITS.silenceFactorInCall;
  }
}
