import { describe, expect, test } from 'vitest';
import { MODELS } from '../../../../e2e/support/strict/server.ts';
import { DEFAULT_LIMITS } from '../../../protocol/usage.ts';
import { call, openHarness, resultsIn, runs } from '../testing/harness.ts';
import { getTurnLimits, setTurnLimits } from './limits.ts';

const [ANTHROPIC, , , COMPATIBLE] = MODELS;
const delegations = (count) => ({
  calls: Array.from({ length: count }, (_, at) => call('delegate', { prompt: `Part ${at}` })),
});
const isSubagent = ({ turns }) => turns[0].text.startsWith('Part');
const failing = () => ({ state: 'failed', output: '[Exit status 1]' });

/** Records an earlier request of the turn that is about to begin. */
function spend(harness, input, cached) {
  const sql = `INSERT INTO usage (task, turn, agent, model, input, cached, output, guess, estimated, size, assumed)
    VALUES ('t', ?, 'main', 'm', ?, ?, 0, 1, 0, 1, 0)`;
  harness.db.run(sql, harness.position(), input, cached);
}

describe('limits', () => {
  test('have defaults, which a task can lift, set or take back one by one', async () => {
    const { db } = await openHarness(COMPATIBLE);
    expect(getTurnLimits(db, 't')).toEqual({ ...DEFAULT_LIMITS, cost: null, defaults: ['steps', 'tokens'] });
    setTurnLimits(db, null, { tokens: 9000 });
    expect(setTurnLimits(db, 't', { steps: null })).toEqual({ steps: null, tokens: 9000, cost: null });
    expect(setTurnLimits(db, 't', { tokens: 'default' })).toEqual({
      steps: null,
      tokens: 20e6,
      cost: null,
      defaults: ['tokens'],
    });
    expect(getTurnLimits(db, null)).toEqual({ steps: 1000, tokens: 9000, cost: null, defaults: ['steps'] });
  });

  test('count cached tokens as a tenth by default, and in full where the user has set one', async () => {
    const harness = await openHarness(COMPATIBLE);
    spend(harness, 100e6, 95e6);
    await harness.send('A long job');
    spend(harness, 20e6, 0);
    await expect(harness.send('No cache')).rejects.toMatchObject({ code: 'token_limit' });
    setTurnLimits(harness.db, 't', { tokens: 50e6 });
    spend(harness, 100e6, 95e6);
    await expect(harness.send('A long job')).rejects.toMatchObject({ code: 'token_limit' });
    expect(harness.strict.requests).toHaveLength(1);
  });

  test('of steps hold exactly for 16 subagents together', async () => {
    const harness = await openHarness(COMPATIBLE, { otherwise: () => runs('again') });
    setTurnLimits(harness.db, 't', { steps: 7 });
    harness.strict.next(delegations(16));
    await expect(harness.send('Go')).rejects.toMatchObject({
      code: 'step_limit',
      message: expect.stringContaining('your limit of 7 steps'),
    });
    expect(harness.strict.requests).toHaveLength(7);
  });

  test('of tokens are passed by one request at most with 16 subagents, and a restart does not reset the count', async () => {
    const harness = await openHarness(ANTHROPIC, { otherwise: () => runs('again') });
    setTurnLimits(harness.db, null, { tokens: 30_000 });
    harness.strict.next(delegations(16));
    await expect(harness.send('Go')).rejects.toMatchObject({ code: 'token_limit' });
    const { input, output, requests } = harness.usage();
    expect(input + output).toBeGreaterThanOrEqual(30_000);
    expect(input + output - harness.last().tokens - 20).toBeLessThan(30_000);
    harness.restart();
    await expect(harness.resume()).rejects.toMatchObject({ code: 'token_limit' });
    expect(harness.strict.requests).toHaveLength(requests);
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
    const harness = await openHarness(COMPATIBLE, {
      otherwise: () => ({ calls: [callFor(harness.strict.requests.length)] }),
    });
    harness.outcome = failing;
    const paused = { code: 'repeated_failure', message: expect.stringContaining('failed 5 times') };
    await expect(harness.send('Go')).rejects.toMatchObject(paused);
    await expect(harness.continue()).rejects.toMatchObject(paused);
    expect(harness.strict.requests).toHaveLength(10);
  });

  test('in 16 subagents pauses the turn within five steps of each', async () => {
    const harness = await openHarness(COMPATIBLE, { otherwise: () => ({ calls: [call('shell', {})] }) });
    harness.strict.next(delegations(16));
    await expect(harness.send('Go')).rejects.toMatchObject({ code: 'repeated_failure' });
    expect(harness.strict.requests.length).toBeLessThanOrEqual(1 + 5 * 16);
  });
});

describe('a paused subagent', () => {
  async function pausedDesk() {
    const harness = await openHarness(ANTHROPIC);
    setTurnLimits(harness.db, 't', { steps: 3 });
    harness.strict.next(delegations(1), delegations(1), { text: 'Half way', ...runs('first half') });
    await expect(harness.send('Go')).rejects.toMatchObject({ code: 'step_limit' });
    harness.restart();
    return harness;
  }

  test('goes on where it was after a restart, and reports to its parent', async () => {
    const harness = await pausedDesk();
    harness.strict.next('Inner report', 'Outer report', 'All done');
    await harness.continue();
    const results = harness.strict.requests.slice(3).map(resultsIn);
    expect(results).toEqual([['Output of first half'], ['Inner report'], ['Outer report']]);
    expect([harness.ran, harness.gate.actions.listOpen('t'), harness.strict.refusals]).toEqual([
      ['first half'],
      [],
      [],
    ]);
  });

  test('is ended by a message, and its parent is told how far it had come', async () => {
    const harness = await pausedDesk();
    await harness.send('Do it yourself');
    expect(harness.strict.requests.slice(3).map(isSubagent)).toEqual([false]);
    expect(harness.gate.actions.listByTask('t').map(({ state, output }) => `${state}: ${output}`)).toEqual([
      expect.stringMatching(/^stopped: .*paused.*stopped: delegate/s),
      expect.stringMatching(/^stopped: .*Half way.*done: bash .*first half/s),
      'done: Output of first half',
    ]);
    expect(harness.strict.refusals).toEqual([]);
  });
});
