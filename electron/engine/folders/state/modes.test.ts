import { expect, test } from 'vitest';
import { toLedgerVersion } from './modes.ts';
import { asFile, fileVersion } from './version.ts';

const FILE = { hash: 'a'.repeat(64), size: 1 };

// Each case is the user's permissions, the sandbox's before a chmod or null for an edit, those after it, and the result.
test.each([
  ['600', '644', '744', '700'],
  ['600', '644', '755', '700'],
  ['600', '644', '444', '400'],
  ['664', '644', '600', '600'],
  ['664', '644', '755', '775'],
  ['600', '600', '644', '644'],
  ['600', null, '644', '600'],
  ['664', null, '644', '664'],
  ['777', null, '755', '775'],
  ['666', null, '644', '664'],
])("the user's %s, with %s made %s in the sandbox, becomes %s", (own, before, after, expected) => {
  const parse = (text) => (text === null ? undefined : Number.parseInt(text, 8));
  const version = fileVersion({ ...FILE, mode: parse(own) });
  const state = { base: version, copy: version, guest: version, host: version };
  const collected = toLedgerVersion('all', state, { ...FILE, mode: parse(after), previousMode: parse(before) });
  expect(asFile(collected).mode.toString(8)).toBe(expected);
});
