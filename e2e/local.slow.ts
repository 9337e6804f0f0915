import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createRepository, REQUEST, testsPass } from './support/failing-test.ts';
import { createWorld, isAlive, until } from './support/world.ts';

/** This names a model file to use. Without it, the default model is downloaded. */
const FILE = process.env.GUESTHOUSE_TEST_GGUF;
/** The steps are limited because a small model may go round in circles. */
const STEPS = process.env.GUESTHOUSE_TEST_STEPS || '8';

const world = createWorld({ GUESTHOUSE_IDLE_SECONDS: '3600' });

beforeAll(async () => {
  await world.cli('local', 'install');
  console.log(await world.cli('local', ...(FILE ? ['add', FILE] : ['download'])));
}, 7_200_000);
afterAll(() => world.dispose());

/** Runs a turn, prints all that the model did, applies its changes, and gives its task and calls. */
async function work(folder, prompt) {
  const started = Date.now();
  const { task } = await world.cli('new', '--folder', folder);
  const { peer, close } = await world.connect();
  await peer.call('model/limit', { task, steps: Number(STEPS) }).finally(close);
  const { value } = await world.attempt('send', task, prompt);
  console.log(`${(await world.start(['show', task]).done).stdout}\n${Math.round((Date.now() - started) / 1000)} s`);
  const calls = (await world.cli('show', task)).actions.filter(({ kind }) => kind === 'tool');
  for (const { tool, arguments: input, state, output } of calls)
    console.log(tool, JSON.stringify(input), state, JSON.stringify(output).slice(0, 300));
  // Anything else would be a request that the server refused, or an answer that we could not read.
  expect([undefined, 'step_limit', 'repeated_failure']).toContain(value.error?.code);
  console.log(await world.cli('apply', task));
  return { task, calls };
}

test('a real model does a small, clear job: folder, VM, tool calls, apply', async () => {
  const folder = world.folder('notes', { 'prices.txt': '3\n1\n2\n' });
  const { calls } = await work(folder, 'Use the bash tool to run this command: sort prices.txt > sorted.txt');
  expect(calls.map(({ state }) => state)).toContain('done');
  expect(readFileSync(join(folder, 'sorted.txt'), 'utf8')).toBe('1\n2\n3\n');
});

test('a real server carries the calls of a job that needs judgement, and the folder gets just what the copy has', async () => {
  const folder = createRepository(world);
  const { task, calls } = await work(folder, REQUEST);
  // A small model may well fail to fix the test. It must still have used a tool, and no call may be left hanging.
  const states = calls.map(({ state }) => state);
  expect(states.filter((state) => ['done', 'failed'].includes(state))).not.toEqual([]);
  expect(states.filter((state) => ['pending', 'approved', 'running', 'unknown'].includes(state))).toEqual([]);
  expect(await world.cli('changes', task)).toEqual([]);
  const inCopy = await world.start(['exec', task, '--', 'node', '--test']).done;
  expect(testsPass(folder)).toBe(inCopy.status === 0);
  console.log(`After ${calls.length} calls, the folder's test ${testsPass(folder) ? 'passes' : 'still fails'}.`);
});

test('the real server has no TCP port, wants its key, and dies with the engine', async () => {
  await world.attempt('run', '--max-steps', '1', 'Say hello.');
  const { pid } = (await world.cli('local')).running;
  const sockets = readdirSync(`/proc/${pid}/fd`).flatMap(
    (fd) => /socket:\[(\d+)/.exec(readlinkSync(`/proc/${pid}/fd/${fd}`))?.[1] ?? [],
  );
  const ownLines = (table) =>
    readFileSync(`/proc/net/${table}`, 'utf8')
      .split('\n')
      .filter((line) => line.split(' ').some((field) => sockets.includes(field)));
  expect([...ownLines('tcp'), ...ownLines('tcp6')]).toEqual([]);
  const [socketPath] = /\/\S+\.sock/.exec(ownLines('unix').join(' '));
  const answer = await new Promise((resolve) => get({ socketPath, path: '/props', agent: false }, resolve));
  expect(answer.resume().statusCode).toBe(401);
  console.log(/VmHWM:.*/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[0]);
  await world.crash();
  await until(() => !isAlive(pid));
});
