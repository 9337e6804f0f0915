import { Failure, type FailureCode, messageOf } from '../../../protocol/failure.ts';
import type { ModelVariables } from '../../../protocol/models.ts';
import { MAIN_AGENT, type Problem, type TaskState } from '../../../protocol/task.ts';
import type { ModelUse, ModelWait } from '../../../protocol/usage.ts';
import { howToMove, Stranded } from '../../agent/destinations.ts';
import type { Surroundings } from '../../agent/instructions.ts';
import { limitsOf } from '../../agent/limits.ts';
import { runTurn } from '../../agent/loop.ts';
import type { Model } from '../../agent/models.ts';
import { endDelegations, isDelegating, Pause } from '../../agent/pause.ts';
import type { Workbench } from '../../agent/tools/tool.ts';
import { usageOf } from '../../agent/usage.ts';
import { isHeld } from '../../agent/waiting.ts';
import { settlesWithin, unlessAborted } from '../../base/abort.ts';
import { addCheckpoint } from '../../folders/checkpoints.ts';
import type { Workspace } from '../../folders/workspace.ts';
import { GATE, Suspension } from '../../gate/gate.ts';
import type { Egress } from '../../network/egress.ts';
import { retryOnSandboxLoss } from '../../sandbox/retry.ts';
import type { Applies } from '../changes/applier.ts';
import type { Services } from '../services.ts';
import { conventionsOf } from './surroundings.ts';
import type { Machine } from '../machine/machine.ts';
import { recordOf, titleFrom } from '../policy.ts';

/** How long a turn that was stopped or failed waits for its changes to be collected. */
const LAST_COLLECTION_MS = 5000;
/** Well above the five seconds in which a file service at work is heard. */
const STOP_DEADLINE_MS = 12_000;
/** Stands for an agent in the wait for a provider to get ready, which all agents share. */
const CONNECTING = '';

type Ending = { kind: 'complete' | 'stopped' | 'interrupted' } | { kind: 'failed' | 'paused'; problem: Problem };

const NOT_RUN = {
  complete: 'Not run.',
  stopped: 'Not run: the user stopped the turn first.',
  interrupted: 'Not run: Guesthouse was closed or cut off first.',
  paused: 'Not run: the turn was paused first.',
  failed: 'Not run: the turn failed first.',
};

const INTERRUPTED: Problem = {
  code: 'interrupted',
  message: 'This turn was interrupted, because Guesthouse was closed or cut off. Send a message to go on.',
};

/** Without this, a model would take up again what it was stopped from doing. */
const CUT_OFF = {
  stopped: 'The user stopped the turn here.',
  interrupted: 'The turn was interrupted here, because Guesthouse was closed or cut off.',
};

const OF_THE_SERVER: readonly FailureCode[] = [
  'model_not_configured',
  'model_unreachable',
  'model_key_rejected',
  'model_not_found',
];

const AFTER_REPEATS =
  'The turn was paused here, because the same call kept failing. The user has let it go on. Try something else, or say what is in the way.';

function failedWith(error: unknown): Ending {
  return {
    kind: 'failed',
    problem: { code: error instanceof Failure ? error.code : 'internal', message: messageOf(error) },
  };
}

export interface TurnParts {
  workspace: Workspace;
  egress: Egress;
  machine: Machine;
  applies: Applies;
  openBench(signal: AbortSignal): Promise<Workbench>;
  onState(): void;
}

/** One task's turns. A turn that waits for a person needs nothing in memory, and can be taken up by any later engine. */
export class Turns {
  #variables: ModelVariables = {};
  #knowsSender = false;
  readonly #task: string;
  readonly #context: Services;
  readonly #parts: TurnParts;
  #live: { abort: AbortController; done: Promise<void> } | null = null;
  #suspended = false;
  /** By agent. */
  readonly #waits = new Map<string, ModelWait>();
  /** The subagents that have been paused, while the turn waits for the rest. */
  readonly #paused = new Set<string>();
  /** Set once the turn is on its way out. A message that comes after that is for a new turn. */
  #ending: { messaged: boolean } | null = null;

  constructor(task: string, context: Services, parts: TurnParts) {
    this.#task = task;
    this.#context = context;
    this.#parts = parts;
  }

  get state(): TaskState {
    const { turn, outcome, error } = recordOf(this.#context.db, this.#task);
    if (turn === null) return outcome === 'paused' ? outcome : error ? 'failed' : 'idle';
    const open = this.#context.gate.actions.openCalls(this.#task).filter(({ id }) => !this.#paused.has(id));
    const held = this.#live ? isHeld(open, MAIN_AGENT) : open.some(({ state }) => state === 'pending');
    const connecting =
      this.#parts.egress.isHeld && open.some(({ tool, state }) => tool !== 'delegate' && state === 'running');
    return held || connecting ? 'waiting' : 'running';
  }

  get modelUse(): ModelUse {
    const { db, models } = this.#context;
    const [modelWait = null] = this.#waits.values();
    const server = models.destinations.view(this.#task);
    return { server, usage: usageOf(db, this.#task), limits: limitsOf(db, this.#task), modelWait };
  }

  /**
   * The model is reached with the key in the variables of whoever began the turn. They are never stored, so after a
   * restart a decider's stand in. A client that comes later, with nothing for this task's server, takes nothing away.
   */
  takeVariables(variables: ModelVariables, ofSender: boolean): void {
    const { db, models } = this.#context;
    const serves = (these: ModelVariables): boolean => models.destinations.isServedBy(this.#task, these);
    const begins = ofSender && recordOf(db, this.#task).turn === null;
    if (begins || (serves(variables) && (ofSender || !this.#knowsSender || !serves(this.#variables))))
      this.#variables = variables;
    this.#knowsSender ||= ofSender;
  }

  /** `content` is what the model is sent, where that is more than the prompt. `onSaved` runs in the same transaction. */
  send(prompt: string, content: string = prompt, onSaved?: (message: string) => void): void {
    const { db, chat } = this.#context;
    const { turn, title } = recordOf(db, this.#task);
    db.transaction(() => {
      if (turn === null) {
        db.run('UPDATE tasks SET title = ? WHERE id = ?', title || titleFrom(prompt), this.#task);
        this.#begin();
        chat.deliverQueued(this.#task);
      }
      const message = chat.addPrompt(this.#task, MAIN_AGENT, prompt, turn === null ? 'complete' : 'queued', content);
      onSaved?.(message);
    });
    if (this.#ending) this.#ending.messaged = true;
    if (turn === null || this.state === 'running') this.resume();
  }

  /** Begins a turn without a message, which takes up the paused one's subagents. */
  continue(): void {
    const { db, chat } = this.#context;
    const { error } = recordOf(db, this.#task);
    const wasLooping = error !== null && JSON.parse(error).code === 'repeated_failure';
    db.transaction(() => {
      this.#begin();
      chat.addNotice(this.#task, 'notice', 'Continued.', wasLooping ? AFTER_REPEATS : null);
    });
    this.resume();
  }

  #begin(): void {
    this.#context.db.run('UPDATE tasks SET turn = position, error = NULL, outcome = NULL WHERE id = ?', this.#task);
  }

  /** Runs the turn in progress, unless that is happening already. */
  resume(): void {
    if (this.#live || this.#suspended || recordOf(this.#context.db, this.#task).turn === null) return;
    this.#launch((signal) => this.#run(signal));
  }

  async stop(): Promise<void> {
    if (!this.#live && recordOf(this.#context.db, this.#task).turn !== null)
      this.#launch(async () => ({ kind: 'stopped' }));
    if (this.#live) this.#ending = { messaged: false };
    this.#live?.abort.abort(new Failure('stopped', 'The turn was stopped.'));
    const { machine, workspace } = this.#parts;
    const done = this.#live?.done;
    const stopped = Promise.all([done, machine.cancelStart(), workspace.answered()]);
    // The guest is not trusted to ever answer.
    if (!(await settlesWithin(stopped, STOP_DEADLINE_MS))) await machine.stop(false);
    await done;
    // The turn's last collection was asked for after that. It may take long, but not in silence.
    if (!(await settlesWithin(workspace.heard(), STOP_DEADLINE_MS))) await machine.stop(false);
  }

  /** Ends the turn that is running, for a cause outside it. One that waits for a person goes on waiting. */
  async fail(failure: Failure): Promise<void> {
    if (this.state !== 'running') return;
    this.#live?.abort.abort(failure);
    await this.#live?.done;
    // Its ending may have come while nothing could be saved.
    if (!this.#live && this.state === 'running') this.#launch(async () => failedWith(failure));
    await this.#live?.done;
  }

  /** For an engine that is leaving. */
  async suspend(): Promise<void> {
    this.#suspended = true;
    this.#live?.abort.abort(new Suspension());
    await this.#live?.done;
  }

  /** For a new engine: a turn goes on only if a person's decision is waiting to be made or to take effect. */
  recover(variables: ModelVariables): void {
    const { db, gate } = this.#context;
    if (recordOf(db, this.#task).turn === null) return;
    db.transaction(() => {
      for (const action of gate.actions.open(this.#task)) {
        if (action.kind === 'tool' && action.state === 'running' && action.tool !== 'delegate')
          gate.abandon(action, 'cancelled', '');
      }
    });
    const open = gate.actions.openCalls(this.#task);
    this.takeVariables(variables, false);
    if (open.some(({ state }) => state === 'pending')) return;
    if (open.some(({ state, decidedBy }) => state === 'approved' && decidedBy !== GATE)) this.resume();
    else this.#launch(async () => ({ kind: 'interrupted' }));
  }

  #launch(body: (signal: AbortSignal) => Promise<Ending>): void {
    const abort = new AbortController();
    const run = async (): Promise<void> => {
      let ending: Ending;
      try {
        ending = await body(abort.signal);
      } catch (error) {
        if (abort.signal.reason instanceof Suspension) return;
        const { aborted, reason } = abort.signal;
        if (aborted) ending = reason.code === 'stopped' ? { kind: 'stopped' } : failedWith(reason);
        else if (error instanceof Pause)
          ending = { kind: 'paused', problem: { code: error.code, message: error.message } };
        else {
          if (!(error instanceof Failure)) console.error(error);
          ending = failedWith(this.#withWayOut(error));
        }
      }
      await this.#end(ending);
    };
    const done = Promise.resolve()
      .then(run)
      // Not even the failure could be saved, as on a full disk. The turn stays as it is, and Stop or a message retries.
      .catch((error) => console.error(error))
      .then(() => {
        if (this.#live?.abort === abort) this.#live = null;
        this.#parts.onState();
      });
    this.#live = { abort, done };
    this.#parts.onState();
  }

  /** Another address in the settings or in a variable would not help, so a server's failure says what does. */
  #withWayOut(error: unknown): unknown {
    if (!(error instanceof Failure) || error instanceof Stranded || !OF_THE_SERVER.includes(error.code)) return error;
    const hasServer = this.#context.models.destinations.view(this.#task) !== null;
    return hasServer ? new Failure(error.code, `${error.message} ${howToMove(this.#task)}`) : error;
  }

  async #run(signal: AbortSignal): Promise<Ending> {
    const task = this.#task;
    const { db, chat, gate, models, servers } = this.#context;
    const { workspace, machine, applies } = this.#parts;
    const onWait = (agent: string, wait: ModelWait | null): void => this.#showWait(agent, wait);
    const model = (): Promise<Model> => {
      const progress = (text: string): void => onWait(CONNECTING, signal.aborted ? null : { text, retryAt: null });
      const resolved = models.resolve(task, recordOf(db, task).model, this.#variables, { signal, progress });
      return unlessAborted(resolved, signal).finally(() => onWait(CONNECTING, null));
    };
    // A model that cannot be used should not cost a boot. Calls that are approved already do not need it.
    if (gate.actions.openCalls(task).length === 0) await model();

    // The sandbox gets ready while the model thinks. A start scans the real folders by itself.
    const prepare = (): Promise<unknown> =>
      unlessAborted<unknown>(
        machine.sandbox ? workspace.sync({ host: 'all', collect: false, signal }) : machine.ensure(),
        signal,
      );
    // A turn that failed here would cancel the calls that the user has approved, or has yet to decide.
    const prepared = retryOnSandboxLoss(prepare);
    prepared.catch(() => {});
    // The user may have repaired the sandbox while the turn waited for them.
    const usable = (): Promise<unknown> =>
      prepared.catch((error: unknown) => {
        if (!(error instanceof Failure && error.code.startsWith('vm_') && machine.sandbox)) throw error;
      });

    const bench = (): Promise<Workbench> =>
      usable().then(() => retryOnSandboxLoss(() => this.#parts.openBench(signal)));
    const conventions = await unlessAborted(conventionsOf(this.#context, workspace), signal);
    const surroundings = (): Surroundings => ({ ...conventions, unavailable: applies.unavailable() });
    const turn = recordOf(db, task).turn ?? 0;
    const onUsage = this.#parts.onState;
    const onPause = (agent: string): void => {
      this.#paused.add(agent);
      this.#parts.onState();
    };
    const listeners = { onWait, onUsage, onPause };
    await runTurn({ task, turn, db, chat, gate, servers, signal, model, bench, surroundings, ...listeners });
    await usable();
    // An outside agent's work that is under way is half done, and never applied unasked.
    const isShared = gate.actions.openCalls(task, true).length > 0;
    await unlessAborted<unknown>(isShared ? applies.offerWhatThereIs(true) : applies.afterTurn(signal), signal);
    return { kind: 'complete' };
  }

  #showWait(agent: string, wait: ModelWait | null): void {
    if (wait) this.#waits.set(agent, wait);
    if (wait || this.#waits.delete(agent)) this.#parts.onState();
  }

  async #end(ending: Ending): Promise<void> {
    const task = this.#task;
    const { db, chat, gate, folders } = this.#context;
    const { machine, applies } = this.#parts;
    this.#ending ??= { messaged: false };
    const isPause = ending.kind === 'paused';
    db.transaction(() => {
      for (const call of gate.actions.openCalls(task).reverse())
        if (ending.kind === 'interrupted' || !isDelegating(call))
          gate.abandon(gate.actions.get(call.id), 'cancelled', NOT_RUN[ending.kind]);
    });
    this.#paused.clear();
    if (!isPause) await endDelegations(gate, chat, task);
    if (ending.kind !== 'complete')
      await settlesWithin(applies.offerWhatThereIs(machine.status.state === 'ready'), LAST_COLLECTION_MS);

    const completed = ending.kind === 'complete' && !this.#live?.abort.signal.aborted;
    const goesOn = chat.hasQueued(task) && (completed || this.#ending.messaged);
    this.#ending = null;
    db.transaction(() => {
      if (ending.kind === 'failed') chat.addNotice(task, 'error', ending.problem.message);
      if (ending.kind === 'stopped') chat.addNotice(task, 'notice', 'Stopped.', CUT_OFF.stopped);
      if (ending.kind === 'interrupted') chat.addNotice(task, 'notice', INTERRUPTED.message, CUT_OFF.interrupted);
      if (ending.kind === 'paused') chat.addNotice(task, 'notice', ending.problem.message);
      // A message that was queued before a pause stays so, and is read once the turn has been continued.
      if (isPause ? goesOn : !goesOn) chat.deliverQueued(task);
      addCheckpoint(db, task, titleFrom(chat.firstPromptAfter(task, recordOf(db, task).turn ?? 0)) || 'Continued');
      const problem = 'problem' in ending ? ending.problem : ending.kind === 'interrupted' ? INTERRUPTED : null;
      if (goesOn) db.run('UPDATE tasks SET turn = position, error = NULL WHERE id = ?', task);
      else
        db.run(
          'UPDATE tasks SET turn = NULL, outcome = ?, error = ? WHERE id = ?',
          ending.kind,
          problem && JSON.stringify(problem),
          task,
        );
    });
    this.#live = null;
    machine.touch();
    folders.cleanSoon();
    this.resume();
    this.#parts.onState();
  }
}
