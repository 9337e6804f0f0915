import { expect, test } from 'vitest';
import { DetachKeyFilter } from './detach-keys.ts';

test.each([
  [['l', 's', '\r', '~', '.'], 'ls\r', true],
  [['~', '/', 'a', '~', '.'], '~/a~.', false],
  [['~', '~', '.'], '~~.', false],
  [['a pasted text\r~.\r~'], 'a pasted text\r~.\r~', false],
])('typing %j sends %j', (typed, sent, detaches) => {
  const keys = new DetachKeyFilter();
  const results = typed.map((text) => keys.push(Buffer.from(text)));
  expect([results.map((result) => result.keys).join(''), results.at(-1).detaches]).toEqual([sent, detaches]);
});
