import { expect, test } from 'vitest';
import { bundleReference } from './support/mcp.ts';
import { call } from './support/model.ts';
import { MODEL, openSuite } from './support/suite.ts';
import { until } from './support/world.ts';

const suite = openSuite({ GUESTHOUSE_IDLE_SECONDS: '3' });
const cli = (...args) => suite.world.cli(...args);

test('a server lets its VM sleep, comes back when it is called, and does not hold up a removal', async () => {
  const folder = suite.world.folder('bundled');
  await bundleReference(folder);
  const { task } = await cli('new', '--folder', folder, ...MODEL);
  await cli('mcp', 'add', 'bundled', '--task', task, '--', 'node', 'everything.mjs');
  await cli('mcp', 'test', 'bundled');
  await until(async () => (await cli('engine', 'status')).vms.length === 0);
  expect((await cli('mcp', 'list', '--task', task))[0].problem).toBeNull();
  expect(await suite.turn(task, 'Echo', call('mcp__bundled__echo', { message: 'awake' }))).toEqual(['Echo: awake']);
  await cli('rm', task);
});

test('a server from npm is fetched by approval', async () => {
  const { task } = await cli('new', ...MODEL);
  await cli(
    'mcp',
    'add',
    'npm',
    '--task',
    task,
    '--',
    'npx',
    '-y',
    '@modelcontextprotocol/server-everything@2026.8.31',
  );
  const tested = cli('mcp', 'test', 'npm');
  const card = await until(async () => (await suite.cards(task, 'network'))[0], 300);
  expect(card.arguments.command).toBe('(the MCP server "npm")');
  await cli('approve', card.id);
  expect((await tested).tools.length).toBeGreaterThan(10);
});
