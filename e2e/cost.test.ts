import { expect, onTestFinished, test } from 'vitest';
import { bash } from './support/model.ts';
import { MODELS, startStrictProvider } from './support/strict/server.ts';
import { FENCE } from './support/suite.ts';
import { createWorld } from './support/world.ts';

const [, OPENAI, , COMPATIBLE] = MODELS;

test('the command line sets effort, prices and a limit on cost, and shows what a task has cost', async () => {
  const strict = await startStrictProvider();
  const world = createWorld(strict.env);
  onTestFinished(() => world.dispose().then(strict.stop));
  const say = (...args) => world.start(args).done;

  await world.cli('models', 'effort', 'high');
  const flags = [...FENCE, '--mode', 'sandbox', '--model', COMPATIBLE, '--effort', 'low', '--max-cost', '0,50 USD'];
  const { status, value } = await world.attempt('run', ...flags, 'Go');
  const { task } = value;
  expect([status, value.state, value.error.code, strict.requests]).toEqual([1, 'paused', 'price_unknown', []]);

  // Each reply of the mock has 20 tokens, so it costs 30 cents.
  const { stdout } = await say('models', 'price', COMPATIBLE, '--input', '0', '--output', '$15000');
  expect(stdout).toContain('Your price: $0.00 sent, $15,000.00 written, for a million tokens.');
  strict.next({ calls: [bash('true')] }, { calls: [bash('true')] });
  const { stderr } = await say('continue', task);
  expect(stderr).toMatch(/The turn has cost \$0\.60 and your limit is \$0\.50.*, cost \$0\.60\]/s);
  expect(await world.cli('continue', task)).toMatchObject({
    reply: 'Done.',
    cost: { usd: 0.9 },
    turnCost: { usd: 0.3 },
  });
  expect(strict.requests.map(({ body }) => body.reasoning_effort)).toEqual(['low', 'low', 'low']);

  const { task: fork } = await world.cli('fork', task);
  expect(await world.cli('show', fork)).toMatchObject({ limits: { cost: 0.5 }, effort: { level: 'low' } });
  expect((await world.cli('model', task, OPENAI, '--effort', 'default')).effort).toEqual({
    level: 'high',
    isDefault: true,
  });
  await world.cli('send', task, 'More');
  expect(strict.requests.at(-1).body.reasoning.effort).toBe('high');
  expect((await say('usage', task)).stdout).toMatch(
    /of 272K, cost \$0\.9\d at list prices \(\$0\.0\d+ in the latest turn\)/,
  );

  await world.cli('model', task, 'compatible/unpriced');
  expect((await world.attempt('send', task, '/compact')).value).toMatchObject({
    state: 'failed',
    error: { code: 'price_unknown', message: expect.stringContaining('nothing was summarised') },
  });

  for (const [args, message] of [
    [['mcp', '--max-cost', '5'], "unknown option '--max-cost'"],
    [['mcp', '--effort', 'low'], "unknown option '--effort'"],
    [['limits', '--max-cost', '5 EUR'], 'in US dollars'],
    [['new', '--effort', 'huge'], 'low, medium, high'],
    [['models', 'price', OPENAI, '--input', '1'], 'needs both'],
  ])
    expect(await say(...args)).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
});
