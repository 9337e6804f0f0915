import { Failure, messageOf } from '../../../protocol/failure.ts';
import { type Action, OUTSIDE_AGENT } from '../../../protocol/gate.ts';
import { MCP_LIMITS } from '../../../protocol/mcp.ts';
import type { Params, Result } from '../../../protocol/methods.ts';
import type { TaskState } from '../../../protocol/task.ts';
import { Calls } from '../../agent/calling.ts';
import { OUTSIDE_TOOLS } from '../../agent/dispatch.ts';
import { FINISH, finishTool, outsideInstructions, outsideName } from '../../agent/outside.ts';
import { declarationOf } from '../../agent/tools/admit.ts';
import type { Tool, Workbench } from '../../agent/tools/tool.ts';
import { settlesWithin, unlessAborted } from '../../base/abort.ts';
import { addCheckpoint } from '../../folders/checkpoints.ts';
import type { StoredAction } from '../../gate/actions.ts';
import type { Outcome } from '../../gate/gate.ts';
import { picturesOf } from '../../store/tables/pictures.ts';
import { openBench } from './tool-context.ts';
import type { Services } from '../services.ts';
import { recordOf } from '../policy.ts';
import type { Task } from '../task.ts';

const LAST_COLLECTION_MS = 5000;
const STOP_DEADLINE_MS = 12_000;
/** The real folders are scanned before each call. A scan that is not quick is followed by a rest ten times as long. */
const QUICK_SCAN_MS = 200;
const SCAN_REST = 10;
const CUT_OFF = 'Guesthouse was closed or cut off';

export type OutsideCall = Omit<Params<'outside/call'>, 'call' | 'task'>;
type Ending = Result<'outside/call'>;
type OnProgress = (action: string | null, message: string) => void;

function progressOf({ id, state }: Action): string {
  return state === 'pending' ? `Waiting for the user to decide on ${id} in Guesthouse.` : 'Running in the sandbox.';
}

/** The calls that outside agents make in one task. They belong to no turn, and last only as long as their client waits. */
export class Visits {
  readonly #context: Services;
  readonly #task: Task;
  readonly #tools: readonly Tool[] = [...OUTSIDE_TOOLS, finishTool((signal) => this.#finish(signal))];
  readonly #live = new Set<Promise<unknown>>();
  /** Outlasts the calls, so that Stop also ends what they left running. */
  #stopping = new AbortController();
  #scanDue = 0;
  /** For the next result. */
  #news: string[] = [];

  constructor(context: Services, task: Task) {
    this.#context = context;
    this.#task = task;
  }

  /** The task's state, given that of its own turn. */
  stateWith(own: TaskState): TaskState {
    if (own === 'running' || own === 'waiting' || this.#live.size === 0) return own;
    const waiting = this.#context.gate.actions
      .openCalls(this.#task.id, true)
      .filter(({ state }) => state === 'pending');
    return waiting.length === this.#live.size || this.#task.egress.isHeld ? 'waiting' : 'running';
  }

  describe(): Result<'outside/describe'> {
    return {
      instructions: outsideInstructions(this.#context.gate.policy(this.#task.id)),
      tools: this.#tools.map(declarationOf),
    };
  }

  /** The reason of `cancelled` says who gave up. */
  async call(call: OutsideCall, cancelled: AbortSignal, onProgress: OnProgress): Promise<Ending> {
    this.#stopping.signal.throwIfAborted();
    if (this.#live.size >= MCP_LIMITS.outsideCalls)
      throw new Failure('usage', `${MCP_LIMITS.outsideCalls} calls are open already. Wait for one to end.`);
    const running = this.#carryOut(call, AbortSignal.any([cancelled, this.#stopping.signal]), onProgress).then(
      async (action) => {
        await this.#offer(action);
        return action;
      },
    );
    this.#live.add(running);
    this.#task.publish();
    try {
      const { id, state, output } = await running;
      const pictures = picturesOf(this.#context.db, id).map(({ mediaType, bytes }) => ({
        mediaType,
        data: Buffer.from(bytes).toString('base64'),
      }));
      return { state, output: [output, ...(cancelled.aborted ? [] : this.#news.splice(0))].join('\n'), pictures };
    } finally {
      this.#live.delete(running);
      this.#task.publish();
    }
  }

  stop(): Promise<void> {
    const wasOpen = !this.#stopping.signal.aborted;
    const stopped = this.close('the user stopped the task');
    if (wasOpen) this.#stopping = new AbortController();
    return stopped;
  }

  /** Ends the open calls and takes no more: for an engine that is leaving, or a task that is being removed. */
  async close(why: string = CUT_OFF): Promise<void> {
    this.#stopping.abort(new Failure('stopped', why));
    const ended = Promise.allSettled(this.#live);
    // The guest is not trusted to ever answer.
    if (!(await settlesWithin(ended, STOP_DEADLINE_MS))) await this.#task.machine.stop(false);
    await ended;
  }

  /** For a new engine. Nobody waits for these calls any more, so a yes to one must not run it. */
  recover(): void {
    const { gate } = this.#context;
    const open = gate.actions.openCalls(this.#task.id, true);
    for (const { id } of open) gate.abandon(gate.actions.get(id), 'cancelled', `Not run: ${CUT_OFF} first.`);
    if (open.length > 0 && !this.#isInTurn) this.#task.applies.offerWhatThereIs(false).catch(() => {});
  }

  /** If the latest work was an outside agent's, keeps the user's no for its next result and returns true. */
  takesRejection(reason: string | null): boolean {
    const sql = `SELECT 1 FROM actions WHERE task = ?1 AND agent = ?2 AND position >
      (SELECT ifnull(max(position), 0) FROM messages WHERE task = ?1 AND role IN ('user', 'assistant'))`;
    if (!this.#context.db.get(sql, this.#task.id, OUTSIDE_AGENT)) return false;
    const told = 'The user did not apply your changes. They are still in the sandbox.';
    this.#news = [`[Guesthouse] ${told}${reason ? ` Their reason: ${reason}` : ''}`];
    return true;
  }

  get #isInTurn(): boolean {
    return recordOf(this.#context.db, this.#task.id).turn !== null;
  }

  async #carryOut(call: OutsideCall, signal: AbortSignal, onProgress: OnProgress): Promise<StoredAction> {
    const { db, gate, chat } = this.#context;
    const { id: task, machine } = this.#task;
    let awake: Disposable | undefined;
    const rest = (): void => {
      awake?.[Symbol.dispose]();
      awake = undefined;
    };
    const bench = (): Promise<Workbench> => {
      awake ??= machine.hold();
      return this.#bench(signal);
    };
    const showOutput = (id: string, output: string | null): void => {
      if (output === null) return void chat.live.delete(id);
      chat.live.set(id, output);
      db.emit({ type: 'action/output', task, id, output });
    };
    const calls = new Calls({ task, gate, signal, bench, showOutput });
    const name = outsideName(call.client);

    // While a person decides, the sandbox may go to sleep.
    const inspected = await calls.inspect(call.tool, call.arguments ?? {}, this.#tools, null).finally(rest);
    signal.throwIfAborted();
    const action = db.transaction(() => {
      db.run("UPDATE tasks SET title = ? WHERE id = ? AND title = ''", `Work of an ${name}`, task);
      return calls.propose({ id: OUTSIDE_AGENT, name }, null, inspected);
    });
    const tool = this.#tools.find((each) => each.name === action.tool);
    if (!tool || action.state === 'denied') return action;
    onProgress(action.id, progressOf(action));
    const unlisten = db.listen((event) => {
      const isOurs = event.type === 'action/updated' && event.action.id === action.id;
      if (isOurs && ['pending', 'running'].includes(event.action.state))
        onProgress(action.id, progressOf(event.action));
    });
    try {
      return await calls.carryOut(action.id, tool);
    } catch (error) {
      const why = signal.aborted ? `Not run: ${messageOf(signal.reason)} first.` : `Not run. ${messageOf(error)}`;
      gate.abandon(gate.actions.get(action.id), 'cancelled', why);
      return gate.actions.get(action.id);
    } finally {
      unlisten();
      rest();
    }
  }

  /** The agent may have tools of its own on the host, so hints alone could come too late. */
  async #bench(signal: AbortSignal): Promise<Workbench> {
    const started = Date.now();
    const scans = started >= this.#scanDue && this.#task.machine.status.state === 'ready';
    const bench = await openBench(this.#context, this.#task, scans ? 'all' : 'hints', signal);
    const took = Date.now() - started;
    if (scans && took > QUICK_SCAN_MS) this.#scanDue = Date.now() + SCAN_REST * took;
    return bench;
  }

  /** Any call may be the last, so each leaves the changes ready for review. A turn does that at its own end. */
  async #offer({ state, tool }: StoredAction): Promise<void> {
    const { applies, machine } = this.#task;
    if (this.#isInTurn || tool === FINISH) return;
    const wasCutOff = state === 'stopped' || state === 'unknown';
    await settlesWithin(applies.offerWhatThereIs(wasCutOff && machine.status.state === 'ready'), LAST_COLLECTION_MS);
  }

  async #finish(signal: AbortSignal): Promise<Outcome> {
    const { db, gate, folders } = this.#context;
    const { id, applies, machine, workspace } = this.#task;
    if (this.#isInTurn || gate.actions.openCalls(id, true).length > 1)
      return { state: 'failed', output: 'Other work is under way in this task. Call this again once that has ended.' };
    using _awake = machine.hold();
    // Half of a set of changes is never applied unasked.
    if (workspace.hasUncollected) await unlessAborted(machine.ensure(), signal);
    const before = gate.actions.ofKind(id, 'apply').at(-1)?.position ?? 0;
    await applies.afterTurn(signal);
    addCheckpoint(db, id, 'Work of an outside agent');
    folders.cleanSoon();
    const applied = gate.actions
      .ofKind(id, 'apply')
      .filter(({ position, state }) => position > before && (state === 'done' || state === 'failed'));
    const { length } = applies.items();
    const left = `${length === 1 ? '1 change is' : `${length} changes are`} not in the user's folder. Only the user can apply that, in Guesthouse.`;
    const lines = [...applied.map(({ output }) => output), ...(length > 0 ? [left] : [])];
    return { state: 'done', output: lines.join('\n') || 'There are no changes to hand over.' };
  }
}
