import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import { type Action, EXTERNAL_AGENT } from '../../../protocol/gate.ts';
import { MCP_LIMITS } from '../../../protocol/mcp.ts';
import type { Params, Result } from '../../../protocol/methods.ts';
import type { TaskState } from '../../../protocol/task.ts';
import { EXTERNAL_AGENT_TOOLS } from '../../agent/loop/dispatcher.ts';
import {
  buildExternalAgentInstructions,
  createFinishTool,
  FINISH_TOOL_NAME,
  formatExternalAgentName,
} from '../../agent/prompt/external-agent.ts';
import { ToolExecutor } from '../../agent/tools/executor.ts';
import type { Tool, ToolContext } from '../../agent/tools/tool.ts';
import { toDeclaration } from '../../agent/tools/validate.ts';
import { addCheckpoint } from '../../folders/history/checkpoints.ts';
import type { Workspace } from '../../folders/workspace.ts';
import type { StoredAction } from '../../gate/actions.ts';
import type { ActionOutcome } from '../../gate/gate.ts';
import type { Egress } from '../../network/egress.ts';
import { listPictures } from '../../store/tables/pictures.ts';
import { getTask, isInTurn, updateTask } from '../../store/tables/tasks.ts';
import type { Applier } from '../changes/applier.ts';
import { listJudgedChanges } from '../changes/listing.ts';
import type { StoppableLease } from '../machine/lease.ts';
import type { Services } from '../services.ts';
import { offerUnfinishedWork, powerOffIfStuck } from './deadlines.ts';
import type { ToolContextOpener } from './tool-context.ts';

/** The real folders are scanned before each call. After a slower scan than this, the next one waits ten times as long. */
const QUICK_SCAN_MS = 200;
const SCAN_BACKOFF_FACTOR = 10;
const ENGINE_ENDED = 'Guesthouse was closed or cut off';

type ExternalCall = Omit<Params<'outside/call'>, 'call' | 'task'>;
type OnProgress = (action: string | null, message: string) => void;
type CallServices = Pick<Services, 'db' | 'gate' | 'chat' | 'folders'>;

export interface ExternalCallParts {
  workspace: Pick<Workspace, 'task' | 'copies'>;
  egress: Pick<Egress, 'isAwaitingApproval'>;
  machine: StoppableLease;
  applier: Pick<Applier, 'apply' | 'offerWithoutApplying'>;
  openToolContext: ToolContextOpener;
  onChange(): void;
}

function describeProgress({ id, state }: Action): string {
  return state === 'pending' ? `Waiting for the user to decide on ${id} in Guesthouse.` : 'Running in the sandbox.';
}

/**
 * The tool calls that outside agents make in one task, through `guesthouse mcp`. They pass the same gate as the task's
 * own, but belong to no turn, and last only as long as their client waits.
 */
export class ExternalCalls {
  readonly #task: string;
  readonly #services: CallServices;
  readonly #parts: ExternalCallParts;
  readonly #tools: readonly Tool[] = [...EXTERNAL_AGENT_TOOLS, createFinishTool((signal) => this.#finish(signal))];
  readonly #openCalls = new Set<Promise<unknown>>();
  /** Outlasts the calls, so that Stop also ends the processes that they left running. */
  #stopping = new AbortController();
  #nextScanAt = 0;
  /** Added to the next call's result. */
  #notes: string[] = [];

  constructor(services: CallServices, parts: ExternalCallParts) {
    this.#task = parts.workspace.task;
    this.#services = services;
    this.#parts = parts;
  }

  /** The task's state, given the state of its own turn. */
  combineState(turnState: TaskState): TaskState {
    if (turnState === 'running' || turnState === 'waiting' || this.#openCalls.size === 0) return turnState;
    const pending = this.#services.gate.actions
      .listOpenCalls(this.#task, true)
      .filter(({ state }) => state === 'pending');
    return pending.length === this.#openCalls.size || this.#parts.egress.isAwaitingApproval ? 'waiting' : 'running';
  }

  describe(): Result<'outside/describe'> {
    const instructions = buildExternalAgentInstructions(this.#services.gate.getPolicy(this.#task));
    return { instructions, tools: this.#tools.map(toDeclaration) };
  }

  /** The reason of `cancelled` says who gave up. */
  async call(call: ExternalCall, cancelled: AbortSignal, onProgress: OnProgress): Promise<Result<'outside/call'>> {
    this.#stopping.signal.throwIfAborted();
    if (this.#openCalls.size >= MCP_LIMITS.externalCalls)
      throw new Failure('usage', `${MCP_LIMITS.externalCalls} calls are open already. Wait for one to end.`);
    const signal = AbortSignal.any([cancelled, this.#stopping.signal]);
    const running = this.#execute(call, signal, onProgress).then(async (action) => {
      await this.#offerChanges(action);
      return action;
    });
    this.#openCalls.add(running);
    this.#parts.onChange();
    try {
      const { id, state, output } = await running;
      const pictures = listPictures(this.#services.db, id).map(({ mediaType, bytes }) => ({
        mediaType,
        data: Buffer.from(bytes).toString('base64'),
      }));
      return { state, output: [output, ...(cancelled.aborted ? [] : this.#notes.splice(0))].join('\n'), pictures };
    } finally {
      this.#openCalls.delete(running);
      this.#parts.onChange();
    }
  }

  /** Ends the open calls. Later ones are taken as usual. */
  stop(): Promise<void> {
    const wasAccepting = !this.#stopping.signal.aborted;
    const stopped = this.close('the user stopped the task');
    if (wasAccepting) this.#stopping = new AbortController();
    return stopped;
  }

  /** Ends the open calls and takes no more, at the engine's end or when the task is removed. */
  async close(reason: string = ENGINE_ENDED): Promise<void> {
    this.#stopping.abort(new Failure('stopped', reason));
    const ended = Promise.allSettled(this.#openCalls);
    await powerOffIfStuck(this.#parts.machine, ended);
    await ended;
  }

  /** At the engine's start: cancels the open calls. No client waits for them now, so an approval must not run them. */
  recover(): void {
    const { gate } = this.#services;
    const open = gate.actions.listOpenCalls(this.#task, true);
    for (const { id } of open) gate.abandon(gate.actions.get(id), 'cancelled', `Not run: ${ENGINE_ENDED} first.`);
    if (open.length > 0 && !this.#isInTurn) void offerUnfinishedWork(this.#parts.applier, false);
  }

  /** If the latest work was an outside agent's, its next result tells of the rejected apply, and this returns true. */
  reportRejection(reason: string | null): boolean {
    const { gate, chat } = this.#services;
    const lastMessage = chat.lastPosition(this.#task, ['user', 'assistant']);
    if (gate.actions.lastPosition(this.#task, EXTERNAL_AGENT) <= lastMessage) return false;
    const note = 'The user did not apply your changes. They are still in the sandbox.';
    this.#notes = [`[Guesthouse] ${note}${reason ? ` Their reason: ${reason}` : ''}`];
    return true;
  }

  get #isInTurn(): boolean {
    return isInTurn(this.#services.db, this.#task);
  }

  async #execute(call: ExternalCall, signal: AbortSignal, onProgress: OnProgress): Promise<StoredAction> {
    const task = this.#task;
    const { db, gate, chat } = this.#services;
    let hold: Disposable | undefined;
    const releaseHold = (): void => {
      hold?.[Symbol.dispose]();
      hold = undefined;
    };
    const executor = new ToolExecutor({
      task,
      gate,
      signal,
      openToolContext: () => {
        hold ??= this.#parts.machine.hold();
        return this.#openToolContext(signal);
      },
      showOutput: (id, output) => chat.showOutput(task, id, output),
    });
    const name = formatExternalAgentName(call.client);

    // The sandbox may go to sleep while a person decides.
    const inspected = await executor.inspect(call.tool, call.arguments ?? {}, this.#tools, null).finally(releaseHold);
    signal.throwIfAborted();
    const action = db.transaction(() => {
      if (!getTask(db, task).title) updateTask(db, task, { title: `Work of an ${name}` });
      return executor.propose({ id: EXTERNAL_AGENT, name }, null, inspected);
    });
    const tool = this.#tools.find((each) => each.name === action.tool);
    if (!tool || action.state === 'denied') return action;
    onProgress(action.id, describeProgress(action));
    const stopListening = db.listen((event) => {
      const isThisCall = event.type === 'action/updated' && event.action.id === action.id;
      if (isThisCall && ['pending', 'running'].includes(event.action.state))
        onProgress(action.id, describeProgress(event.action));
    });
    try {
      return await executor.execute(action.id, tool);
    } catch (error) {
      const why = signal.aborted
        ? `Not run: ${getErrorMessage(signal.reason)} first.`
        : `Not run. ${getErrorMessage(error)}`;
      gate.abandon(gate.actions.get(action.id), 'cancelled', why);
      return gate.actions.get(action.id);
    } finally {
      stopListening();
      releaseHold();
    }
  }

  /** An outside agent may edit the real folders with tools of its own, and the watcher's hints could come too late. */
  async #openToolContext(signal: AbortSignal): Promise<ToolContext> {
    const started = Date.now();
    const scansAll = started >= this.#nextScanAt && this.#parts.machine.status.state === 'ready';
    const context = await this.#parts.openToolContext(scansAll ? 'all' : 'hints', signal);
    const took = Date.now() - started;
    if (scansAll && took > QUICK_SCAN_MS) this.#nextScanAt = Date.now() + SCAN_BACKOFF_FACTOR * took;
    return context;
  }

  /** Any call may be the agent's last, so each leaves the changes ready for review. A turn does that at its own end. */
  async #offerChanges({ state, tool }: StoredAction): Promise<void> {
    const { applier, machine } = this.#parts;
    if (this.#isInTurn || tool === FINISH_TOOL_NAME) return;
    const wasCutOff = state === 'stopped' || state === 'unknown';
    await offerUnfinishedWork(applier, wasCutOff && machine.status.state === 'ready');
  }

  /** The `finish` tool, which does for an outside agent what the end of a turn does. */
  async #finish(signal: AbortSignal): Promise<ActionOutcome> {
    const task = this.#task;
    const { db, gate, folders } = this.#services;
    const { applier, machine, workspace } = this.#parts;
    if (this.#isInTurn || gate.actions.listOpenCalls(task, true).length > 1)
      return { state: 'failed', output: 'Other work is under way in this task. Call this again once that has ended.' };
    using _awake = machine.hold();
    const before = gate.actions.listByKind(task, 'apply').at(-1)?.position ?? 0;
    await applier.apply({ trigger: 'policy', signal });
    addCheckpoint(db, task, 'Work of an outside agent');
    folders.cleanSoon();
    const applies = gate.actions
      .listByKind(task, 'apply')
      .filter(({ position, state }) => position > before && (state === 'done' || state === 'failed'));
    const { length } = listJudgedChanges(gate, workspace);
    const left = `${length === 1 ? '1 change is' : `${length} changes are`} not in the user's folder. Only the user can apply that, in Guesthouse.`;
    const lines = [...applies.map(({ output }) => output), ...(length > 0 ? [left] : [])];
    return { state: 'done', output: lines.join('\n') || 'There are no changes to hand over.' };
  }
}
