import { expect, test } from 'vitest';
import { checkSignInAddress } from './addresses.ts';

const NAMES = {
  'public.test': ['203.0.113.1'],
  'login.test': ['203.0.113.2'],
  'office.test': ['10.0.0.1'],
  'office-login.test': ['10.0.0.2'],
  'both.test': ['203.0.113.3', '10.0.0.3'],
  'back.test': ['127.0.0.1'],
  'link.test': ['fe80::1'],
  'me.test': ['203.0.113.9'],
};
/** Names are looked up in the table above, and the check opens no connection. */
const network = {
  resolve: async (name) => NAMES[name] ?? Promise.reject(new Error('No such name')),
  ownAddresses: ['203.0.113.9'],
  ownPorts: new Set([7000]),
};

test.each([
  ['https://public.test', 'https://login.test/a', null],
  ['https://public.test', 'https://known-to-the-proxy.test/a', null],
  ['https://office.test', 'https://office-login.test/a', null],
  ['https://office.test', 'https://login.test/a', null],
  ['http://localhost:1', 'http://127.0.0.1:2/a', null],
  ['https://public.test', 'http://login.test/a', 'not encrypted'],
  ['https://public.test', 'https://public.test@login.test/a', 'user name'],
  ['https://public.test', 'file:///a', 'not a web address'],
  ['https://public.test', 'other-app://a', 'not a web address'],
  ['https://public.test', 'https://office.test/a', 'private network'],
  ['https://public.test', 'https://both.test/a', 'private network'],
  ['https://both.test', 'https://office.test/a', 'private network'],
  ['https://unknown.test', 'https://office.test/a', 'private network'],
  ['https://public.test', 'http://localhost:2/a', 'this computer'],
  ['https://public.test', 'https://me.test/a', 'this computer'],
  ['https://office.test', 'https://[::ffff:127.0.0.1]/a', 'this computer'],
  ['https://office.test', 'https://back.test/a', 'this computer'],
  ['http://localhost:1', 'https://link.test/a', 'its link'],
  ['http://localhost:1', 'http://localhost:7000/a', 'own port'],
])('a server at %s names %s: %s', async (server, address, refusal) => {
  const checking = checkSignInAddress(address, new URL(server), network);
  if (refusal) await expect(checking).rejects.toThrow(refusal);
  else expect((await checking).href).toBe(address);
});
