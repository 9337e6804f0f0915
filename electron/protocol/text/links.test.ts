import { expect, test } from 'vitest';
import { describeLinkPrompt, parseWebAddress } from './links.ts';

test.each([
  ['https://bank.test@other.test/', 'other.test', false],
  ['https://\u0430pple.test/', 'xn--pple-43d.test', false],
  ['http://localhost.other.test/', 'localhost.other.test', false],
  ['http://localhost:3000/', 'localhost:3000', true],
  ['http://0x7f.1/', '127.0.0.1', true],
  ['http://[::]:8000/', '[::]:8000', true],
])('the question for %s names the host %s', (address, host, isOwn) => {
  const { title, caution } = describeLinkPrompt(parseWebAddress(address));
  expect([title, caution.includes('your own computer')]).toEqual([`Open ${host} in your browser?`, isOwn]);
});
