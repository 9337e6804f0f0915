import { expect, test } from 'vitest';
import { describeConnectionError } from './connection-errors.ts';

const ADVICE = /Privacy & Security → Local Network/;

test.each([
  'connect EHOSTUNREACH 192.168.1.20:11434 - Local (192.168.1.5:53354)',
  'connect EHOSTUNREACH 10.0.0.2:3128',
  'connect EHOSTUNREACH fe80::1c:2%en0:443',
  'connect EHOSTUNREACH fd12:3456::10:8080',
  'http://mirror.lan/a could not be fetched: connect EHOSTUNREACH 172.16.0.9:80.',
])('"%s" is explained on macOS, once, and nowhere else', (message) => {
  const explained = describeConnectionError(new Error(message), 'darwin');
  expect(explained).toMatch(ADVICE);
  expect(explained).toContain(message);
  expect(describeConnectionError(new Error(explained), 'darwin')).toBe(explained);
  expect(describeConnectionError(new Error(message), 'linux')).toBe(message);
});

test.each([
  'connect EHOSTUNREACH 203.0.113.7:443 - Local (192.168.1.5:53354)',
  'connect EHOSTUNREACH 2001:db8::1:443',
  'connect ECONNREFUSED 192.168.1.20:11434',
])('"%s" has another cause', (message) => {
  expect(describeConnectionError(new Error(message), 'darwin')).toBe(message);
});

test('of several addresses, the one on the local network is named', () => {
  const attempts = ['connect ETIMEDOUT 2001:db8::1:80', 'connect EHOSTUNREACH 10.0.0.2:80'].map((text) => Error(text));
  const error = Object.assign(new AggregateError(attempts), { code: 'ETIMEDOUT' });
  expect(describeConnectionError(error, 'darwin')).toMatch(/^connect EHOSTUNREACH 10\.0\.0\.2:80; macOS/);
  expect(describeConnectionError(error, 'linux')).toBe('ETIMEDOUT');
});
