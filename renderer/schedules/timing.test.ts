import { expect, test } from 'vitest';
import { DEFAULT_TIMING, describeSkippedMonths, findTimingProblem, type Timing, toCron, toTiming } from './timing.ts';

const timing = (choice: Partial<Timing>): Timing => ({ ...DEFAULT_TIMING, ...choice });

test.each<[Partial<Timing>, string]>([
  [{ repeat: 'daily', time: '00:00' }, '0 0 * * *'],
  [{ repeat: 'weekdays', time: '09:05' }, '5 9 * * 1-5'],
  [{ repeat: 'days', time: '23:59', days: [0, 3] }, '59 23 * * 0,3'],
  [{ repeat: 'days', time: '08:00', days: [1, 2, 3, 4, 5] }, '0 8 * * 1,2,3,4,5'],
  [{ repeat: 'monthly', time: '08:00', dayOfMonth: '31' }, '0 8 31 * *'],
  [{ repeat: 'monthly', time: '08:00', dayOfMonth: 'L' }, '0 8 L * *'],
  [{ repeat: 'interval', interval: '0 */6 * * *' }, '0 */6 * * *'],
])('the choice %j is stored as "%s", and opens as that choice again', (choice, cron) => {
  expect(toCron(timing(choice))).toBe(cron);
  expect(toTiming(cron)).toMatchObject(choice);
});

test.each([
  '0 8 1 * 1',
  '0 8 * 6 *',
  '0 8,20 * * *',
  '*/7 * * * *',
  '0 8 * * 2-4',
  '0 0 8 * * *',
  '@daily',
  'constructor',
])('no plain choice gives "%s", so it stays as it is', (cron) => {
  expect(toTiming(cron).repeat).toBe('cron');
  expect(toCron(toTiming(cron))).toBe(cron);
});

test('Sunday may be written as 7', () => {
  expect(toCron(toTiming(' 00  08 * * 7,0,6'))).toBe('0 8 * * 0,6');
});

test('an unfinished choice gives no times, and says what is missing', () => {
  for (const choice of [
    { time: '' },
    { repeat: 'days', days: [] },
    { repeat: 'cron', cron: ' ' },
  ] as Partial<Timing>[]) {
    expect(toCron(timing(choice))).toBeUndefined();
    expect(findTimingProblem(timing(choice))).toMatch(/^(Choose|Write)/);
  }
});

test('a day that some months lack is warned of', () => {
  const warn = (dayOfMonth: string): string | null => describeSkippedMonths(timing({ repeat: 'monthly', dayOfMonth }));
  expect(['28', 'L'].map(warn)).toEqual([null, null]);
  expect(warn('29')).toBe('Not every month has a 29th, so there is no run in February, except in a leap year.');
  expect(warn('31')).toContain('31st, so there is no run in February, April, June, September or November');
});
