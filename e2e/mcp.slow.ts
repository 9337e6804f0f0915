import { expect, test } from 'vitest';
import { MODEL, openSuite } from './support/suite.ts';
import { HOST_REGISTRIES, until } from './support/world.ts';

const suite = openSuite(HOST_REGISTRIES);
const cli = (...args) => suite.world.cli(...args);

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
