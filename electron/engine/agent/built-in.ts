import { Failure, type FailureCode } from '../../protocol/failure.ts';
import { unlessAborted } from '../base/abort.ts';
import { getTask } from '../store/tables/tasks.ts';
import { describeHowToMove, NoModelServerError } from './llm/destinations.ts';
import type { Model, Models } from './llm/models.ts';
import { runTurn } from './loop/loop.ts';
import { compactIfRequested } from './loop/requested-compaction.ts';
import type { LoopServices } from './loop/services.ts';
import type { AgentRunner, ModelTurn, Turn, TurnRequest } from './runner.ts';

/** All of a turn's agents share the wait for a provider to get ready, so that wait is reported under no agent's id. */
const ALL_AGENTS = '';

const SERVER_FAILURES: readonly FailureCode[] = [
  'model_not_configured',
  'model_unreachable',
  'model_key_rejected',
  'model_not_found',
];

interface Services extends Omit<LoopServices, 'resolveModel'> {
  models: Models;
}

/** Guesthouse's own agent: the loop in loop/loop.ts, on the model that the task has chosen. */
export class BuiltInAgent implements AgentRunner {
  readonly #services: Services;

  constructor(services: Services) {
    this.#services = services;
  }

  async check(request: TurnRequest, signal: AbortSignal): Promise<void> {
    // Calls that were proposed before a restart can run without the model.
    if (this.#services.gate.actions.listOpenCalls(request.task).length > 0) return;
    await this.#withAdvice(request.task, this.#resolveModel(request, signal));
  }

  async run(turn: Turn, signal: AbortSignal): Promise<void> {
    const services = { ...this.#services, resolveModel: this.#resolveModel.bind(this) };
    await this.#withAdvice(turn.task, runTurn(services, turn, signal));
  }

  async compact(turn: ModelTurn, signal: AbortSignal): Promise<void> {
    const services = { ...this.#services, resolveModel: this.#resolveModel.bind(this) };
    await this.#withAdvice(turn.task, compactIfRequested(services, turn, signal));
  }

  #resolveModel({ task, variables, onWait }: TurnRequest, signal: AbortSignal): Promise<Model> {
    const { db, chat, models } = this.#services;
    const notify = (text: string): void => void chat.addNotice(task, 'notice', text);
    const progress = (text: string): void => onWait(ALL_AGENTS, signal.aborted ? null : { text, retryAt: null });
    const resolved = models.resolve(task, getTask(db, task).model, variables(), { signal, progress, notify });
    return unlessAborted(resolved, signal).finally(() => onWait(ALL_AGENTS, null));
  }

  /**
   * A task stays with its model server, so another address in the settings or in a variable would not help it. A
   * server's failure therefore says how to move the task.
   */
  async #withAdvice(task: string, work: Promise<unknown>): Promise<void> {
    try {
      await work;
    } catch (error) {
      if (!(error instanceof Failure) || error instanceof NoModelServerError || !SERVER_FAILURES.includes(error.code))
        throw error;
      if (this.#services.models.destinations.view(task) === null) throw error;
      throw new Failure(error.code, `${error.message} ${describeHowToMove(task)}`);
    }
  }
}
