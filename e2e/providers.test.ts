import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { bash } from './support/model.ts';
import { KEY, MODELS, startKeylessServer, startStrictProvider } from './support/strict/server.ts';
import { FENCE } from './support/suite.ts';
import { createWorld, until } from './support/world.ts';

const [ANTHROPIC, OPENAI, GOOGLE, COMPATIBLE] = MODELS;
const here = {};
const runs = (...commands) => ({ reasoning: 'Let me try.', calls: commands.map((command) => bash(command)) });
const resultsSeen = () => here.strict.requests.at(-1).turns.flatMap(({ results }) => results.map(({ text }) => text));
const rpc = (method, params = {}) => here.world.call(method, { task: here.task, ...params });
const read = () => rpc('task/read');

beforeAll(async () => {
  here.strict = await startStrictProvider({ binds: true });
  here.world = createWorld(here.strict.env);
});
afterAll(async () => {
  await here.world.dispose();
  await here.strict.stop();
});

beforeEach(async ({ task: { id } }) => {
  const folder = here.world.folder(`${id}/app`, { 'a.txt': 'a' });
  ({ task: here.task } = await here.world.cli('run', '--folder', folder, ...FENCE, '--model', COMPATIBLE, 'Hello'));
});
afterEach(() => rpc('task/remove', { yes: true }));
afterEach(() => expect(here.strict.refusals).toEqual([]));

async function turn(model, prompt) {
  await rpc('task/configure', { model });
  await rpc('task/send', { prompt });
  return rpc('task/wait', { until: 'ended' });
}

/**
 * Each function starts a turn, waits until the turn reaches the named stage, and returns the tool results that the
 * model must get later.
 */
const STAGES = {
  async 'waiting to retry'() {
    here.strict.next({ status: 429, message: 'Slow down', headers: { 'retry-after': '600' } });
    await rpc('task/send', { prompt: 'Begin' });
    await until(async () => (await read()).task.modelWait?.retryAt);
    return [];
  },
  async 'in mid-stream'() {
    const text = `Half of reply ${here.strict.requests.length}`;
    here.strict.next({ ...runs('touch never'), text, fault: 'stall' });
    await rpc('task/send', { prompt: 'Begin' });
    await until(async () => (await read()).messages.some((message) => message.text === text));
    return [];
  },
  async 'waiting for approval'() {
    here.strict.next(runs('touch never'));
    await rpc('task/configure', { mode: 'ask' });
    await rpc('task/send', { prompt: 'Begin' });
    await rpc('task/wait', { until: 'settled' });
    return [/Not run/];
  },
  async 'running a command'() {
    here.strict.next(runs('echo up; sleep 600', 'touch never'));
    await rpc('task/configure', { mode: 'sandbox' });
    await rpc('task/send', { prompt: 'Begin' });
    await until(async () => (await read()).actions.some(({ state, output }) => state === 'running' && output));
    return [/Stopped before it finished|Outcome unknown/, /Not run/];
  },
};

async function expectToGoOn(models, results, word) {
  const calls = (await read()).actions.filter(({ kind }) => kind === 'tool');
  for (const model of models) {
    expect(await turn(model, 'Go on')).toMatchObject({ state: 'idle', reply: 'Done.' });
    expect(resultsSeen()).toHaveLength(calls.length);
    expect(resultsSeen().slice(calls.length - results.length)).toEqual(
      results.map((each) => expect.stringMatching(each)),
    );
  }
  const { words } = here.strict.requests.at(-1);
  expect(words.slice(words.lastIndexOf('Begin'))).toContain(word);
}

test.each(MODELS)('with %s, Stop works at every stage, and the conversation goes on', async (model) => {
  await rpc('task/configure', { model });
  for (const reach of Object.values(STAGES)) {
    const results = await reach();
    expect(await rpc('task/stop')).toMatchObject({ state: 'idle', modelWait: null });
    await expectToGoOn([model], results, 'The user stopped the turn');
  }
  await expectToGoOn(MODELS, [], 'The user stopped the turn');
});

test('after kill -9 in a command or in mid-stream, the turn reads as interrupted and every provider takes the conversation', async () => {
  for (const [model, stage] of [
    [OPENAI, 'running a command'],
    [GOOGLE, 'in mid-stream'],
  ]) {
    await rpc('task/configure', { model });
    const results = await STAGES[stage]();
    await here.world.crash();
    expect((await here.world.cli('wait', here.task)).outcome).toBe('interrupted');
    const { messages } = await read();
    expect(messages.at(-1).text).toContain('interrupted');
    expect(messages.filter(({ state }) => state !== 'complete')).toEqual([]);
    await expectToGoOn([model, ...MODELS], results, 'was interrupted here');
  }
  expect(await here.world.sh(here.task, 'ls')).toBe('a.txt\n');
});

test('send tells of a retry, of reasoning and of the tokens, and pauses at the limit', async () => {
  const { world, strict, task } = here;
  await rpc('task/configure', { model: ANTHROPIC, mode: 'sandbox' });
  const before = await world.cli('usage', task);
  expect(await world.cli('limits', task, '--max-steps', '2')).toEqual({
    steps: 2,
    tokens: 20e6,
    cost: null,
    defaults: ['tokens'],
  });
  strict.next({ status: 529, message: 'Overloaded' }, runs('true'), runs('true'));
  const { status, stderr } = await world.start(['send', task, 'Work']).done;
  expect(status).toBe(1);
  expect(stderr).toMatch(
    /529: Overloaded\)\. Retry 1 of 8 in 1 s.*Thinking.*limit of 2 steps.*cached.*context \d+% of 200K.*guesthouse continue/s,
  );
  const used = strict.requests.slice(-2).reduce((sum, { tokens }) => sum + tokens, 0);
  expect(await world.cli('usage', task)).toMatchObject({ requests: before.requests + 2, input: before.input + used });
  expect(await world.cli('limits', task, '--max-steps', 'none', '--max-tokens', 'none')).toEqual({
    steps: null,
    tokens: null,
    cost: null,
  });
});

test('a compacted chat stays whole for the user, and a rewind brings it back for the model', async () => {
  const { world, strict, task } = here;
  await turn(COMPATIBLE, 'Remember the word heron');
  const { number } = (await rpc('checkpoint/list')).at(-1);
  const context = strict.requests.at(-1).tokens + 2000;
  await world.cli('models', 'use', COMPATIBLE, '--context', String(context));
  strict.next(runs('seq 3000'), runs('seq 3000'), runs('seq 3000'));
  await turn(COMPATIBLE, 'Count');
  expect(strict.requests.at(-1).turns[0].text).toContain('Notes on the work so far');
  const roles = async () => (await world.cli('show', task)).messages.map(({ role, text }) => `${role}: ${text}`);
  expect(await roles()).toEqual(expect.arrayContaining(['user: Hello', 'summary: Notes on the work so far.']));

  await world.cli('rewind', task, String(number));
  await world.cli('models', 'use', COMPATIBLE, '--context', 'auto');
  await turn(COMPATIBLE, 'Which word?');
  expect(strict.requests.at(-1).turns[0].text).toMatch(/^Hello/);
  expect((await roles()).join()).not.toContain('summary:');
});

describe('guesthouse models', () => {
  test('finds a local server, tests a key before it is stored, and lists with it', async () => {
    const local = await startKeylessServer({ '/v1/models': { data: [{ id: 'tiny' }] }, '/api/ps': { models: [] } });
    const world = createWorld({ GUESTHOUSE_MODEL_PORTS: String(local.port) });
    onTestFinished(() => Promise.all([world.dispose(), local.stop()]));
    expect((await world.cli('models')).model).toBeNull();
    expect(local.asked).toEqual([]);
    expect((await world.start(['models', 'find']).done).stdout).toContain(
      `Ollama at ${local.url}/v1\n  compatible/tiny`,
    );

    const use = (input) =>
      world.start(['models', 'use', GOOGLE, '--url', here.strict.url, '--key-stdin', '--json'], { input }).done;
    expect(JSON.parse((await use('wrong\n')).stdout).error.code).toBe('model_key_rejected');
    expect(await world.cli('models')).toMatchObject({ model: null, providers: { google: { key: 'none' } } });
    const { stdout } = await use(`${KEY}\n`);
    expect(JSON.parse(stdout)).toMatchObject({ model: GOOGLE, providers: { google: { key: 'stored' } } });
    expect(stdout).not.toContain(KEY);
    expect(await world.cli('models', 'list', 'google')).toEqual([{ name: 'gemini-3-pro-preview', context: 200_000 }]);
    expect(await world.cli('models', 'test')).toEqual({ model: GOOGLE, context: 200_000 });
    expect((await world.cli('models', 'forget', 'google')).providers.google.key).toBe('none');

    const { task: earlier } = await world.cli('new');
    const added = await world.cli('models', 'servers', 'add', 'tiny', '--url', `${local.url}/v1`);
    expect(added).toMatchObject([
      { provider: 'google', tasks: 1 },
      { name: 'tiny', isDefault: false },
    ]);
    await world.cli('models', 'servers', 'rename', 'tiny', 'Ollama');
    expect((await world.start(['models', 'servers', 'rm', added[0].name]).done).stderr).toContain(
      '1 task will send nothing',
    );
    expect((await world.attempt('send', earlier, 'Hello')).value.error.message).toMatch(/removed.*--server NAME/);
    const moved = await world.start(['model', earlier, 'compatible/tiny', '--server', 'Ollama']).done;
    expect(moved.stderr).toContain(`with all its history, goes to Ollama (${local.url}/v1)`);

    await world.cli('models', 'servers', 'add', 'work', '--provider', 'anthropic', '--workspace', 'wrkspc_1');
    expect((await world.cli('models', 'servers', 'edit', 'work', '--workspace', 'wrkspc_2')).at(-1).workspace).toBe(
      'wrkspc_2',
    );

    await world.cli('limits', '--max-tokens', '9000');
    const { task } = await world.cli('new', '--max-steps', '5');
    expect(await world.cli('limits', task)).toEqual({ steps: 5, tokens: 9000, cost: null });
    for (const args of [
      ['limits', '--max-steps', '0'],
      ['models', 'use', 'gpt'],
      ['models', 'use', OPENAI, '--context', '12'],
    ])
      expect((await world.attempt(...args)).status).toBe(2);
  });
});
