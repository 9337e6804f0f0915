import type { StoredAction } from '../gate/actions.ts';

/**
 * How often a call may fail with no success and no wait in between. A failure with a different output counts as half.
 */
export const SAME_FAILURES = 5;
/** How often a call may fail with nothing new tried and no wait in between. */
const FRUITLESS_FAILURES = 20;
/** The same limit for all agents together. It lets each of 16 subagents try something three times. */
const SHARED_FAILURES = 50;
/** How often a call may fail with nothing new tried, even with waits in between. This leaves room for polling. */
const PATIENT_FAILURES = 200;
/** Matches durations and times of day, which differ between two otherwise identical runs. */
const TIMES = /\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds?)\b|\d\d:\d\d:\d\d(?:\.\d+)?/g;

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
  all: number;
}

function hasFailed({ state }: Attempt): boolean {
  return state === 'failed' || state === 'denied' || state === 'rejected' || state === 'unknown';
}

/** Whether a call may have changed what another call finds. A command can do that even if it fails. */
function mayHaveEffect({ tool, state, subject }: Attempt): boolean {
  if (subject?.class === 'command') return state === 'done' || state === 'failed';
  if (state !== 'done') return false;
  return ['edit', 'server', 'delegate'].includes(subject?.class ?? '') || tool === 'ask_user' || tool === 'job_stop';
}

/** Whether a call lets time pass, as polling does. */
function waits({ tool, state, subject }: Attempt): boolean {
  if (tool === 'job_output') return state === 'done';
  return subject?.class === 'command' && (state === 'done' || state === 'failed') && /\bsleep\s/.test(subject.command);
}

/** Two commands count as the same call even if their timeouts differ. */
function identityOf({ subject, fingerprint }: Attempt): string {
  return subject?.class === 'command' ? `command ${subject.command}` : fingerprint;
}

function isAlike(a: Attempt, b: Attempt): boolean {
  return a.output.replace(TIMES, '') === b.output.replace(TIMES, '');
}

/** Counts each call's failures since something new was last tried. Identical calls in one reply count once. */
function talliesOf(calls: readonly Attempt[]): Tally[] {
  const tried = new Set<string>();
  const tallies = new Map<string, Tally>();
  for (const call of calls) {
    const [identity, hasEffect] = [identityOf(call), mayHaveEffect(call)];
    if (hasEffect && !tried.has(identity)) tallies.clear();
    if (hasEffect) tried.add(identity);
    for (const tally of tallies.values()) {
      if (waits(call) || (hasEffect && !hasFailed(call))) tally.same = 0;
      if (waits(call)) tally.fruitless = 0;
    }
    if (call.state === 'done') tallies.delete(identity);
    if (!hasFailed(call)) continue;
    const { last, same = 0, fruitless = 0, all = 0 }: Partial<Tally> = tallies.get(identity) ?? {};
    if (last?.message === call.message) continue;
    tallies.set(identity, {
      last: call,
      same: same + (!last || isAlike(last, call) ? 1 : 0.5),
      fruitless: fruitless + 1,
      all: all + 1,
    });
  }
  return [...tallies.values()];
}

/**
 * Finds a call that keeps failing among a turn's calls, which must be in order. Calls are the same if their tool and
 * arguments are. Each agent is checked alone, so that the others' work does not hide its loop, and then all agents are
 * checked together.
 */
export function findRepeat(calls: readonly Attempt[]): Repeat | null {
  const own = [...Map.groupBy(calls, ({ agent }) => agent).values()].flatMap(talliesOf);
  const found =
    own.find(
      ({ same, fruitless, all }) => same >= SAME_FAILURES || fruitless >= FRUITLESS_FAILURES || all >= PATIENT_FAILURES,
    ) ?? talliesOf(calls).find(({ fruitless }) => fruitless >= SHARED_FAILURES);
  return found ? { call: found.last, count: found.all } : null;
}
