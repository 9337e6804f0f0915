import { expect, test } from 'vitest';
import { retryWhileHeld, retryWhileHeldSync } from './held-files.ts';

test.each([
  ['win32', 'EPERM', 3],
  ['win32', 'EBUSY', 3],
  ['win32', 'ENOENT', 1],
  ['linux', 'EPERM', 1],
])('on %s, a call that fails twice with %s is made %i times', async (platform, code, expected) => {
  for (const retry of [retryWhileHeld, retryWhileHeldSync]) {
    let calls = 0;
    const attempt = () => {
      if (++calls < 3) throw Object.assign(new Error(code), { code });
    };
    const outcome = await (async () => retry(attempt, platform))().catch((error) => error.code);
    expect([calls, outcome]).toEqual([expected, expected === 3 ? undefined : code]);
  }
});
