import { describe, expect, test } from 'vitest';
import { MODELS } from '../../../e2e/support/strict/server.ts';
import { DEFAULT_LIMITS } from '../../protocol/usage.ts';
import { limitsOf, setLimits } from './limits.ts';
import { call, openDesk, resultsIn, runs } from './testing/desk.ts';

const [ANTHROPIC, , , COMPATIBLE] = MODELS;
const delegations = (count) => ({
  calls: Array.from({ length: count }, (_, at) => call('delegate', { prompt: `Part ${at}` })),
});
const isSubagent = ({ turns }) => turns[0].text.startsWith('Part');
const failing = () => ({ state: 'failed', output: '[Exit status 1]' });

/** Records an earlier request of the turn that is about to begin. */
function spend(desk, input, cached) {
  const sql = "INSERT INTO usage VALUES ('t', ?, 'main', NULL, 'm', ?, ?, 0, 1, 0, 1, 0)";
  desk.db.run(sql, desk.position(), input, cached);
}

describe('limits', () => {
  test('have defaults, which a task can lift, set or take back one by one', async () => {
    const { db } = await openDesk(COMPATIBLE);
    expect(limitsOf(db, 't')).toEqual({ ...DEFAULT_LIMITS, defaults: ['steps', 'tokens'] });
    setLimits(db, null, { tokens: 9000 });
    expect(setLimits(db, 't', { steps: null })).toEqual({ steps: null, tokens: 9000 });
    expect(setLimits(db, 't', { tokens: 'default' })).toEqual({ steps: null, tokens: 20e6, defaults: ['tokens'] });
    expect(limitsOf(db, null)).toEqual({ steps: 1000, tokens: 9000, defaults: ['steps'] });
  });

  test('count cached tokens as a tenth by default, and in full where the user has set one', async () => {
    const desk = await openDesk(COMPATIBLE);
    spend(desk, 100e6, 95e6);
    await desk.send('A long job');
    spend(desk, 20e6, 0);
    await expect(desk.send('No cache')).rejects.toMatchObject({ code: 'token_limit' });
    setLimits(desk.db, 't', { tokens: 50e6 });
    spend(desk, 100e6, 95e6);
    await expect(desk.send('A long job')).rejects.toMatchObject({ code: 'token_limit' });
    expect(desk.strict.requests).toHaveLength(1);
  });

  test('of steps hold exactly for 16 subagents together', async () => {
    const desk = await openDesk(COMPATIBLE, { otherwise: () => runs('again') });
    setLimits(desk.db, 't', { steps: 7 });
    desk.strict.next(delegations(16));
    await expect(desk.send('Go')).rejects.toMatchObject({
      code: 'step_limit',
      message: expect.stringContaining('your limit of 7 steps'),
    });
    expect(desk.strict.requests).toHaveLength(7);
  });

  test('of tokens are passed by one request at most with 16 subagents, and a restart does not reset the count', async () => {
    const desk = await openDesk(ANTHROPIC, { otherwise: () => runs('again') });
    setLimits(desk.db, null, { tokens: 30_000 });
    desk.strict.next(delegations(16));
    await expect(desk.send('Go')).rejects.toMatchObject({ code: 'token_limit' });
    const { input, output, requests } = desk.usage();
    expect(input + output).toBeGreaterThanOrEqual(30_000);
    expect(input + output - desk.last().tokens - 20).toBeLessThan(30_000);
    desk.restart();
    await expect(desk.resume()).rejects.toMatchObject({ code: 'token_limit' });
    expect(desk.strict.requests).toHaveLength(requests);
  });
});

describe('a call that keeps failing', () => {
  test.each([
    [
      'with its arguments in any order',
      (n) => call('bash', n % 2 ? { command: 'x', background: false } : { background: false, command: 'x' }),
    ],
    ['with arguments that are not valid', () => call('bash', { program: 'x' })],
    ['with arguments that are not JSON', () => call('bash', '{"command')],
    ['of a tool that does not exist', () => call('shell', {})],
  ])('%s pauses the turn, and again after Continue', async (_name, callFor) => {
    const desk = await openDesk(COMPATIBLE, { otherwise: () => ({ calls: [callFor(desk.strict.requests.length)] }) });
    desk.outcome = failing;
    const paused = { code: 'repeated_failure', message: expect.stringContaining('failed 5 times') };
    await expect(desk.send('Go')).rejects.toMatchObject(paused);
    await expect(desk.continue()).rejects.toMatchObject(paused);
    expect(desk.strict.requests).toHaveLength(10);
  });

  test('in 16 subagents pauses the turn within five steps of each', async () => {
    const desk = await openDesk(COMPATIBLE, { otherwise: () => ({ calls: [call('shell', {})] }) });
    desk.strict.next(delegations(16));
    await expect(desk.send('Go')).rejects.toMatchObject({ code: 'repeated_failure' });
    expect(desk.strict.requests.length).toBeLessThanOrEqual(1 + 5 * 16);
  });
});

describe('a paused subagent', () => {
  async function pausedDesk() {
    const desk = await openDesk(ANTHROPIC);
    setLimits(desk.db, 't', { steps: 3 });
    desk.strict.next(delegations(1), delegations(1), { text: 'Half way', ...runs('first half') });
    await expect(desk.send('Go')).rejects.toMatchObject({ code: 'step_limit' });
    desk.restart();
    return desk;
  }

  test('goes on where it was after a restart, and reports to its parent', async () => {
    const desk = await pausedDesk();
    desk.strict.next('Inner report', 'Outer report', 'All done');
    await desk.continue();
    const results = desk.strict.requests.slice(3).map(resultsIn);
    expect(results).toEqual([['Output of first half'], ['Inner report'], ['Outer report']]);
    expect([desk.ran, desk.gate.actions.open('t'), desk.strict.refusals]).toEqual([['first half'], [], []]);
  });

  test('is ended by a message, and its parent is told how far it had come', async () => {
    const desk = await pausedDesk();
    await desk.send('Do it yourself');
    expect(desk.strict.requests.slice(3).map(isSubagent)).toEqual([false]);
    expect(desk.gate.actions.ofTask('t').map(({ state, output }) => `${state}: ${output}`)).toEqual([
      expect.stringMatching(/^stopped: .*paused.*stopped: delegate/s),
      expect.stringMatching(/^stopped: .*Half way.*done: bash .*first half/s),
      'done: Output of first half',
    ]);
    expect(desk.strict.refusals).toEqual([]);
  });
});
