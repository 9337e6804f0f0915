import { expect, test } from 'vitest';
import { call } from './support/model.ts';
import { MODEL, openSuite } from './support/suite.ts';
import { until } from './support/world.ts';

const suite = openSuite({ GUESTHOUSE_IDLE_SECONDS: '10' });

test('a server from npm is fetched by approval, lets its VM sleep, and comes back when it is called', async () => {
  const { cli } = suite.world;
  const { task } = await cli('new', '--folder', suite.world.folder('app', { 'a.txt': '' }), ...MODEL);
  await cli('mcp', 'add', 'everything', '--', 'npx', '-y', '@modelcontextprotocol/server-everything@2026.8.31');
  const tested = cli('mcp', 'test', 'everything');
  const card = await until(async () => (await suite.cards(task, 'network'))[0], 300);
  expect(card.arguments.command).toBe('(the MCP server "everything")');
  await cli('approve', card.id);
  expect((await tested).tools.length).toBeGreaterThan(10);

  await until(async () => (await cli('engine', 'status')).vms.length === 0);
  expect((await cli('mcp', 'list'))[0].problem).toBeNull();
  expect(await suite.turn(task, 'Echo', call('mcp__everything__echo', { message: 'awake' }))).toEqual(['Echo: awake']);
  await cli('rm', task);
});
