import * as z from 'zod';

export const REPEAT_LABELS = {
  daily: 'Every day',
  weekdays: 'Every weekday',
  days: 'On chosen days',
  monthly: 'Every month',
  interval: 'Every few hours or minutes',
  arrival: 'When files arrive in a folder',
  cron: 'By a cron expression',
};
type Repeat = keyof typeof REPEAT_LABELS;

/** This is "when" as the form holds it. Each choice of `repeat` reads its own fields, and the others keep their values. */
export const Timing = z.object({
  repeat: z.enum(Object.keys(REPEAT_LABELS) as Repeat[]),
  /** The time of day is written as `HH:MM`. It is empty while the field is incomplete. */
  time: z.string(),
  /** These are days of the week, with Sunday as 0. */
  days: z.array(z.number()),
  /** This is a number from 1 to 31, or LAST_DAY. */
  dayOfMonth: z.string(),
  /** This is a key of INTERVAL_LABELS. */
  interval: z.string(),
  cron: z.string(),
});
export type Timing = z.infer<typeof Timing>;

export const LAST_DAY = 'L';

/** The index of each name is the day's number in cron. */
export const DAY_NAMES = ['Sunday', 'Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday'];

/** Cron starts counting anew each hour and each day, so only steps that divide them evenly give equal intervals. */
export const INTERVAL_LABELS: Record<string, string> = Object.fromEntries([
  ...[5, 10, 15, 20, 30].map((minutes) => [`*/${minutes} * * * *`, `${minutes} minutes`]),
  ['0 * * * *', 'hour'],
  ...[2, 3, 4, 6, 8, 12].map((hours) => [`0 */${hours} * * *`, `${hours} hours`]),
]);

export const DEFAULT_TIMING: Timing = {
  repeat: 'daily',
  time: '08:00',
  days: [1],
  dayOfMonth: '1',
  interval: '0 * * * *',
  cron: '',
};

export function hasTimeOfDay({ repeat }: Timing): boolean {
  return ['daily', 'weekdays', 'days', 'monthly'].includes(repeat);
}

/** Says what the user must still fill in, or returns null. */
export function findTimingProblem(timing: Timing): string | null {
  if (timing.repeat === 'cron' && !timing.cron.trim()) return 'Write a cron expression, such as 0 8 * * 1-5.';
  if (timing.repeat === 'days' && timing.days.length === 0) return 'Choose at least one day.';
  return hasTimeOfDay(timing) && !timing.time ? 'Choose a time of day.' : null;
}

/** Returns undefined if there are no set times, or while the choice is incomplete. */
export function toCron(timing: Timing): string | undefined {
  if (findTimingProblem(timing)) return undefined;
  const [hour, minute] = timing.time.split(':').map(Number);
  const byRepeat: Record<Repeat, string | undefined> = {
    daily: `${minute} ${hour} * * *`,
    weekdays: `${minute} ${hour} * * 1-5`,
    days: `${minute} ${hour} * * ${timing.days.toSorted().join(',')}`,
    monthly: `${minute} ${hour} ${timing.dayOfMonth} * *`,
    interval: timing.interval,
    arrival: undefined,
    cron: timing.cron.trim(),
  };
  return byRepeat[timing.repeat];
}

const AT_ONE_TIME = /^([0-5]?\d) ([01]?\d|2[0-3]) (\S+) \* (\S+)$/;

function findPlainChoice(cron: string): Partial<Timing> | null {
  if (Object.hasOwn(INTERVAL_LABELS, cron)) return { repeat: 'interval', interval: cron };
  const [, minute, hour, dayOfMonth = '', days = ''] = AT_ONE_TIME.exec(cron) ?? [];
  if (!minute || !hour) return null;
  const time = `${hour.padStart(2, '0')}:${minute.padStart(2, '0')}`;
  if (days === '*' && /^([1-9]|[12]\d|3[01]|L)$/.test(dayOfMonth)) return { repeat: 'monthly', time, dayOfMonth };
  if (dayOfMonth !== '*') return null;
  if (days === '*') return { repeat: 'daily', time };
  if (days === '1-5') return { repeat: 'weekdays', time };
  if (!/^[0-7](,[0-7])*$/.test(days)) return null;
  // In cron, both 0 and 7 are Sunday.
  return { repeat: 'days', time, days: [...new Set(days.split(',').map((day) => Number(day) % 7))] };
}

/** Returns the plain choice that gives these times. An expression that none gives stays an expression. */
export function toTiming(cron: string): Timing {
  return { ...DEFAULT_TIMING, repeat: 'cron', cron, ...findPlainChoice(cron.trim().split(/\s+/).join(' ')) };
}

const ORDINAL_RULES = new Intl.PluralRules('en', { type: 'ordinal' });
const ORDINAL_ENDINGS: Record<string, string> = { one: 'st', two: 'nd', few: 'rd' };

export function formatDayOfMonth(day: string): string {
  return day === LAST_DAY ? 'last day' : `${day}${ORDINAL_ENDINGS[ORDINAL_RULES.select(Number(day))] ?? 'th'}`;
}

const MONTHS_WITHOUT: Record<string, string> = {
  29: 'February, except in a leap year',
  30: 'February',
  31: 'February, April, June, September or November',
};

/** Warns of the months that lack the chosen day. Returns null if every month has it. */
export function describeSkippedMonths({ repeat, dayOfMonth }: Timing): string | null {
  const months = repeat === 'monthly' && MONTHS_WITHOUT[dayOfMonth];
  return months ? `Not every month has a ${formatDayOfMonth(dayOfMonth)}, so there is no run in ${months}.` : null;
}
