import { plural } from '../../../protocol/format.ts';
import { escapeLine } from '../../../protocol/text/hidden-characters.ts';
import { CACHED_TOKEN_WEIGHT } from '../../../protocol/usage.ts';
import { unlessAborted } from '../../base/abort.ts';
import { countStepsInTurn, measureTokenCost } from '../history/usage.ts';
import type { Turn } from '../runner.ts';
import { checkCostLimit } from './cost-limit.ts';
import { getTurnLimits } from './limits.ts';
import { TurnPause } from './pause.ts';
import { findRepeatedFailure, MAX_IDENTICAL_FAILURES, type RepeatedFailure } from './repeats.ts';
import type { LoopServices } from './services.ts';

/** A running step is assumed to cost as much as the most expensive of this many recent requests. */
const RECENT_STEPS = 32;
const MAX_CALL_EXCERPT_LENGTH = 80;

function createRepeatPause({ call, count }: RepeatedFailure): TurnPause {
  const letters = [...escapeLine(String(call.arguments.command ?? JSON.stringify(call.arguments)).slice(0, 400))];
  const excerpt =
    letters.slice(0, MAX_CALL_EXCERPT_LENGTH).join('') + (letters.length > MAX_CALL_EXCERPT_LENGTH ? '…' : '');
  return new TurnPause('repeated_failure', `The same call has failed ${count} times (${call.tool}: ${excerpt})`);
}

/**
 * Pauses a turn that has reached its limit of steps, tokens or cost, or keeps repeating a failing call. All agents of
 * the turn share one budget, and the counts come from the database, so they survive a restart.
 */
export class TurnBudget {
  readonly #services: LoopServices;
  readonly #turn: Turn;
  readonly #signal: AbortSignal;
  readonly #runningSteps = new Set<Promise<void>>();
  /** Once one agent has been paused, every other agent is paused at its next step. */
  #pause: TurnPause | null = null;

  constructor(services: LoopServices, turn: Turn, signal: AbortSignal) {
    this.#services = services;
    this.#turn = turn;
    this.#signal = signal;
  }

  /**
   * Runs a step, or throws a `TurnPause`. If the steps that are already running could use up the budget, this step
   * waits for them first. Many subagents therefore overshoot a limit by no more than one agent would.
   */
  async runStep<T>(step: () => Promise<T>): Promise<T> {
    const repeat = this.#findRepeat();
    if (repeat) this.#pause ??= createRepeatPause(repeat);
    for (;;) {
      this.#pause ??= this.#checkLimits(0);
      if (this.#pause) throw this.#pause;
      if (this.#runningSteps.size === 0 || !this.#checkLimits(this.#runningSteps.size)) break;
      await unlessAborted(Promise.race(this.#runningSteps), this.#signal);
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
    const { db } = this.#services;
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

  /** A message from the user restarts the count, since the user may have fixed the cause. */
  #findRepeat(): RepeatedFailure | null {
    const { chat, gate } = this.#services;
    const { task, position } = this.#turn;
    const since = Math.max(position, chat.lastRequestAt(task));
    // This cheap query spares most turns from reading all of their calls at every step.
    if (!gate.actions.hasRepeatedFailures(task, since, MAX_IDENTICAL_FAILURES)) return null;
    const calls = gate.actions.listByKind(task, 'tool');
    return findRepeatedFailure(calls.filter((call) => call.position > since && call.message !== null));
  }
}
