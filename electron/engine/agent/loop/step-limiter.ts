import { plural } from '../../../protocol/format.ts';
import { CACHED_TOKEN_WEIGHT } from '../../../protocol/usage.ts';
import { unlessAborted } from '../../base/abort.ts';
import type { Database } from '../../store/database.ts';
import { countStepsInTurn, measureTokenCost } from '../history/usage.ts';
import type { ModelTurn } from '../runner.ts';
import { checkCostLimit } from './cost-limit.ts';
import { getTurnLimits } from './limits.ts';
import { TurnPause } from './pause.ts';

/** A running step is assumed to cost as much as the most expensive of this many recent requests. */
const RECENT_STEPS = 32;

/**
 * Pauses a turn that has reached its limit of steps, tokens or cost. The counts come from the database, so they survive
 * a restart.
 */
export class StepLimiter {
  readonly #db: Database;
  readonly #turn: ModelTurn;
  readonly #runningSteps = new Set<Promise<void>>();
  /** Once one step has been refused, every later one is. */
  #pause: TurnPause | null = null;

  constructor(db: Database, turn: ModelTurn) {
    this.#db = db;
    this.#turn = turn;
  }

  /** Refuses all further steps, for a reason other than the limits. */
  pause(reason: TurnPause): void {
    this.#pause ??= reason;
  }

  /**
   * Runs a step, or throws a `TurnPause`. If the steps that are already running could use up the budget, this step
   * waits for them first. Many subagents therefore overshoot a limit by no more than one agent would.
   */
  async runStep<T>(step: () => Promise<T>, signal: AbortSignal): Promise<T> {
    for (;;) {
      this.#pause ??= this.#checkLimits(0);
      if (this.#pause) throw this.#pause;
      if (this.#runningSteps.size === 0 || !this.#checkLimits(this.#runningSteps.size)) break;
      await unlessAborted(Promise.race(this.#runningSteps), signal);
    }
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#runningSteps.add(promise);
    try {
      return await step();
    } finally {
      this.#runningSteps.delete(promise);
      resolve();
    }
  }

  /** Returns a pause if the turn has reached a limit, or would have after `more` further steps. */
  #checkLimits(more: number): TurnPause | null {
    const db = this.#db;
    const { task, position } = this.#turn;
    const { steps, tokens, defaults = [] } = getTurnLimits(db, task);
    if (steps !== null && countStepsInTurn(db, { task, turn: position }) + more >= steps) {
      const whose = defaults.includes('steps') ? 'the default' : 'your';
      return new TurnPause('step_limit', `The agent has reached ${whose} limit of ${plural(steps, 'step')}`);
    }
    const costPause = checkCostLimit(db, { task, turn: position }, { more, recent: RECENT_STEPS });
    if (costPause || tokens === null) return costPause;
    const isDefault = defaults.includes('tokens');
    const cachedShare = isDefault ? CACHED_TOKEN_WEIGHT : 1;
    const { spent, largestRecent } = measureTokenCost(db, { task, turn: position }, cachedShare, RECENT_STEPS);
    if (spent + more * largestRecent < tokens) return null;
    const limit = isDefault ? ', counting cached ones as a tenth, and the default limit' : ' and your limit';
    return new TurnPause(
      'token_limit',
      `The agent has used ${plural(Math.round(spent), 'token')}${limit} is ${tokens.toLocaleString('en')}`,
    );
  }
}
