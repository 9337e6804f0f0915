import { CACHED_SHARE } from '../../protocol/usage.ts';
import { visibleLine } from '../../protocol/visible.ts';
import { unlessAborted } from '../base/abort.ts';
import { limitsOf } from './limits.ts';
import { Pause } from './pause.ts';
import { findRepeat, type Repeat, SAME_FAILURES } from './repeats.ts';
import type { Turn } from './runner.ts';
import type { LoopServices } from './services.ts';
import { measureTokenCost, stepsInTurn } from './usage.ts';

/** A running step is assumed to cost as much as the most expensive of this many recent requests. */
const RECENT_STEPS = 32;
const LONGEST_GIST = 80;

function figure(count: number, noun: string): string {
  return `${Math.round(count).toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

function pauseFor({ call, count }: Repeat): Pause {
  const letters = [...visibleLine(String(call.arguments.command ?? JSON.stringify(call.arguments)).slice(0, 400))];
  const gist = letters.slice(0, LONGEST_GIST).join('') + (letters.length > LONGEST_GIST ? '…' : '');
  return new Pause('repeated_failure', `The same call has failed ${count} times (${call.tool}: ${gist})`);
}

/**
 * Pauses a turn that has reached its limit of steps or tokens, or keeps repeating a failing call. All agents of the
 * turn share one budget, and the counts come from the database, so they survive a restart.
 */
export class Allowance {
  readonly #services: LoopServices;
  readonly #turn: Turn;
  readonly #signal: AbortSignal;
  readonly #underWay = new Set<Promise<void>>();
  /** Once one agent has been paused, every other agent is paused at its next step. */
  #pause: Pause | null = null;

  constructor(services: LoopServices, turn: Turn, signal: AbortSignal) {
    this.#services = services;
    this.#turn = turn;
    this.#signal = signal;
  }

  /**
   * Runs a step, or throws a `TurnPause`. If the steps that are already running could use up the budget, this step
   * waits for them first. Many subagents therefore overshoot a limit by no more than one agent would.
   */
  async spend<T>(step: () => Promise<T>): Promise<T> {
    const repeat = this.#repeat();
    if (repeat) this.#pause ??= pauseFor(repeat);
    for (;;) {
      this.#pause ??= this.#limitReached(0);
      if (this.#pause) throw this.#pause;
      if (this.#underWay.size === 0 || !this.#limitReached(this.#underWay.size)) break;
      await unlessAborted(Promise.race(this.#underWay), this.#signal);
    }
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#underWay.add(promise);
    try {
      return await step();
    } finally {
      this.#underWay.delete(promise);
      resolve();
    }
  }

  /** Returns a pause if the turn has reached a limit, or would have after `more` further steps. */
  #limitReached(more: number): Pause | null {
    const { db } = this.#services;
    const { task, position } = this.#turn;
    const { steps, tokens, defaults = [] } = limitsOf(db, task);
    if (steps !== null && stepsInTurn(db, { task, turn: position }) + more >= steps) {
      const whose = defaults.includes('steps') ? 'the default' : 'your';
      return new Pause('step_limit', `The agent has reached ${whose} limit of ${figure(steps, 'step')}`);
    }
    if (tokens === null) return null;
    const isDefault = defaults.includes('tokens');
    const cachedShare = isDefault ? CACHED_SHARE : 1;
    const { spent, largestRecent } = measureTokenCost(db, { task, turn: position }, cachedShare, RECENT_STEPS);
    if (spent + more * largestRecent < tokens) return null;
    const limit = isDefault ? ', counting cached ones as a tenth, and the default limit' : ' and your limit';
    return new Pause(
      'token_limit',
      `The agent has used ${figure(spent, 'token')}${limit} is ${tokens.toLocaleString('en')}`,
    );
  }

  /** A message from the user restarts the count, since the user may have fixed the cause. */
  #repeat(): Repeat | null {
    const { chat, gate } = this.#services;
    const { task, position } = this.#turn;
    const since = Math.max(position, chat.lastRequestAt(task));
    // This cheap query spares most turns from reading all of their calls at every step.
    if (!gate.actions.hasRepeatedFailures(task, since, SAME_FAILURES)) return null;
    const calls = gate.actions.ofKind(task, 'tool');
    return findRepeat(calls.filter((call) => call.position > since && call.message !== null));
  }
}
