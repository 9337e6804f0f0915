import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { Failure } from '../../../protocol/failure.ts';
import { Chat } from '../../agent/history/chat.ts';
import { TurnPause } from '../../agent/loop/pause.ts';
import { NEVER_ABORTED } from '../../base/abort.ts';
import { listCheckpoints } from '../../folders/history/checkpoints.ts';
import { Gate } from '../../gate/gate.ts';
import { makeTestFolder } from '../../sandbox/testing/local.ts';
import { findOrCreateProject } from '../../store/tables/projects.ts';
import { getTask, insertTask } from '../../store/tables/tasks.ts';
import { openTestDatabase } from '../../store/testing/database.ts';
import { getTaskPolicy } from '../policy.ts';
import { scriptedAgent } from '../testing/scripted-agent.ts';
import { Turns } from './turns.ts';

const NEVER = new Promise(() => {});

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const tick = (ms = 0) => vi.advanceTimersByTimeAsync(ms);

function newDatabase() {
  const db = openTestDatabase(join(makeTestFolder(), 'test.db'));
  onTestFinished(() => db.close());
  const project = findOrCreateProject(db, []);
  insertTask(db, { id: 't', project, mode: 'ask', model: null, isolation: 'vm', draft: false });
  return db;
}

/** A task's turns on the real database, gate and chat. A second call with the same database is an engine's restart. */
function open(db = newDatabase()) {
  const [chat, gate, agent] = [new Chat(db), new Gate(db, (task) => getTaskPolicy(db, task)), scriptedAgent()];
  const steps = [];
  const step = (name) => async () => void steps.push(name);
  const machine = {
    ...{ status: { state: 'ready' }, sandbox: null, touch() {}, cancelStart: async () => {} },
    ensure: step('start'),
    stopWithoutCollecting: step('power off'),
  };
  const workspace = {
    lockAndSync: step('lockAndSync'),
    waitForAnswers: async () => {},
    waitForSignOfLife: async () => {},
  };
  const applier = { apply: step('apply'), offerWithoutApplying: step('offer') };
  const models = { destinations: { isServedBy: (_task, variables) => 'KEY' in variables } };
  const turns = new Turns(
    't',
    { db, chat, gate, agent, models, folders: { cleanSoon() {} } },
    {
      workspace,
      machine,
      applier,
      egress: { isAwaitingApproval: false },
      loadSurroundings: async () => () => ({}),
      onChange() {},
    },
  );
  return {
    ...{ db, chat, gate, agent, machine, workspace, applier, turns, steps },
    async send(text) {
      turns.send(text);
      await tick();
    },
    async finish() {
      agent.turns.at(-1).finish();
      await tick();
    },
    propose(effect, by = 'main') {
      const call = { kind: 'tool', tool: 'bash', arguments: {}, subject: null, preview: null };
      const verdict = { effect, source: 'mode', rules: [], reason: '' };
      return gate.propose({ task: 't', agent: by, agentName: by, message: null, ...call }, verdict);
    },
    ending: () => [turns.state, getTask(db, 't').outcome],
    checkpoints: () => listCheckpoints(db, 't').map(({ title }) => title),
  };
}

describe('the end of a turn', () => {
  test('that completes applies what is allowed, and makes a checkpoint', async () => {
    const { send, finish, steps, ending, checkpoints } = open();
    await send('Fix it');
    expect([ending(), steps]).toEqual([['running', null], ['start']]);
    await finish();
    expect([ending(), steps, checkpoints()]).toEqual([['idle', 'complete'], ['start', 'apply'], ['Fix it']]);
  });

  test.each([
    ['is stopped', ({ turns }) => turns.stop(), ['idle', 'stopped']],
    ['fails', ({ agent }) => agent.turns[0].fail(new Failure('model_unreachable', 'No answer.')), ['failed', 'failed']],
    ['is paused', ({ agent }) => agent.turns[0].fail(new TurnPause('step_limit', 'Enough')), ['paused', 'paused']],
    ['meets a full disk', ({ turns }) => turns.fail(new Failure('disk_full', 'Full.')), ['failed', 'failed']],
  ])('that %s only offers its changes, and cancels its open calls', async (_how, end, expected) => {
    const world = open();
    await world.send('Fix it');
    const call = world.propose('allow');
    await end(world);
    await tick();
    expect([world.ending(), world.steps, world.checkpoints()]).toEqual([expected, ['start', 'offer'], ['Fix it']]);
    expect(world.gate.actions.get(call.id).state).toBe('cancelled');
  });

  test("applies nothing while an outside agent's call is open", async () => {
    const { send, propose, finish, steps } = open();
    await send('Fix it');
    propose('ask', 'outside');
    await finish();
    expect(steps).toEqual(['start', 'offer']);
  });

  test('is a failure when its changes could not be collected', async () => {
    const { applier, send, finish, db } = open();
    applier.apply = () => Promise.reject(new Failure('sync_failed', 'Too many files.'));
    await send('Fix it');
    await finish();
    expect(getTask(db, 't').error).toEqual({ code: 'sync_failed', message: 'Too many files.' });
  });

  test('comes without a boot when the agent cannot work', async () => {
    const { agent, send, steps, ending } = open();
    agent.checkFailure = new Failure('model_not_configured', 'No model.');
    await send('Fix it');
    expect([ending(), steps, agent.turns]).toEqual([['failed', 'failed'], ['offer'], []]);
  });

  test('does not wait for ever for a last collection', async () => {
    const { applier, send, turns, ending } = open();
    applier.offerWithoutApplying = () => NEVER;
    await send('Fix it');
    const stopping = turns.stop();
    await tick(5000);
    await stopping;
    expect(ending()).toEqual(['idle', 'stopped']);
  });

  test.each(['waitForAnswers', 'waitForSignOfLife'])('by Stop powers off a guest that hangs in %s', async (wait) => {
    const { workspace, send, turns, steps } = open();
    workspace[wait] = () => NEVER;
    await send('Fix it');
    const stopping = turns.stop();
    await tick(11_000);
    expect(steps).not.toContain('power off');
    await tick(1000);
    await stopping;
    expect(steps).toContain('power off');
  });
});

describe('a message during a turn', () => {
  test('that the agent has not read begins the next turn', async () => {
    const { send, finish, agent, ending, checkpoints } = open();
    await send('First');
    await send('Second');
    await finish();
    expect([agent.turns.length, ending(), checkpoints()]).toEqual([2, ['running', null], ['First']]);
  });

  test('stays queued after Stop, until it is sent', async () => {
    const { send, turns, agent, chat } = open();
    await send('First');
    await send('Second');
    await turns.stop();
    expect([agent.turns.length, turns.state]).toEqual([1, 'idle']);
    expect(chat.list('t')[1]).toMatchObject({ text: 'Second', state: 'queued' });
    turns.sendQueued();
    await tick();
    expect([agent.turns.length, chat.list('t').at(-1)]).toMatchObject([2, { text: 'Second', state: 'complete' }]);
  });

  test('that comes while Stop is under way begins a new turn', async () => {
    const { send, turns, agent } = open();
    await send('First');
    const stopping = turns.stop();
    turns.send('Second');
    await stopping;
    await tick();
    expect([agent.turns.length, turns.state]).toEqual([2, 'running']);
  });
});

describe('after a restart', () => {
  async function restartAfter(prepare) {
    const before = open();
    await before.send('Fix it');
    const call = await prepare(before);
    await before.turns.leaveForNextEngine();
    const after = open(before.db);
    after.turns.recover({});
    await tick();
    return { ...after, callState: after.gate.actions.get(call.id).state };
  }

  test('a turn that waited for a decision still waits, and no sandbox starts', async () => {
    const { ending, callState, steps } = await restartAfter(({ propose }) => propose('ask'));
    expect([ending(), callState, steps]).toEqual([['waiting', null], 'pending', []]);
  });

  test('a turn goes on if a person had approved a call that has not run', async () => {
    const { agent, callState } = await restartAfter(({ propose, gate }) => {
      const { id, fingerprint } = propose('ask');
      return gate.decide({ id, fingerprint, decision: 'approve' }, 'cli').action;
    });
    expect([agent.turns.length, callState]).toEqual([1, 'approved']);
  });

  test('a call that only the mode had allowed is not run', async () => {
    const { agent, ending, callState, steps } = await restartAfter(({ propose }) => propose('allow'));
    expect([agent.turns, ending(), callState, steps]).toEqual([[], ['failed', 'interrupted'], 'cancelled', ['offer']]);
  });

  test('a call that was running has an unknown outcome, and is not run again', async () => {
    const { agent, callState } = await restartAfter(async ({ propose, gate }) => {
      const call = propose('allow');
      void gate.runWhenApproved(call.id, { run: () => NEVER }, NEVER_ABORTED);
      await tick();
      return call;
    });
    expect([agent.turns, callState]).toEqual([[], 'unknown']);
  });
});

test("a turn keeps its sender's key, and takes another client's only when it has none", async () => {
  const { turns, send, db } = open();
  turns.credentials.takeFromSender({ KEY: 'sender' });
  await send('Fix it');
  turns.credentials.takeFromSender({});
  turns.credentials.takeAsFallback({ KEY: 'approver' });
  expect(turns.credentials.variables).toEqual({ KEY: 'sender' });
  const restarted = open(db).turns.credentials;
  restarted.takeAsFallback({ KEY: 'approver' });
  expect(restarted.variables).toEqual({ KEY: 'approver' });
});
