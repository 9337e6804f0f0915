import type { StoredAction } from '../gate/actions.ts';

/** How often a call may fail with the same result, when nothing that could change the result has happened in between. */
export const SAME_FAILURES = 5;
/** How often it may fail when nothing new has been tried in between. This leaves room for polling, and for 16 subagents. */
export const FRUITLESS_FAILURES = 20;

export type Attempt = Pick<
  StoredAction,
  'agent' | 'message' | 'tool' | 'arguments' | 'fingerprint' | 'state' | 'output' | 'subject'
>;

export interface Repeat {
  call: Attempt;
  count: number;
}

interface Tally {
  last: Attempt;
  same: number;
  fruitless: number;
}

function hasFailed({ state }: Attempt): boolean {
  return state === 'failed' || state === 'denied' || state === 'rejected' || state === 'unknown';
}

/** Whether it may have changed what another call finds. A command can do so and then fail. */
function mayHaveEffect({ tool, state, subject }: Attempt): boolean {
  if (subject?.class === 'command') return state === 'done' || state === 'failed';
  if (state !== 'done') return false;
  return ['edit', 'server', 'delegate'].includes(subject?.class ?? '') || tool === 'ask_user' || tool === 'job_stop';
}

/** Whether it lets time pass, as a poll does. */
function waits({ tool, state, subject }: Attempt): boolean {
  if (tool === 'job_output') return state === 'done';
  return subject?.class === 'command' && (state === 'done' || state === 'failed') && /\bsleep\s/.test(subject.command);
}

/** How often each call has failed since the last new thing was tried. Calls in one reply count as one. */
function talliesOf(calls: readonly Attempt[]): Tally[] {
  const tried = new Set<string>();
  const tallies = new Map<string, Tally>();
  for (const call of calls) {
    const hasEffect = mayHaveEffect(call);
    if (hasEffect && !tried.has(call.fingerprint)) tallies.clear();
    if (hasEffect) tried.add(call.fingerprint);
    if (waits(call) || (hasEffect && !hasFailed(call))) for (const tally of tallies.values()) tally.same = 0;
    if (call.state === 'done') tallies.delete(call.fingerprint);
    if (!hasFailed(call)) continue;
    const { last, same = 0, fruitless = 0 }: Partial<Tally> = tallies.get(call.fingerprint) ?? {};
    if (last?.message === call.message) continue;
    tallies.set(call.fingerprint, {
      last: call,
      same: last?.output === call.output ? same + 1 : 1,
      fruitless: fruitless + 1,
    });
  }
  return [...tallies.values()];
}

/**
 * Finds a call that keeps failing among a turn's calls, which are in order. Calls are the same when their tool and
 * arguments are, in whatever order those were written. Each agent is judged by itself, so that the work of others does
 * not hide its loop, and then all are judged together.
 */
export function findRepeat(calls: readonly Attempt[]): Repeat | null {
  const own = [...Map.groupBy(calls, ({ agent }) => agent).values()].flatMap(talliesOf);
  const together = talliesOf(calls).filter(({ last }) => !waits(last));
  const found =
    own.find(({ same }) => same >= SAME_FAILURES) ??
    [...own, ...together].find(({ fruitless }) => fruitless >= FRUITLESS_FAILURES);
  return found ? { call: found.last, count: found.fruitless } : null;
}
