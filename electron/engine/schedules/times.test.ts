import * as fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { describeTimes, findNextTime, parseCron } from './times.ts';

afterEach(() => void vi.unstubAllEnvs());

const NOW = Date.parse('2027-01-04T12:00Z');

function timesFrom(cron, zone, start, count) {
  const times = [Date.parse(start)];
  while (times.length <= count) times.push(findNextTime(cron, zone, times.at(-1)));
  return times.slice(1).map((at) => new Date(at).toISOString().slice(5, 16));
}

test('a morning time stays at the same local hour when the clocks change', () => {
  expect(timesFrom('0 9 * * *', 'Europe/Berlin', '2027-03-27T00:00Z', 2)).toEqual(['03-27T08:00', '03-28T07:00']);
  expect(timesFrom('0 9 * * *', 'America/New_York', '2027-11-06T00:00Z', 2)).toEqual(['11-06T13:00', '11-07T14:00']);
});

test('a time that the clocks skip happens as they go forward', () => {
  expect(timesFrom('30 2 * * *', 'Europe/Berlin', '2027-03-27T12:00Z', 2)).toEqual(['03-28T01:00', '03-29T00:30']);
  expect(timesFrom('0 0 * * *', 'America/Santiago', '2027-09-04T12:00Z', 2)).toEqual(['09-05T04:00', '09-06T03:00']);
});

test('a time that the clocks repeat happens once, and an hourly one in both hours', () => {
  expect(timesFrom('30 2 * * *', 'Europe/Berlin', '2027-10-30T12:00Z', 2)).toEqual(['10-31T00:30', '11-01T01:30']);
  expect(timesFrom('0 * * * *', 'Europe/Berlin', '2027-10-30T23:30Z', 3)).toEqual([
    '10-31T00:00',
    '10-31T01:00',
    '10-31T02:00',
  ]);
});

test('a daily time happens once on each local day around a change, however late each is noticed', () => {
  const changes = fc.constantFrom(
    ['Europe/Berlin', '2027-03-25'],
    ['Europe/Berlin', '2027-10-28'],
    ['America/New_York', '2027-11-04'],
    ['Australia/Lord_Howe', '2027-04-01'],
    ['Australia/Lord_Howe', '2027-09-30'],
  );
  const check = ([zone, start], hour, minute, lateMinutes) => {
    const format = new Intl.DateTimeFormat('en-CA', { timeZone: zone });
    const days = [];
    for (let checked = Date.parse(start); days.length < 6; ) {
      const at = findNextTime(`${minute} ${hour} * * *`, zone, checked);
      days.push(Date.parse(format.format(at)) / 86_400_000);
      checked = at + lateMinutes * 60_000;
    }
    expect(days.map((day) => day - days[0])).toEqual([0, 1, 2, 3, 4, 5]);
  };
  fc.assert(fc.property(changes, fc.nat(4), fc.nat(59), fc.nat(90), check), { seed: 21, numRuns: 60 });
});

test.each([
  ['Asia/Kolkata', '2027-01-05T03:30:00.000Z'],
  ['<+0545>-5:45', '2027-01-05T03:15:00.000Z'],
])("the times are read in the user's zone, %s", (zone, first) => {
  vi.stubEnv('TZ', zone);
  expect(new Date(describeTimes('0 9 * * *', NOW).next[0]).toISOString()).toBe(first);
});

test.each([
  ['0 9 * * *', 'At 09:00, every day'],
  ['  0\t9 * *  Monday-Friday ', 'At 09:00, Monday through Friday'],
  ['0/15 * * * *', 'Every 15 minutes'],
  ['5 * * * *', 'At 5 minutes past the hour'],
  ['@daily', 'At 00:00, every day'],
  ['0 9 L * *', 'At 09:00, on the last day of the month'],
  ['0 9 * * 7', 'At 09:00, only on Sunday'],
])('"%s" is read as people mean it', (text, words) => {
  const times = describeTimes(parseCron(text, NOW), NOW);
  expect(times.words).toBe(words);
  expect(times.next).toHaveLength(5);
});

test.each([
  ['', 'does not have five fields'],
  ['every day', 'does not have five fields'],
  ['2027-05-05T10:00:00', 'does not have five fields'],
  ['0 9:30 * * *', 'cannot be read'],
  ['61 * * * *', 'cannot be read: Invalid value for minute: 61'],
  ['@reboot', 'cannot be read'],
  ['0 0 30 2 *', 'names a day that never comes'],
  ['0 9 * * ? *', 'seems to end with a year'],
])('"%s" is refused with its cause', (text, cause) => {
  expect(() => parseCron(text, NOW)).toThrow(cause);
});
