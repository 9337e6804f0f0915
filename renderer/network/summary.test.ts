import { expect, test } from 'vitest';
import { networkSummary } from './summary.ts';

const allow = (kind, target, more = {}) => ({ effect: 'allow', kind, target, source: 'card', inForce: true, ...more });

test('the status bar counts each host that can be reached now, and nothing that is overridden or removed', () => {
  const permissions = [
    allow('host', 'a.test:443, b.test:443, denied.test:443', { hostsInForce: ['a.test:443', 'b.test:443'] }),
    allow('host', 'overridden.test:443', { inForce: false }),
    allow('host', 'refused.test:443', { effect: 'deny' }),
    allow('route', 'removed.test', { inForce: false }),
  ];
  expect(networkSummary(permissions)).toBe('Network by approval: 2 hosts allowed');
});
