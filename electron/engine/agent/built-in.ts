import type { Models } from './llm/models.ts';
import { runTurn } from './loop/loop.ts';
import { compactIfRequested } from './loop/requested-compaction.ts';
import type { LoopServices } from './loop/services.ts';
import type { AgentRunner, ModelTurn, Turn, TurnRequest } from './runner.ts';
import { resolveTurnModel, withMoveAdvice } from './turn-model.ts';

interface Services extends Omit<LoopServices, 'resolveModel'> {
  models: Models;
}

/** Guesthouse's own agent: the loop in loop/loop.ts, on the model that the task has chosen. */
export class BuiltInAgent implements Omit<AgentRunner, 'release'> {
  readonly #services: Services & LoopServices;

  constructor(services: Services) {
    this.#services = { ...services, resolveModel: (request, signal) => resolveTurnModel(services, request, signal) };
  }

  async check(request: TurnRequest, signal: AbortSignal): Promise<void> {
    const { gate, models, resolveModel } = this.#services;
    // Calls that were proposed before a restart can run without the model.
    if (gate.actions.listOpenCalls(request.task).length > 0) return;
    await withMoveAdvice(models, request.task, resolveModel(request, signal));
  }

  run(turn: Turn, signal: AbortSignal): Promise<void> {
    return withMoveAdvice(this.#services.models, turn.task, runTurn(this.#services, turn, signal));
  }

  compact(turn: ModelTurn, signal: AbortSignal): Promise<void> {
    return withMoveAdvice(this.#services.models, turn.task, compactIfRequested(this.#services, turn, signal));
  }
}
