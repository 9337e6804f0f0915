import { CACHED_SHARE } from '../../protocol/usage.ts';
import { visibleLine } from '../../protocol/visible.ts';
import { unlessAborted } from '../base/abort.ts';
import type { AskOptions } from './ask.ts';
import { limitsOf } from './limits.ts';
import { Pause } from './pause.ts';
import { findRepeat, type Repeat, SAME_FAILURES } from './repeats.ts';
import { stepsInTurn } from './usage.ts';

/** A running step is assumed to cost as much as the most expensive of this many recent requests. */
const RECENT_STEPS = 32;
const LONGEST_GIST = 80;
const COST = 'input + output - ?1 * min(cached, input)';

type AllowanceOptions = Pick<AskOptions, 'task' | 'turn' | 'db' | 'chat' | 'gate' | 'signal'>;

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
  readonly #options: AllowanceOptions;
  readonly #underWay = new Set<Promise<void>>();
  /** Once one agent has been paused, every other agent is paused at its next step. */
  #pause: Pause | null = null;

  constructor(options: AllowanceOptions) {
    this.#options = options;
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
      await unlessAborted(Promise.race(this.#underWay), this.#options.signal);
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
    const { db, task, turn } = this.#options;
    const { steps, tokens, defaults = [] } = limitsOf(db, task);
    if (steps !== null && stepsInTurn(db, this.#options) + more >= steps) {
      const whose = defaults.includes('steps') ? 'the default' : 'your';
      return new Pause('step_limit', `The agent has reached ${whose} limit of ${figure(steps, 'step')}`);
    }
    if (tokens === null) return null;
    const isDefault = defaults.includes('tokens');
    const sql = `SELECT (SELECT total(${COST}) FROM usage WHERE task = ?2 AND turn = ?3) AS spent,
      (SELECT coalesce(max(${COST}), 0) FROM (SELECT * FROM usage WHERE task = ?2 ORDER BY rowid DESC LIMIT ?4)) AS dearest`;
    const { spent = 0, dearest = 0 } =
      db.get<{ spent: number; dearest: number }>(sql, isDefault ? 1 - CACHED_SHARE : 0, task, turn, RECENT_STEPS) ?? {};
    if (spent + more * dearest < tokens) return null;
    const limit = isDefault ? ', counting cached ones as a tenth, and the default limit' : ' and your limit';
    return new Pause(
      'token_limit',
      `The agent has used ${figure(spent, 'token')}${limit} is ${tokens.toLocaleString('en')}`,
    );
  }

  /** A message from the user restarts the count, since the user may have fixed the cause. */
  #repeat(): Repeat | null {
    const { chat, gate, task, turn } = this.#options;
    const since = Math.max(turn, chat.lastRequestAt(task));
    // This cheap query spares most turns from reading all of their calls at every step.
    if (!gate.actions.hasRepeatedFailures(task, since, SAME_FAILURES)) return null;
    const calls = gate.actions.ofKind(task, 'tool');
    return findRepeat(calls.filter(({ position, message }) => position > since && message !== null));
  }
}
