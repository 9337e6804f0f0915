import { expect, test } from 'vitest';
import { addTestAgent, withSteps } from './support/acp-agent.ts';
import { KEY } from './support/model.ts';
import { FENCE, openSuite } from './support/suite.ts';

const suite = openSuite();

async function openTask() {
  const { world } = suite;
  const flags = await addTestAgent(world);
  const task = await suite.newTask('--folder', suite.folder('notes'), ...flags, ...FENCE, '--mode', 'sandbox');
  const read = () => world.call('task/read', { task });
  return {
    task,
    read,
    send: (...steps) =>
      world.call('task/send', { task, prompt: withSteps('Go', ...steps) }).then(() => suite.settled(task)),
    shown: async (role) => (await read()).messages.filter((message) => message.role === role).map(({ text }) => text),
  };
}

test('an agent uses the model without the key, only during a turn, and without the tools of the provider', async () => {
  const { world, model } = suite;
  const { task, send, shown } = await openTask();
  model.script('Greet', 'Hello.');
  const state = await send(
    { model: 'Greet', body: { model: 'a-dearer-one' } },
    { run: 'env > ~/variables' },
    { model: 'Search', body: { web_search_options: {} } },
  );
  expect(state).toBe('idle');
  expect(await shown('assistant')).toEqual(['Hello.', expect.stringMatching(/^400: .*web_search_options/)]);
  expect(await shown('notice')).toEqual([expect.stringContaining('web_search_options')]);
  expect(model.requests.map((request) => request.model)).toEqual(['mock']);
  expect(await world.cli('usage', task)).toMatchObject({ requests: 1, context: { used: expect.any(Number) } });

  const variables = await world.sh(task, 'cat ~/variables');
  expect(variables).toContain('OPENAI_API_KEY=');
  expect(await world.sh(task, 'env; grep -rh "" ~')).not.toContain(KEY);
  const [url, token] = ['BASE_URL', 'API_KEY'].map(
    (name) => new RegExp(`^OPENAI_${name}=(.*)`, 'm').exec(variables)[1],
  );
  const later = await world.sh(task, `curl -s -H 'x-api-key: ${token}' -d {} ${url}/chat/completions`);
  expect(later).toContain('only while a turn runs');
});

test('a limit pauses the turn, Continue goes on, and a new process gets the port again', async () => {
  const { world, model } = suite;
  const { task, send, read, shown } = await openTask();
  await world.cli('limits', task, '--max-steps', '2');
  // The agent's words and its model requests travel apart. It waits for the command's permission, so the words come first.
  await send({ model: 'One' }, { model: 'Two' }, { run: 'true' }, { model: 'Three' });
  expect((await read()).task.error).toMatchObject({ code: 'step_limit' });
  expect(model.requests).toHaveLength(2);
  expect((await shown('assistant')).join('')).toBe('Done.Done.');
  await world.call('task/continue', { task });
  expect(await suite.settled(task)).toBe('idle');
  expect(await send({ model: 'Four' })).toBe('idle');
  expect(await world.cli('usage', task)).toMatchObject({ requests: 3 });
});

test('a rewind keeps what was spent, takes the context back, and leaves the next turn all its steps', async () => {
  const { world } = suite;
  const { task, send } = await openTask();
  await world.cli('limits', task, '--max-steps', '2');
  await send({ model: 'Kept' });
  const { context } = await world.cli('usage', task);
  await send({ model: 'Regretted', body: { messages: [{ role: 'user', content: 'word '.repeat(500) }] } });
  expect((await world.cli('usage', task)).context.used).toBeGreaterThan(context.used);
  await world.cli('rewind', task, '1');
  expect(await world.cli('usage', task)).toMatchObject({ requests: 2, context });
  expect(await send({ model: 'One' }, { model: 'Two' })).toBe('idle');
});
