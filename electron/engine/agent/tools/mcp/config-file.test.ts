// biome-ignore-all lint/suspicious/noTemplateCurlyInString: files of servers spell their variables so
import { execFileSync } from 'node:child_process';
import { tmpdir } from 'node:os';
import { expect, test } from 'vitest';
import { parseMcpConfig, selectConfigEntries } from './config-file.ts';
import { buildLaunchScript } from './sandbox-transport.ts';

const one = (server, values = {}, name = 'one') =>
  parseMcpConfig(JSON.stringify({ mcpServers: { [name]: server } }), values)[0];

test.each([
  '{"mcpServers": {"a": {"url": "https://a.test//mcp"}}}',
  '\ufeff{/* "x" */ "servers": {"a": {"type": "http", "url": "https://a.test//mcp",},}, // "\n "inputs": [],}',
  '{"mcp": {"servers": {"a": {"type": "streamable-http", "url": "https://a.test//mcp"}}}}',
  '{"a": {"url": "https://a.test//mcp"}}',
])('reads %s', (text) => {
  expect(parseMcpConfig(text)).toMatchObject([
    { name: 'a', stored: { definition: { type: 'http', url: 'https://a.test//mcp' } } },
  ]);
});

test('says where a file is wrong without quoting it', () => {
  expect(() => parseMcpConfig('{\n"key": "hunter2" "b"}')).toThrow(/^This is not valid JSON \(line 2 column 18\)\.$/);
  expect(() => parseMcpConfig('{"theme": "dark"}')).toThrow('names no MCP servers');
});

test('a file that is empty, cut short or nested without end is refused as a whole', () => {
  for (const text of ['', '{"a": {"command": "x"}', '{"a": {"command": "x"}} /* open', '['.repeat(100_000)])
    expect(() => parseMcpConfig(text)).toThrow('This is not valid JSON');
});

test('a key named __proto__ gives a server no fields', () => {
  expect(parseMcpConfig('{"servers": {"a": {"__proto__": {"command": "x"}}}}')).toMatchObject([{ stored: null }]);
});

test('fills variables only from the values that it is given, and shows none of them', () => {
  const server = { url: 'https://a.test/${env:PATH}?v=${V:-2}', headers: { Authorization: 'Bearer ${input:api-key}' } };
  expect(one(server)).toMatchObject({ variables: ['PATH', 'api-key'], stored: null });
  expect(() => selectConfigEntries([one(server)], ['one'])).toThrow('needs a value for PATH and api-key');
  expect(one(server, { PATH: 'private-path', 'api-key': '$&${V}' })).toMatchObject({
    where: 'https://a.test/[hidden]',
    stored: { definition: { url: 'https://a.test/private-path?v=2', headers: { Authorization: 'Bearer $&${V}' } } },
  });
  const args = ['--api-key', 'abcdefgh1', '--token=abcdefgh2', 'postgres://me:abcdefgh3@db/x', 'two words'];
  expect(one({ command: 'db', args }).where).toBe(
    'db --api-key [hidden] --token=[hidden] postgres://me:[hidden]@db/x "two words"',
  );
});

test.each([
  [{}, 'either a "command" or a "url"'],
  [{ command: 'x', args: 'y' }, 'args:'],
  [{ type: 'ws', url: 'ws://a.test' }, '"ws" is not supported'],
  [{ url: 'file:///etc/passwd' }, 'starts with https://'],
  [{ url: 'https://me:secret@a.test' }, 'Authorization header'],
  [{ url: 'https://a.test', headers: { A: 'b\r\nC: d' } }, 'one line'],
  [{ url: 'https://a.test', headers: { Host: 'b.test' } }, 'set by Guesthouse'],
  [{ command: 'x', env: { 'A;B': '' } }, 'name of a variable'],
])('refuses %j', (server, why) =>
  expect(one(server)).toMatchObject({ stored: null, problem: expect.stringContaining(why) }),
);

test('repairs names, refuses a second entry of the same name, and warns of what the sandbox lacks', () => {
  const entries = parseMcpConfig(
    JSON.stringify({
      mcpServers: { 'My __Files!': { command: 'a' }, 'my-files': { command: 'b' }, 文: { command: 'c' } },
    }),
  );
  expect(entries.map(({ name, stored }) => [name, Boolean(stored)])).toEqual([
    ['my-files', true],
    ['"my-files"', false],
    ['"文"', false],
  ]);
  expect(
    one({ command: 'cmd', args: ['/c', 'docker', '/Users/me/notes', '/work/app'], env: { KEY: 1 }, disabled: true }),
  ).toMatchObject({
    enabled: false,
    warnings: [
      expect.stringContaining('"/Users/me/notes" is a path of this computer'),
      expect.stringContaining('no Docker'),
      expect.stringContaining('value of KEY'),
    ],
  });
});

test('arguments and variables reach the program as they are', () => {
  const odd = 'it\'s $(echo no) `echo no`\n"; *';
  const args = ['-c', 'printf "%s|" "$ODD" "$@"', 'sh', odd, '${workspaceFolder}/x'];
  const script = buildLaunchScript({ type: 'stdio', command: 'sh', args, env: { ODD: odd } }, '/work/$&');
  expect(execFileSync('sh', ['-c', script], { cwd: tmpdir(), encoding: 'utf8' })).toBe(`${odd}|${odd}|/work/$&/x|`);
});
