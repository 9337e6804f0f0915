import { expect, test } from 'vitest';
import { describePrivateAddress } from './private-addresses.ts';

test.each([
  ['localhost', '127.0.0.1', 'localhost:3000'],
  ['[::1]', '::1', '[::1]:3000'],
  ['printer.test', '192.168.1.9', '192.168.1.9:3000'],
  ['odd.test', '169.254.7.7', undefined],
])('for %s at %s, the rule on offer is %s', (host, address, pattern) => {
  expect(describePrivateAddress([], { host, port: 3000 }, address).allowingRule).toBe(pattern);
});

test('no rule is offered that a deny rule would override', () => {
  const rules = [{ kind: 'host', effect: 'deny', pattern: '127.0.0.1' }];
  expect(describePrivateAddress(rules, { host: 'localhost', port: 3000 }, '127.0.0.1')).toEqual({
    state: 'refused',
    reason: 'A rule denies the host "127.0.0.1".',
  });
});
