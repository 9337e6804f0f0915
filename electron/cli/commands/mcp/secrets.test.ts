import { expect, test } from 'vitest';
import { assignChoicesToServers, parseSecretChoices } from './secrets.ts';

const server = (name, fate) => ({ name, keys: ['TOKEN'], secrets: [{ name: 'TOKEN', fate }] });

test('a yes on import goes to the server that needs it, and not to one whose secret has a route', () => {
  const dealt = assignChoicesToServers(
    [server('a', 'withheld'), server('b', 'route')],
    parseSecretChoices({ expose: ['TOKEN'] }),
  );
  expect([dealt.a.expose, dealt.b.expose]).toEqual([['TOKEN'], []]);
});

test('a route that could be for two servers, and a name that none has, are refused', () => {
  const servers = [server('a', 'withheld'), server('b', 'withheld')];
  expect(() => assignChoicesToServers(servers, parseSecretChoices({ route: ['TOKEN=https://a.test'] }))).toThrow(
    'Several servers',
  );
  expect(() => assignChoicesToServers(servers, parseSecretChoices({ expose: ['OTHER'] }))).toThrow('names nothing');
});
