import { expect, test } from 'vitest';
import { CODE_LIFETIME_MS, OneTimeCodes } from './one-time-codes.ts';

test('a code works once, and not after it has expired', () => {
  let now = 1;
  const codes = new OneTimeCodes(() => now);
  const [first, second] = [codes.issue(), codes.issue()];
  expect(['', first, first].map((code) => codes.redeem(code))).toEqual([false, true, false]);
  now += CODE_LIFETIME_MS;
  expect(codes.redeem(second)).toBe(false);
});
