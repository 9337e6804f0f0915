import { escapeLine } from '../../../protocol/text/hidden-characters.ts';
import type { Turn } from '../runner.ts';
import { TurnPause } from './pause.ts';
import { findRepeatedFailure, MAX_IDENTICAL_FAILURES, type RepeatedFailure } from './repeats.ts';
import type { LoopServices } from './services.ts';
import { StepLimiter } from './step-limiter.ts';

const MAX_CALL_EXCERPT_LENGTH = 80;

function createRepeatPause({ call, count }: RepeatedFailure): TurnPause {
  const letters = [...escapeLine(String(call.arguments.command ?? JSON.stringify(call.arguments)).slice(0, 400))];
  const excerpt =
    letters.slice(0, MAX_CALL_EXCERPT_LENGTH).join('') + (letters.length > MAX_CALL_EXCERPT_LENGTH ? '…' : '');
  return new TurnPause('repeated_failure', `The same call has failed ${count} times (${call.tool}: ${excerpt})`);
}

/**
 * Pauses a turn that has reached one of its limits, or keeps repeating a failing call. All agents of the turn share one
 * budget, so once one has been paused, every other is paused at its next step.
 */
export class TurnBudget {
  readonly #services: LoopServices;
  readonly #turn: Turn;
  readonly #signal: AbortSignal;
  readonly #limiter: StepLimiter;

  constructor(services: LoopServices, turn: Turn, signal: AbortSignal) {
    this.#services = services;
    this.#turn = turn;
    this.#signal = signal;
    this.#limiter = new StepLimiter(services.db, turn);
  }

  /** Runs a step, or rejects with a `TurnPause`. */
  runStep<T>(step: () => Promise<T>): Promise<T> {
    const repeat = this.#findRepeat();
    if (repeat) this.#limiter.pause(createRepeatPause(repeat));
    return this.#limiter.runStep(step, this.#signal);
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
