import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { MODELS } from '../../../../e2e/support/strict/server.ts';
import { clipToTokens, computeFairCap, estimateTokens } from '../llm/tokens.ts';
import { bash, call, openHarness, resultsIn, runs } from '../testing/harness.ts';

const [ANTHROPIC, , , COMPATIBLE] = MODELS;
const summariesOf = ({ strict }) => strict.requests.filter(({ tools }) => tools.length === 0);
const steps = (count) => Array.from({ length: count }, (_, index) => runs(`step-${index}`));

/** Opens a harness whose context is `room` tokens larger than the instructions and tools, whatever their size. */
async function deskWith(model, room, options = {}) {
  const probe = await openHarness(model);
  await probe.send('Go');
  const harness = await openHarness(model, { context: probe.last().tokens + room, ...options });
  harness.outcome = (command) => ({
    state: 'done',
    output: `${command} begins ${'log line\n'.repeat(300)} ${command} ends`,
  });
  return harness;
}

describe.each(MODELS)('%s', (model) => {
  test.each([1200, 6000, 28_000])('with room for %i tokens, a long task never overflows', async (room) => {
    const harness = await deskWith(model, room);
    const { context } = harness.strict;
    const [provider, name] = model.split('/');
    if (provider === 'openai') await harness.models.save({ provider, name, context }, {});
    const count = room > 10_000 ? 32 : 14;
    harness.strict.next(...steps(count));
    await harness.send('Migrate the shop, and never touch billing/');

    expect(harness.strict.refusals).toEqual([]);
    expect(harness.ran).toHaveLength(count);
    expect(harness.shown('summary').length).toBeGreaterThan(0);
    expect(harness.shown('summary').length).toBeLessThanOrEqual(count / 2);
    expect(harness.shown('reasoning')).toHaveLength(count);
    expect(harness.last().turns[0].text).toMatch(/Notes on the work so far.*never touch billing\//s);
    expect(resultsIn(harness.last()).at(-1)).toMatch(new RegExp(`^step-${count - 1} begins.*ends$`, 's'));
    // No step falls between the summaries and what is kept.
    const seen = [...summariesOf(harness), harness.last()].map(({ words }) => words).join();
    for (const command of harness.ran) expect(seen).toContain(`${command} begins`);
  });

  test('a context whose size nobody tells is learnt from the refusal', async () => {
    const harness = await deskWith(model, 6000, { tells: false });
    harness.strict.next(...steps(20));
    await harness.send('Go');
    expect(harness.ran).toHaveLength(20);
    expect(harness.strict.refusals).toEqual([expect.stringMatching(/too long|exceeds/)]);
    expect(harness.usage().context.size).toBeLessThanOrEqual(harness.strict.context);
  });
});

test('a summary survives a restart, builds on the last, and goes with a rewind', async () => {
  const harness = await deskWith(ANTHROPIC, 6000, { binds: true });
  harness.strict.summary = () => `Notes number ${summariesOf(harness).length}.`;
  harness.strict.next(runs('early'));
  await harness.send('First request');
  const checkpoint = harness.position();
  harness.strict.next(...steps(14));
  await harness.send('Second request');
  const count = summariesOf(harness).length;
  expect(summariesOf(harness).at(-1).words).toContain(`Notes number ${count - 1}.`);

  harness.restart();
  await harness.send('Third request');
  expect(harness.last().turns[0].text).toContain(`Notes number ${summariesOf(harness).length}.`);
  expect(harness.last().words).not.toContain('early begins');
  expect(harness.shown('user')).toEqual(['First request', 'Second request', 'Third request']);

  const spent = harness.usage();
  for (const table of ['actions', 'messages']) harness.db.run(`DELETE FROM ${table} WHERE position > ?`, checkpoint);
  expect(harness.usage()).toMatchObject({
    input: spent.input,
    context: { used: harness.strict.requests[1].tokens + 20 },
  });
  await harness.send('Another way');
  expect(harness.last().words).toContain('early begins');
  expect(harness.last().words).not.toMatch(/Notes number|Second request/);
});

test('a subagent is compacted by itself, and keeps its brief', async () => {
  const harness = await deskWith(COMPATIBLE, 6000);
  harness.strict.next({ calls: [call('delegate', { prompt: 'Audit every invoice' })] }, ...steps(10), 'All in order.');
  await harness.send('Go');
  expect(harness.strict.requests.at(-2).turns[0].text).toMatch(/Notes on.*Audit every invoice/s);
  expect(resultsIn(harness.last())).toEqual(['All in order.']);
  expect(harness.last().turns[0].text).toBe('Go');
  expect(harness.strict.refusals).toEqual([]);
});

test('a long conversation moves to a far smaller model in a few requests, and a failure repeats only one', async () => {
  const harness = await deskWith(ANTHROPIC, 150_000);
  harness.strict.next(...steps(60));
  await harness.send('Go');
  harness.model = COMPATIBLE;
  harness.strict.context = harness.strict.requests[0].tokens + 2000;
  harness.strict.summary = () => (summariesOf(harness).length === 3 ? { status: 503, message: 'Busy' } : 'Notes.');
  await harness.send('Carry on');
  const prompts = summariesOf(harness).map(({ words }) => words);
  expect(prompts.length).toBeLessThanOrEqual(9);
  expect(prompts.length - new Set(prompts).size).toBe(1);
  expect(harness.last().turns.at(-1).text).toBe('Carry on');
  expect(harness.strict.refusals).toEqual([]);
});

test('Stop during a summary loses nothing, and a model that writes no summary leaves the log', async () => {
  const harness = await deskWith(COMPATIBLE, 6000);
  harness.strict.summary = () => harness.abort() ?? { text: 'Half', fault: 'stall' };
  harness.strict.next(...steps(10));
  await expect(harness.send('Go')).rejects.toThrow('Stopped');
  expect(harness.waits.at(-1).text).toContain('Summarising');
  expect(harness.shown('summary')).toEqual([]);
  harness.strict.summary = () => ({});
  await harness.send('Go on');
  expect(harness.shown('summary')[0]).toContain('step-0');
  expect(harness.strict.refusals).toEqual([]);
});

test('a message, a call or results larger than the whole context are cut for the model, and kept for the user', async () => {
  const harness = await deskWith(COMPATIBLE, 3000);
  const [prompt, command] = [`Start ${'語'.repeat(50_000)} finish`, `echo ${'x'.repeat(50_000)}`];
  harness.strict.next({ calls: [bash(command)] }, runs(...'abcdefghijkl'));
  await harness.send(prompt);
  expect(harness.strict.requests[0].turns[0].text).toMatch(/^Start 語+\n\[.* characters left out.*\]\n語+ finish$/);
  expect(harness.shown('notice')).toEqual([expect.stringContaining('too long for this model')]);
  expect([harness.shown('user')[0], harness.ran[0]]).toEqual([prompt, command]);
  expect(
    resultsIn(harness.last())
      .slice(-12)
      .map((text) => text.at(0)),
  ).toEqual([...'abcdefghijkl']);
  expect(harness.strict.refusals).toEqual([]);
});

test.each([true, false])('a context too small for the instructions is named as the cause (told: %s)', async (tells) => {
  const harness = await openHarness(COMPATIBLE, { context: 512, tells });
  await expect(harness.send('Go')).rejects.toMatchObject({
    code: 'context_too_small',
    message: expect.stringContaining('512'),
  });
  expect(harness.strict.refusals).toHaveLength(tells ? 0 : 1);
});

test('a context that is only just too small gets the request once, and the cause is named', async () => {
  const harness = await openHarness(COMPATIBLE);
  await harness.send('Go');
  const context = harness.last().tokens - 1;
  await harness.models.save({ provider: 'compatible', name: 'qwen3', context }, {});
  harness.strict.context = context;
  await expect(harness.send('Go')).rejects.toThrow(/instructions and tools alone.*Give the model a larger context/);
  expect(harness.strict.refusals).toHaveLength(1);
});

test('a server that finds everything too long is given up on', async () => {
  const harness = await openHarness(COMPATIBLE, { refuses: () => 'Context length exceeded' });
  await expect(harness.send('Go')).rejects.toMatchObject({ code: 'context_too_small' });
  harness.strict.refuses = () => null;
  await harness.send('Go');
  expect(harness.usage().context.size).toBe(200_000);
});

test('a cut text stays well formed and near its size, and shares add up', () => {
  fc.assert(
    fc.property(fc.string({ unit: 'binary', size: 'large' }), fc.integer({ min: 1, max: 100 }), (text, tokens) => {
      const cut = clipToTokens(text, tokens);
      return cut.isWellFormed() && estimateTokens(cut) <= 2 * tokens + 70;
    }),
    { seed: 1 },
  );
  expect([computeFairCap([10, 500, 900], 410), computeFairCap([10, 20], 100)]).toEqual([200, 100]);
});
