import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { MODELS } from '../../../e2e/support/strict/server.ts';
import { bash, call, openDesk, resultsIn, runs } from './testing/desk.ts';
import { clip, fairShare, tokensIn } from './tokens.ts';

const [ANTHROPIC, , , COMPATIBLE] = MODELS;
const summariesOf = ({ strict }) => strict.requests.filter(({ tools }) => tools.length === 0);
const steps = (count) => Array.from({ length: count }, (_, index) => runs(`step-${index}`));

/** Opens a harness whose context is `room` tokens larger than the instructions and tools, whatever their size. */
async function deskWith(model, room, options = {}) {
  const probe = await openDesk(model);
  await probe.send('Go');
  const desk = await openDesk(model, { context: probe.last().tokens + room, ...options });
  desk.outcome = (command) => ({
    state: 'done',
    output: `${command} begins ${'log line\n'.repeat(300)} ${command} ends`,
  });
  return desk;
}

describe.each(MODELS)('%s', (model) => {
  test.each([1200, 6000, 28_000])('with room for %i tokens, a long task never overflows', async (room) => {
    const desk = await deskWith(model, room);
    const { context } = desk.strict;
    const [provider, name] = model.split('/');
    if (provider === 'openai') await desk.models.save({ provider, name, context }, {});
    const count = room > 10_000 ? 32 : 14;
    desk.strict.next(...steps(count));
    await desk.send('Migrate the shop, and never touch billing/');

    expect(desk.strict.refusals).toEqual([]);
    expect(desk.ran).toHaveLength(count);
    expect(desk.shown('summary').length).toBeGreaterThan(0);
    expect(desk.shown('summary').length).toBeLessThanOrEqual(count / 2);
    expect(desk.shown('reasoning')).toHaveLength(count);
    expect(desk.last().turns[0].text).toMatch(/Notes on the work so far.*never touch billing\//s);
    expect(resultsIn(desk.last()).at(-1)).toMatch(new RegExp(`^step-${count - 1} begins.*ends$`, 's'));
    // No step falls between the summaries and what is kept.
    const seen = [...summariesOf(desk), desk.last()].map(({ words }) => words).join();
    for (const command of desk.ran) expect(seen).toContain(`${command} begins`);
  });

  test('a context whose size nobody tells is learnt from the refusal', async () => {
    const desk = await deskWith(model, 6000, { tells: false });
    desk.strict.next(...steps(20));
    await desk.send('Go');
    expect(desk.ran).toHaveLength(20);
    expect(desk.strict.refusals).toEqual([expect.stringMatching(/too long|exceeds/)]);
    expect(desk.usage().context.size).toBeLessThanOrEqual(desk.strict.context);
  });
});

test('a summary survives a restart, builds on the last, and goes with a rewind', async () => {
  const desk = await deskWith(ANTHROPIC, 6000, { binds: true });
  desk.strict.summary = () => `Notes number ${summariesOf(desk).length}.`;
  desk.strict.next(runs('early'));
  await desk.send('First request');
  const checkpoint = desk.position();
  desk.strict.next(...steps(14));
  await desk.send('Second request');
  const count = summariesOf(desk).length;
  expect(summariesOf(desk).at(-1).words).toContain(`Notes number ${count - 1}.`);

  desk.restart();
  await desk.send('Third request');
  expect(desk.last().turns[0].text).toContain(`Notes number ${summariesOf(desk).length}.`);
  expect(desk.last().words).not.toContain('early begins');
  expect(desk.shown('user')).toEqual(['First request', 'Second request', 'Third request']);

  const spent = desk.usage();
  for (const table of ['actions', 'messages']) desk.db.run(`DELETE FROM ${table} WHERE position > ?`, checkpoint);
  expect(desk.usage()).toMatchObject({ input: spent.input, context: { used: desk.strict.requests[1].tokens + 20 } });
  await desk.send('Another way');
  expect(desk.last().words).toContain('early begins');
  expect(desk.last().words).not.toMatch(/Notes number|Second request/);
});

test('a subagent is compacted by itself, and keeps its brief', async () => {
  const desk = await deskWith(COMPATIBLE, 6000);
  desk.strict.next({ calls: [call('delegate', { prompt: 'Audit every invoice' })] }, ...steps(10), 'All in order.');
  await desk.send('Go');
  expect(desk.strict.requests.at(-2).turns[0].text).toMatch(/Notes on.*Audit every invoice/s);
  expect(resultsIn(desk.last())).toEqual(['All in order.']);
  expect(desk.last().turns[0].text).toBe('Go');
  expect(desk.strict.refusals).toEqual([]);
});

test('a long conversation moves to a far smaller model in a few requests, and a failure repeats only one', async () => {
  const desk = await deskWith(ANTHROPIC, 150_000);
  desk.strict.next(...steps(60));
  await desk.send('Go');
  desk.model = COMPATIBLE;
  desk.strict.context = desk.strict.requests[0].tokens + 2000;
  desk.strict.summary = () => (summariesOf(desk).length === 3 ? { status: 503, message: 'Busy' } : 'Notes.');
  await desk.send('Carry on');
  const prompts = summariesOf(desk).map(({ words }) => words);
  expect(prompts.length).toBeLessThanOrEqual(9);
  expect(prompts.length - new Set(prompts).size).toBe(1);
  expect(desk.last().turns.at(-1).text).toBe('Carry on');
  expect(desk.strict.refusals).toEqual([]);
});

test('Stop during a summary loses nothing, and a model that writes no summary leaves the log', async () => {
  const desk = await deskWith(COMPATIBLE, 6000);
  desk.strict.summary = () => desk.abort() ?? { text: 'Half', fault: 'stall' };
  desk.strict.next(...steps(10));
  await expect(desk.send('Go')).rejects.toThrow('Stopped');
  expect(desk.waits.at(-1).text).toContain('Summarising');
  expect(desk.shown('summary')).toEqual([]);
  desk.strict.summary = () => ({});
  await desk.send('Go on');
  expect(desk.shown('summary')[0]).toContain('step-0');
  expect(desk.strict.refusals).toEqual([]);
});

test('a message, a call or results larger than the whole context are cut for the model, and kept for the user', async () => {
  const desk = await deskWith(COMPATIBLE, 3000);
  const [prompt, command] = [`Start ${'語'.repeat(50_000)} finish`, `echo ${'x'.repeat(50_000)}`];
  desk.strict.next({ calls: [bash(command)] }, runs(...'abcdefghijkl'));
  await desk.send(prompt);
  expect(desk.strict.requests[0].turns[0].text).toMatch(/^Start 語+\n\[.* characters left out.*\]\n語+ finish$/);
  expect(desk.shown('notice')).toEqual([expect.stringContaining('too long for this model')]);
  expect([desk.shown('user')[0], desk.ran[0]]).toEqual([prompt, command]);
  expect(
    resultsIn(desk.last())
      .slice(-12)
      .map((text) => text.at(0)),
  ).toEqual([...'abcdefghijkl']);
  expect(desk.strict.refusals).toEqual([]);
});

test.each([true, false])('a context too small for the instructions is named as the cause (told: %s)', async (tells) => {
  const desk = await openDesk(COMPATIBLE, { context: 512, tells });
  await expect(desk.send('Go')).rejects.toMatchObject({
    code: 'context_too_small',
    message: expect.stringContaining('512'),
  });
  expect(desk.strict.refusals).toHaveLength(tells ? 0 : 1);
});

test('a server that finds everything too long is given up on', async () => {
  const desk = await openDesk(COMPATIBLE, { refuses: () => 'Context length exceeded' });
  await expect(desk.send('Go')).rejects.toMatchObject({ code: 'context_too_small' });
  desk.strict.refuses = () => null;
  await desk.send('Go');
  expect(desk.usage().context.size).toBe(200_000);
});

test('a cut text stays well formed and near its size, and shares add up', () => {
  fc.assert(
    fc.property(fc.string({ unit: 'binary', size: 'large' }), fc.integer({ min: 1, max: 100 }), (text, tokens) => {
      const cut = clip(text, tokens);
      return cut.isWellFormed() && tokensIn(cut) <= 2 * tokens + 70;
    }),
    { seed: 1 },
  );
  expect([fairShare([10, 500, 900], 410), fairShare([10, 20], 100)]).toEqual([200, 100]);
});
