import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { bash, call, KEY, startModel } from './support/model.ts';
import { FENCE, MODEL, openSuite } from './support/suite.ts';

const suite = openSuite();

test('a paused turn applies nothing, outlasts a restart and a fork, and goes on with its subagent on its own server', async () => {
  const { world, model } = suite;
  const other = await startModel();
  onTestFinished(other.stop);
  const folder = world.folder('notes', { 'a.txt': 'a' });
  model.script('Build it', call('delegate', { prompt: 'Do the part' }));
  model.script('Do the part', bash('echo once >> made.txt'), ...Array(5).fill(bash('false')), 'The part is done.');
  const { status, value } = await world.attempt(
    'run',
    ...MODEL,
    ...FENCE,
    '--mode',
    'auto',
    '--folder',
    folder,
    'Build it',
  );
  const { task } = value;
  const pause = { code: 'repeated_failure', message: expect.stringContaining('failed 5 times (bash: false)') };
  expect([status, value]).toMatchObject([1, { state: 'paused', outcome: 'paused', error: pause }]);
  expect([await suite.changes(task), existsSync(join(folder, 'made.txt'))]).toEqual([['added made.txt'], false]);

  await world.crash();
  expect(await world.cli('wait', task)).toMatchObject({
    state: 'paused',
    outcome: 'paused',
    failure: pause,
    applied: [],
    held: [{ path: 'made.txt' }],
  });
  expect((await world.start(['tasks']).done).stdout).toContain('paused (repeated failure)');
  const { task: fork } = await world.cli('fork', task);
  await world.start(['models', 'use', 'compatible/mock', '--url', model.url, '--key-stdin'], {
    input: KEY,
  }).done;
  const moveServer = (url) =>
    world.start(['models', 'servers', 'edit', new URL(model.url).host, '--url', url, '--key-stdin'], { input: KEY })
      .done;
  await moveServer(other.url);
  expect((await world.attempt('continue', task)).value.error.message).toContain('now has another address');
  await moveServer(model.url);
  for (const each of [task, fork]) {
    const { stdout, stderr } = await world.start(['continue', each, '--json'], { env: other.env }).done;
    expect(JSON.parse(stdout)).toMatchObject({ state: 'idle', outcome: 'complete' });
    expect(stderr).toContain('whatever GUESTHOUSE_MODEL_URL says');
    expect((await suite.actions(each))[0]).toMatchObject({ state: 'done', output: 'The part is done.' });
  }
  expect([await world.sh(task, 'cat made.txt'), other.requests]).toEqual(['once\n', []]);
  expect(existsSync(join(folder, 'made.txt'))).toBe(true);
  expect((await world.attempt('continue', task)).status).toBe(2);
});

test("a turn waits for one subagent's card while another is paused, and Stop then ends both", async () => {
  const { world, model } = suite;
  const { task } = await world.cli('new', ...MODEL, ...FENCE, '--mode', 'ask');
  model.script('Loop', ...Array(9).fill(call('nonsense', {})));
  model.script('Ask', bash('touch x'));
  await suite.begin(task, 'Split', [call('delegate', { prompt: 'Loop' }), call('delegate', { prompt: 'Ask' })]);
  expect(await suite.settled(task)).toBe('waiting');
  expect((await world.cli('stop', task)).state).toBe('idle');
  const delegations = (await suite.actions(task)).filter(({ tool }) => tool === 'delegate');
  expect(delegations.map(({ state }) => state)).toEqual(['stopped', 'stopped']);
});
