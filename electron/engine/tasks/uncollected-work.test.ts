import { readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { NEVER_ABORTED } from '../base/abort.ts';
import { makeTestFolder } from '../sandbox/testing/local.ts';
import { createEngine } from '../server/engine.ts';
import { getTrashEntry } from '../store/tables/trash.ts';
import { openTestDatabase } from '../store/testing/database.ts';
import { decideApproval } from './operations/decisions.ts';
import { resetSandbox } from './operations/repair.ts';
import { rewindTask } from './operations/rewind.ts';
import { scriptedAgent } from './testing/scripted-agent.ts';

// A sandbox that dies can hold work which the host has never seen. Whatever applies or discards a task's changes has to
// fetch that work first. These tests run the whole engine in this process, with a real fence.

const CALLER = { client: 'cli', variables: {} };

async function run(context, script) {
  using _working = context.markBusy();
  await (await context.sandbox.runScript(script, context.cwd, () => {})).outcome;
}

/** Makes the change `first`, which is collected, and then `second`, which is not, since the sandbox dies. */
async function workAndCrash(context) {
  await run(context, 'echo 1 > first');
  await context.collectChanges();
  using _working = context.markBusy();
  await run(context, 'echo 2 > second');
  await context.sandbox.kill();
}

async function open(mode) {
  const [home, folder] = [makeTestFolder(), makeTestFolder()];
  const db = openTestDatabase(join(home, 'guesthouse.db'));
  const appRoot = resolve(import.meta.dirname, '../../..');
  const settings = { home, cache: join(home, 'cache'), appRoot, idleSeconds: 60, bootSeconds: 60, approvalSeconds: 60 };
  const agent = scriptedAgent(async (turn) => workAndCrash(await turn.openToolContext()));
  const engine = createEngine(settings, db, () => {}, agent);
  engine.tasks.recover({});
  onTestFinished(() => engine.tasks.shutDown());
  const task = await engine.tasks.create({ folders: [{ path: folder }], isolation: 'fence', mode }, CALLER);
  return {
    engine,
    task,
    agent,
    inFolder: () => readdirSync(folder).sort(),
    listed: (of = task) => of.reviewer.list().changes.map(({ name }) => name),
    async runTurn() {
      task.turns.send('Work');
      await db.waitUntil(() => (task.isWorking ? undefined : true), NEVER_ABORTED);
    },
    approveOffer() {
      const [{ id, fingerprint }] = engine.gate.actions.listOpen(task.id);
      return decideApproval(engine, task, { id, fingerprint, decision: 'approve' }, CALLER);
    },
  };
}

/** A task whose offer shows only the first of its two changes. */
async function crashed() {
  const world = await open('sandbox');
  await workAndCrash(await world.task.openToolContext('all', NEVER_ABORTED));
  world.task.approvals.offer();
  expect([world.listed(), world.task.machine.sandbox]).toEqual([['first'], null]);
  return world;
}

test('approving an offer of half the work applies nothing, and the next offer has all of it', async () => {
  const { approveOffer, inFolder } = await crashed();
  await expect(approveOffer()).rejects.toMatchObject({ code: 'already_decided' });
  expect(inFolder()).toEqual([]);
  await approveOffer();
  expect(inFolder()).toEqual(['first', 'second']);
});

test('an apply by hand has all of the work', async () => {
  const { task, inFolder } = await crashed();
  await task.reviewer.apply({ task: task.id }, 'cli');
  expect(inFolder()).toEqual(['first', 'second']);
});

test('an automatic apply has all of the work', async () => {
  const { runTurn, inFolder } = await open('auto');
  await runTurn();
  expect(inFolder()).toEqual(['first', 'second']);
});

test('an automatic apply writes nothing when the sandbox does not start again', async () => {
  const { engine, task, inFolder } = await open('auto');
  await workAndCrash(await task.openToolContext('all', NEVER_ABORTED));
  await task.machine.retire('It is broken.', { collect: false });
  await expect(task.applier.apply({ trigger: 'policy', signal: NEVER_ABORTED })).rejects.toThrow('It is broken.');
  expect([inFolder(), task.reviewer.list().incomplete]).toEqual([[], true]);
  expect(engine.gate.actions.listOpen(task.id)).toMatchObject([{ kind: 'apply', state: 'pending' }]);
});

test('an automatic apply writes nothing when the sandbox dies while the apply waits for its turn', async () => {
  const { task, inFolder } = await open('auto');
  const context = await task.openToolContext('all', NEVER_ABORTED);
  await run(context, 'echo 1 > first');
  await context.collectChanges();
  const crashing = task.workspace.withLock(async () => {
    await run(context, 'echo 2 > second');
    await context.sandbox.kill();
  });
  await Promise.all([crashing, task.applier.apply({ trigger: 'policy', signal: NEVER_ABORTED })]);
  expect(inFolder()).toEqual([]);
});

test('a turn that applies one change and holds another ends with an offer, though a process is still writing', async () => {
  const { engine, task, agent, runTurn, inFolder } = await open('auto');
  agent.run = async (turn) => {
    const context = await turn.openToolContext();
    await run(context, 'echo 1 > first; echo 2 > .envrc; (while echo 3 >> .bashrc; do sleep 0.005; done) >&- 2>&- &');
  };
  const offers = [];
  engine.db.listen(({ type, task: view }) => {
    if (type === 'task/updated' && view.outcome) offers.push(engine.gate.actions.listOpen(task.id).length);
  });
  await runTurn();
  expect([inFolder(), offers[0]]).toEqual([['first'], 1]);
});

/** Keeps the task's sandbox from starting until the returned function is called. */
async function holdStart({ machine }) {
  const [begun, release] = [Promise.withResolvers(), Promise.withResolvers()];
  void machine.whileOff('stop', '', () => {
    begun.resolve();
    return release.promise;
  });
  await begun.promise;
  return release.resolve;
}

test('Stop ends an approval that waits for the sandbox, and nothing is written', async () => {
  const { engine, task, approveOffer, inFolder } = await crashed();
  const release = await holdStart(task);
  const approving = approveOffer().catch(({ code }) => code);
  await vi.waitFor(() => expect(task.machine.status.state).toBe('starting'));
  await task.turns.stop();
  release();
  expect([await approving, inFolder()]).toEqual(['stopped', []]);
  expect(engine.gate.actions.listOpen(task.id)).toMatchObject([{ state: 'pending' }]);
});

test('an automatic apply that waits for the sandbox can be cancelled', async () => {
  const { task } = await crashed();
  const release = await holdStart(task);
  const abort = new AbortController();
  const applying = task.applier.apply({ trigger: 'policy', signal: abort.signal });
  await vi.waitFor(() => expect(task.machine.status.state).toBe('starting'));
  abort.abort(new Error('Cancelled.'));
  await expect(applying).rejects.toThrow('Cancelled.');
  release();
});

test('the user can apply what is listed when the sandbox does not start, and is told that work may be missing', async () => {
  const { engine, task, approveOffer, inFolder } = await crashed();
  task.disk.prepare = () => Promise.reject(new Error('It is broken.'));
  await approveOffer();
  expect([inFolder(), engine.chat.list(task.id).at(-1).text]).toEqual([
    ['first'],
    expect.stringMatching(/never collected/),
  ]);
});

test('a reset keeps it', async () => {
  const { engine, task, listed } = await crashed();
  await resetSandbox(engine, task, 'cli');
  expect([task.disk.exists, listed()]).toEqual([false, ['first', 'second']]);
});

test('a rewind puts it in the trash, from where it comes back', async () => {
  const { engine, task, listed } = await crashed();
  const { from } = await rewindTask(engine, task, 0);
  expect(listed()).toEqual([]);
  await rewindTask(engine, task, from);
  expect(listed()).toEqual(['first', 'second']);
});

test('a removal counts it among the losses', async () => {
  const { engine, task } = await crashed();
  await expect(engine.tasks.remove(task.id, false)).rejects.toThrow('2 changes that were never applied');
});

test('a task that was removed unasked has it again when it is restored', async () => {
  const { engine, task, listed } = await crashed();
  await engine.tasks.remove(task.id, true);
  await engine.tasks.trash.restore(getTrashEntry(engine.db, task.id));
  const restored = engine.tasks.get(task.id);
  await restored.reviewer.refresh();
  expect(listed(restored)).toEqual(['first', 'second']);
});
