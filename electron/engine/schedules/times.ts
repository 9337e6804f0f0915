import { Cron } from 'croner';
import cronstrue from 'cronstrue';
import { LRUCache } from 'lru-cache';
import { Failure, getErrorMessage } from '../../protocol/failure.ts';
import type { ScheduleTimes } from '../../protocol/schedules.ts';
import { readSystemOffset, readUserTimeZone } from '../sandbox/timezone/zone.ts';

const SHOWN_TIMES = 5;
const EXAMPLE = 'Write minute, hour, day of the month, month and weekday, as in "0 9 * * 1-5" for weekdays at 09:00.';
const LONG_NAME = /\b(sun|mon|tue|wed|thu|fri|sat|jan|feb|mar|apr|jun|jul|aug|sep|oct|nov|dec)[a-z]+/gi;

/** Asking for the offset of a zone without a name starts a program, so the answer is kept for a minute. */
const systemOffset = new LRUCache<'now', string>({ max: 1, ttl: 60_000, memoMethod: readSystemOffset });

/** Returns the name of the user's time zone or, if it has none, its present offset, such as `+05:30`. */
export function readZone(): string {
  return readUserTimeZone().name ?? systemOffset.memo('now');
}

/** The scheduler asks each second, and the answer changes only with these arguments. */
const nextTimes = new LRUCache<string, { at: number | null }>({ max: 1000 });

/**
 * Returns the first set time after `after`. A time that daylight saving skips happens as the clocks go forward. One that
 * it repeats happens once, unless the expression takes every hour.
 */
export function findNextTime(cron: string, zone: string, after: number): number | null {
  const key = `${zone} ${after} ${cron}`;
  const next = nextTimes.get(key) ?? {
    at: new Cron(cron, { timezone: zone, sloppyRanges: true }).nextRun(new Date(after))?.getTime() ?? null,
  };
  nextTimes.set(key, next);
  return next.at;
}

/** Returns an expression in the form that is stored. It throws `usage` for one that is wrong or never comes. */
export function parseCron(text: string, now: number): string {
  const cron = text.trim().replace(/\s+/g, ' ').replace(LONG_NAME, '$1');
  const refuse = (cause: string): Failure => new Failure('usage', `"${text}" ${cause}. ${EXAMPLE}`);
  const fields = cron.split(' ');
  if (![5, 6].includes(fields.length) && !/^@[a-z]+$/i.test(cron)) throw refuse('does not have five fields');
  // Amazon's form ends with a year, and would be read here as beginning with seconds.
  if (fields.length === 6 && (fields[2] === '?' || fields[4] === '?')) throw refuse('seems to end with a year');
  let times: ScheduleTimes;
  try {
    times = describeTimes(cron, now);
  } catch (error) {
    throw refuse(`cannot be read: ${getErrorMessage(error).replace(/^\w+: |\.$/g, '')}`);
  }
  if (times.next.length === 0) throw refuse('names a day that never comes');
  return cron;
}

export function describeTimes(cron: string, now: number): ScheduleTimes {
  const zone = readZone();
  const next: number[] = [];
  while (next.length < SHOWN_TIMES) {
    const at = findNextTime(cron, zone, next.at(-1) ?? now);
    if (at === null) break;
    next.push(at);
  }
  const words = cronstrue.toString(cron, { use24HourTimeFormat: true });
  return { words: /^At [^,]*$/.test(words) && !words.includes('past') ? `${words}, every day` : words, next, zone };
}
