import { afterEach, beforeEach, expect, onTestFinished, test } from 'vitest';
import { bundleReferenceServer } from './support/mcp.ts';
import { bash, call, getMessageText } from './support/model.ts';
import { FENCE, openSuite } from './support/suite.ts';
import { viewTerminal } from './support/terminal.ts';
import { isAlive, until } from './support/world.ts';

// These tests show what keeps a sandbox awake. The engine decides that in the same way for every kind of sandbox.

const suite = openSuite({ GUESTHOUSE_IDLE_SECONDS: '1', GUESTHOUSE_CONNECT_SECONDS: '1' });
const cli = (...args) => suite.world.cli(...args);
let folder: string;
let task: string;
/** This client stays connected, since with so short an idle time an engine without a client would exit. */
let client: Awaited<ReturnType<typeof suite.world.connect>>;

beforeEach(async () => {
  folder = suite.folder('work');
  task = await suite.newTask('--folder', folder, ...FENCE);
  client = await suite.world.connect();
});
afterEach(() => client.close());

test('a job keeps the sandbox awake, and is reported as cut off when the engine goes', async () => {
  const jobOf = async (text) => (await cli('jobs', task)).findLast(({ command }) => command.includes(text));
  await suite.turn(task, 'Leave a job', bash('sleep 4203 &'));
  await suite.world.crash();
  expect(await jobOf('4203')).toMatchObject({ state: 'lost', reason: 'Guesthouse ended unexpectedly while it ran.' });

  await suite.turn(task, 'Again', call('bash', { command: 'sleep 6; echo awake; sleep 4206', background: true }));
  expect(suite.model.requests.at(-1).messages.map(getMessageText).join()).toContain(
    'was cut off. Guesthouse ended unexpectedly while it ran. Its command was: sleep 4203',
  );
  const number = String((await jobOf('4206')).number);
  const following = suite.world.start(['jobs', 'output', task, number, '--follow']);
  await until(() => following.output.stdout === 'awake\n');
  await cli('engine', 'stop');
  await following.done;
  expect(await cli('jobs', 'output', task, number)).toMatchObject({ state: 'lost', output: 'awake\n' });
});

test('a program in a terminal keeps the sandbox awake, and a prompt that nobody sees does not', async () => {
  const first = await viewTerminal(suite.world, task);
  await first.type('echo before-$((2 + 2))\r');
  await first.shows('before-4');
  const { vms } = await cli('engine', 'status');
  await first.type(`sh -c 'until [ -e go ]; do sleep 0.3; done; sleep 6'; echo done > done.txt\r`);
  await until(async () => (await cli('terminals', task))[0].program);
  first.close();
  suite.folder('work', { go: '' });
  await until(() => !isAlive(vms[0].pid));

  const later = await viewTerminal(suite.world, task, first.number);
  onTestFinished(later.close);
  await later.shows('before-4');
  expect(await until(() => later.ending)).toEqual({
    status: null,
    reason: 'The sandbox was put to sleep because nothing was using it.',
  });
  const { changes } = await suite.world.call('changes/list', { task });
  expect(changes.map(({ name }) => name)).toContain('done.txt');
});

test('an MCP server lets its sandbox sleep, comes back when it is called, and does not hold up a removal', async () => {
  await bundleReferenceServer(folder);
  await cli('mcp', 'add', 'bundled', '--task', task, '--', 'node', 'everything.mjs');
  await cli('mcp', 'test', 'bundled');
  await until(async () => (await cli('engine', 'status')).vms.length === 0);
  expect((await cli('mcp', 'list', '--task', task))[0].problem).toBeNull();
  expect(await suite.turn(task, 'Echo', call('mcp__bundled__echo', { message: 'awake' }))).toEqual(['Echo: awake']);
  await cli('rm', task);
});

test('the model is told what the user changed while the sandbox slept', async () => {
  await suite.turn(task, 'Begin', bash('true'));
  await until(async () => (await cli('engine', 'status')).vms.length === 0);
  suite.folder('work', { 'late.txt': 'news' });
  expect(await suite.turn(task, 'Wake up', bash('cat late.txt'))).toEqual([expect.stringContaining('news')]);
  expect(suite.model.requests.at(-1).folderNotes.slice(1)).toEqual([expect.stringContaining('Added: "late.txt".')]);
});

test('a turn whose connection has timed out waits at the card, asleep and without the model', async () => {
  suite.model.script('Access to night.test:443 was refused', bash('echo awake'));
  await suite.begin(task, 'Fetch the rates', bash('curl -s https://night.test'));
  await until(async () => (await cli('show', task)).sandbox.state === 'off');
  expect([await suite.settled(task), suite.model.requests.length]).toEqual(['waiting', 1]);
  await cli('reject', (await suite.cards(task, 'network'))[0].id);
  expect(await suite.settled(task)).toBe('idle');
  expect(suite.model.resultsAfter('was refused')).toEqual(['awake\n[Exit status 0]']);
});
