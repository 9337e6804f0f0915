import { Failure } from '../../../protocol/failure.ts';
import type { StoredAction } from '../../gate/actions.ts';
import type { ActionOutcome, Gate } from '../../gate/gate.ts';
import type { Chat } from '../history/chat.ts';
import { OutputCapture } from '../tools/capture.ts';
import { describeCall, type Effect, getCallOutput, getOutputPiece } from './describe-call.ts';
import { ACP_LIMITS } from './limits.ts';
import type { ToolCall } from './messages.ts';
import { RequestWithdrawn } from './permissions.ts';
import type { AgentProfile } from './profiles/profile.ts';
import type { TurnWriter } from './turn-writer.ts';

const OUTPUT_INTERVAL_MS = 100;
const STATUS_LENGTH = 200;

interface ReportedCall {
  /** All that the agent has said about the call so far. */
  report: ToolCall;
  size: number;
  /** The output that the agent has sent in pieces. */
  streamed: OutputCapture;
  hasAsked: boolean;
  /** Set while its request waits for an answer. It aborts if the call ends first. */
  asking: AbortController | null;
  /** The actions that the gate has let it start. */
  started: StoredAction[];
}

/** A later report may have an empty list or object in place of what an earlier one gave. */
function isEmpty(value: unknown): boolean {
  return value == null || (typeof value === 'object' && Object.keys(value).length === 0);
}

export interface ReportedCallsOptions {
  gate: Gate;
  chat: Chat;
  writer: TurnWriter;
  profile: AgentProfile;
  /** Names a call that is under way without having asked. With null, there is none. */
  showStatus(text: string | null): void;
  /** A call has ended that may have changed the copies. */
  onWorkDone(): void;
}

/**
 * Follows the calls of one prompt from their first report to their end. Whether a call will ask for permission is known
 * only afterwards, so one that does not is stored when it ends.
 */
export class ReportedCalls {
  readonly #options: ReportedCallsOptions;
  readonly #open = new Map<string, ReportedCall>();
  /** Agents may report on a call again after its end. */
  readonly #ended = new Set<string>();
  #timer: NodeJS.Timeout | undefined;

  constructor(options: ReportedCallsOptions) {
    this.#options = options;
  }

  get isEmpty(): boolean {
    return this.#open.size === 0;
  }

  /** Whether a call that the gate allowed has yet to end. */
  get hasStarted(): boolean {
    return [...this.#open.values()].some(({ started }) => started.length > 0);
  }

  /** Whether any call is under way, with or without having asked. */
  get hasRunning(): boolean {
    const runsUnasked = ({ hasAsked, report }: ReportedCall): boolean => !hasAsked && report.status === 'in_progress';
    return this.hasStarted || [...this.#open.values()].some(runsUnasked);
  }

  /** `isNew` marks a call's first report. An agent may use the id of an ended call for another. */
  update(fields: ToolCall, isNew: boolean): void {
    const id = fields.toolCallId;
    if (this.#ended.has(id) && !isNew) return;
    const call = this.#merge(fields);
    const { status } = fields;
    if (status === 'completed' || status === 'failed') {
      const output = this.#getOutput(call);
      this.#end(id, call, { state: status === 'completed' ? 'done' : 'failed', output });
      if (call.report.kind !== 'read' && call.report.kind !== 'search') this.#options.onWorkDone();
    }
    this.#showSoon();
  }

  /** Notes that a call asks for permission. Returns what it asks to do, and a signal for its end without an answer. */
  markAsked(fields: ToolCall): { effects: Effect[]; withdrawn: AbortSignal } {
    const call = this.#merge(fields);
    // A call may ask twice, first for a folder and then for an edit in it.
    this.#finish(call, { state: 'done', output: '' });
    call.hasAsked = true;
    call.asking ??= new AbortController();
    this.#showSoon();
    return { effects: describeCall(this.#normalize(call)), withdrawn: call.asking.signal };
  }

  /** With no actions, the call was refused. */
  markAnswered(id: string, started: StoredAction[]): void {
    const call = this.#open.get(id);
    if (!call) {
      // The agent reported the call's end just as it was decided.
      for (const action of started) this.#options.gate.finish(action, { state: 'done', output: '' });
      return;
    }
    call.asking = null;
    call.started.push(...started);
    if (started.length === 0) this.#end(id, call, { state: 'failed', output: '' });
  }

  /** Ends the calls whose end the agent has not reported. */
  endAll(state: ActionOutcome['state'], note: string): void {
    clearTimeout(this.#timer);
    this.#options.showStatus(null);
    for (const [id, call] of this.#open)
      this.#end(id, call, { state, output: `${this.#getOutput(call)}\n${note}`.trim() });
  }

  #merge(fields: ToolCall): ReportedCall {
    const id = fields.toolCallId;
    const call = this.#open.get(id) ?? {
      report: fields,
      size: 0,
      streamed: new OutputCapture(),
      hasAsked: false,
      asking: null,
      started: [],
    };
    if (!this.#open.has(id)) this.#options.writer.endReply();
    this.#open.set(id, call);
    this.#ended.delete(id);
    const given = Object.fromEntries(Object.entries(fields).filter(([, value]) => !isEmpty(value)));
    // An update replaces the content, and a result often leaves out the diff that an earlier report had.
    const keepsDiffs = fields.content && !fields.content.some(({ type }) => type === 'diff');
    const diffs = keepsDiffs ? (call.report.content ?? []).filter(({ type }) => type === 'diff') : [];
    call.report = { ...call.report, ...given, ...(fields.content && { content: [...diffs, ...fields.content] }) };
    call.streamed.add(Buffer.from(getOutputPiece(fields)));
    call.size = JSON.stringify(call.report).length;
    const size = [...this.#open.values()].reduce((sum, each) => sum + each.size, 0);
    if (this.#open.size > ACP_LIMITS.openCalls || size > ACP_LIMITS.openCallCharacters) {
      this.#open.delete(id);
      throw new Failure(
        'agent_failed',
        `${this.#options.writer.owner.agentName} began too many calls at once, and was ended.`,
      );
    }
    return call;
  }

  #normalize({ report }: ReportedCall): ToolCall {
    return this.#options.profile.normalizeCall?.(report) ?? report;
  }

  #getOutput(call: ReportedCall): string {
    return call.streamed.text || getCallOutput(this.#normalize(call));
  }

  #end(id: string, call: ReportedCall, outcome: ActionOutcome): void {
    this.#open.delete(id);
    this.#ended.add(id);
    this.#finish(call, outcome);
    call.asking?.abort(new RequestWithdrawn());
    // A call that was completed without waiting for the answer had no permission either.
    if (call.hasAsked && !(call.asking && outcome.state === 'done')) return;
    const { profile, writer } = this.#options;
    const plan = outcome.state === 'done' && profile.readPlan?.(call.report);
    if (plan) writer.showPlan(plan);
    else writer.reportCall(describeCall(this.#normalize(call)), outcome);
  }

  #finish(call: ReportedCall, outcome: ActionOutcome): void {
    const { gate, chat } = this.#options;
    for (const action of call.started.splice(0)) {
      chat.showOutput(action.task, action.id, null);
      gate.finish(action, outcome);
    }
  }

  #showSoon(): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      const calls = [...this.#open.values()];
      for (const call of calls)
        for (const { task, id } of call.started) this.#options.chat.showOutput(task, id, this.#getOutput(call));
      const title = calls.findLast(({ hasAsked }) => !hasAsked)?.report.title;
      this.#options.showStatus(title ? title.replace(/\s+/g, ' ').slice(0, STATUS_LENGTH).toWellFormed() : null);
    }, OUTPUT_INTERVAL_MS);
  }
}
