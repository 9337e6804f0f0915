import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { startKeylessServer } from '../../../e2e/support/strict/server.ts';
import { Failure } from '../../protocol/failure.ts';
import { KEPT_UNCHANGED_RUNS } from '../../protocol/schedules.ts';
import { saveUserPrice } from '../agent/llm/pricing.ts';
import { setTurnLimits } from '../agent/loop/limits.ts';
import { TurnPause } from '../agent/loop/pause.ts';
import { makeTestFolder } from '../sandbox/testing/local.ts';
import { getRunNews } from '../store/tables/schedule-runs.ts';
import { getSchedule } from '../store/tables/schedules.ts';
import { listTrash } from '../store/tables/trash.ts';
import { forkTask } from '../tasks/operations/fork.ts';
import { retryTask } from '../tasks/operations/messages.ts';
import { createRun } from './runner.ts';
import { changeSchedule, pauseByUser, removeSchedule, resumeSchedule } from './schedules.ts';
import { CALLER, openEngine, SERVER, useClock } from './testing/engine.ts';

const MONDAY = '2027-01-04T08:00Z';
const day = (number, time = '09:00') =>
  new Date(Date.parse(`2027-01-04T${time}Z`) + (number - 4) * 86_400_000).toISOString();
const STOPPED = new Failure('model_unreachable', 'No answer.');

/** Its runs end before they need a sandbox, which makes them quick. They count as failed. */
async function openFailing(options = {}) {
  const world = await openEngine(options);
  world.agent.checkFailure = STOPPED;
  return world;
}

const shell = (script) => async (turn) => {
  const context = await turn.openToolContext();
  using _working = context.markBusy();
  await (await context.sandbox.runScript(script, context.cwd, () => {})).outcome;
};

describe('times', () => {
  test('a run starts at the local time, once', async () => {
    useClock('2027-03-27T09:00Z', 'Europe/Berlin');
    const { add, runAt, runs, engine } = await openFailing();
    const id = await add({ name: 'Invoices' });
    await runAt('2027-03-28T06:59Z');
    expect(runs(id)).toEqual([]);
    await runAt('2027-03-28T07:00Z');
    await runAt('2027-03-28T08:00Z');
    expect(runs(id)).toMatchObject([{ cause: 'time', dueAt: Date.parse('2027-03-28T07:00Z') }]);
    expect(engine.tasks.all().map((task) => task.view())).toMatchObject([{ title: 'Invoices', schedule: { id } }]);
  });

  test('all the times that were missed in sleep, or while off, make one run', async () => {
    useClock(MONDAY);
    const first = await openFailing();
    const id = await first.add();
    await first.runAt(day(7, '15:00'));
    await first.runAt(day(7, '15:01'));
    expect(first.runs(id)).toMatchObject([{ cause: 'missed' }]);
    await first.close();

    vi.setSystemTime(Date.parse(day(20, '07:00')));
    const second = await openFailing({ home: first.home });
    await second.runAt(day(20, '07:00'));
    await second.runAt(day(20, '07:01'));
    expect(second.runs(id)).toMatchObject([{ cause: 'missed' }, { cause: 'missed' }]);
  });

  test('a clock that is put back repeats no run, and one that was years ahead does not block the schedule', async () => {
    useClock(MONDAY);
    const { add, runAt, runs } = await openFailing();
    const id = await add();
    for (const time of [day(4), day(4, '08:30'), day(4)]) await runAt(time);
    expect(runs(id)).toHaveLength(1);
    for (const time of ['2040-01-01T00:00Z', day(5, '08:00'), day(5)]) await runAt(time);
    expect(runs(id).at(-1).dueAt).toBe(Date.parse(day(5)));
  });

  test('neither a pause nor new times make a run look missed', async () => {
    useClock(MONDAY);
    const { add, runAt, runs, engine, view } = await openFailing();
    const id = await add();
    pauseByUser(engine, id, 'cli');
    expect(engine.scheduler.isNeeded).toBe(false);
    await runAt(day(6, '12:00'));
    resumeSchedule(engine, id, 'cli');
    expect(engine.scheduler.isNeeded).toBe(true);
    await runAt(day(6, '18:00'));
    await changeSchedule(engine, { ...(await view(id)), cron: '0 15 * * *' }, CALLER);
    await runAt(day(6, '18:01'));
    expect(runs(id)).toEqual([]);
  });
});

describe('runs never overlap or double', () => {
  test('the times that pass during a run make one more run after it', async () => {
    useClock(MONDAY);
    const { add, tick, runs, engine, agent, view } = await openEngine();
    const id = await add();
    for (const number of [4, 5, 6]) await tick(day(number));
    await expect(engine.scheduler.runNow(id)).rejects.toThrow('has not ended');
    expect(runs(id)).toHaveLength(1);
    expect((await view(id)).isQueued).toBe(true);

    agent.checkFailure = STOPPED;
    await engine.tasks.get(runs(id)[0].task).turns.stop();
    for (let second = 0; second < 5; second++) await tick();
    expect(runs(id)).toMatchObject([{ outcome: 'stopped' }, { dueAt: Date.parse(day(5)) }]);
  });

  test('a failed run cannot be retried beside a later one, and its retry holds up a run that is being made', async () => {
    useClock(MONDAY);
    const { add, runAt, runs, engine, agent } = await openFailing();
    const id = await add();
    await runAt(day(4));
    const failed = engine.tasks.get(runs(id)[0].task);
    agent.checkFailure = null;
    const later = engine.tasks.get((await engine.scheduler.runNow(id)).task);
    expect(() => retryTask(engine, failed, CALLER)).toThrow(`the task ${later.id}, has not ended`);

    await later.turns.stop();
    const starting = engine.scheduler.runNow(id);
    retryTask(engine, failed, CALLER);
    await expect(starting).rejects.toThrow('while its run was being prepared');
    expect(runs(id)).toHaveLength(2);
  });

  test('two requests at the same moment make one run', async () => {
    useClock(MONDAY);
    const { add, runs, engine } = await openEngine();
    const id = await add();
    const results = await Promise.allSettled([engine.scheduler.runNow(id), engine.scheduler.runNow(id)]);
    expect(results.map(({ status }) => status)).toEqual(['fulfilled', 'rejected']);
    expect(runs(id)).toHaveLength(1);
  });

  test('a run that a crash caught before its message gets that message once', async () => {
    useClock(MONDAY);
    const first = await openFailing();
    const id = await first.add();
    const { task } = await createRun(first.engine, getSchedule(first.db, id), { cause: 'time', at: Date.now() });
    await first.close();

    const { runAt, runs, engine } = await openFailing({ home: first.home });
    for (const time of [MONDAY, MONDAY]) await runAt(time);
    expect(runs(id)).toMatchObject([{ task, outcome: 'failed' }]);
    expect(engine.chat.list(task).filter(({ role }) => role === 'user')).toMatchObject([{ text: 'Report' }]);
  });

  test('a run that was cut off is not repeated, and does not count as a failure', async () => {
    useClock(MONDAY);
    const first = await openEngine();
    const id = await first.add();
    await first.tick(day(4));
    await first.close();

    const { runAt, runs, agent, db } = await openEngine({ home: first.home });
    await runAt(day(4, '09:01'));
    expect(runs(id)).toMatchObject([{ outcome: 'interrupted' }]);
    expect([agent.turns, getSchedule(db, id).failures]).toEqual([[], 0]);
  });

  test('a schedule that is paused or removed while its run is being made starts nothing', async () => {
    useClock(MONDAY);
    const { add, runs, engine } = await openFailing();
    const [paused, removed] = [await add(), await add()];
    vi.setSystemTime(Date.parse(day(4)));
    engine.scheduler.tick();
    pauseByUser(engine, paused, 'cli');
    removeSchedule(engine, removed, 'cli');
    await engine.scheduler.settle();
    expect([runs(paused), runs(removed), engine.tasks.all()]).toEqual([[], [], []]);
  });

  test('a restored database starts nothing until the user resumes', async () => {
    useClock(MONDAY);
    const first = await openFailing();
    const id = await first.add();
    await first.close();
    const { runAt, runs, view } = await openFailing({ home: first.home, isRestored: true });
    await runAt(day(5));
    expect([runs(id), (await view(id)).pause.by]).toEqual([[], 'restore']);
  });
});

describe('failures', () => {
  test('three in a row pause the schedule, a limit counts as one, and a good run restarts the count', async () => {
    useClock(MONDAY);
    const { add, runAt, runs, view, agent } = await openFailing({ script: async () => {} });
    const id = await add();
    const limit = new TurnPause('cost_limit', 'The turn has cost $2');
    for (const [index, failure] of [STOPPED, STOPPED, null, STOPPED, limit].entries()) {
      agent.checkFailure = failure;
      await runAt(day(4 + index));
    }
    expect((await view(id)).pause).toBeNull();
    agent.checkFailure = STOPPED;
    await runAt(day(9));
    await runAt(day(10));
    expect((await view(id)).pause).toMatchObject({ by: 'failures', message: expect.stringContaining('No answer.') });
    expect(
      runs(id)
        .map(({ outcome }) => outcome)
        .join(),
    ).toBe('failed,failed,complete,failed,paused,failed');
  });

  test('a run that is retried counts as it then ends, but not by the answer to a further message', async () => {
    useClock(MONDAY);
    const { add, runAt, runs, engine, agent, db } = await openFailing({ script: async () => {} });
    const folder = makeTestFolder();
    const id = await add({ folders: [{ path: folder }] });
    await runAt(day(4));
    writeFileSync(join(folder, 'acme'), '');
    await runAt(day(5));
    const [asked, retried] = runs(id).map(({ task }) => engine.tasks.get(task));
    const getStanding = () => [...runs(id).map(({ outcome }) => outcome), getSchedule(db, id).failures];
    const act = async (action) => {
      action();
      await runAt(day(5, '10:00'));
      return getStanding();
    };
    agent.checkFailure = new TurnPause('cost_limit', 'The turn has cost $2');
    expect(await act(() => retryTask(engine, retried, CALLER))).toEqual(['failed', 'paused', 2]);
    agent.checkFailure = null;
    expect(await act(() => asked.turns.send('Why?'))).toEqual(['failed', 'paused', 2]);
    expect(await act(() => retried.turns.continue())).toEqual(['failed', 'complete', 0]);
    expect([retried.machine.status.state, retried.disk.exists]).toEqual(['off', false]);
    await runAt(day(6));
    expect(getRunNews(db, runs(id)[2].task)).toContain('No file was added');
  });

  test('without a stored model it says so, and takes the first one that is stored', async () => {
    useClock(MONDAY);
    const { add, runAt, runs, view, engine } = await openFailing({ hasModel: false });
    const id = await add();
    expect((await view(id)).obstacle).toMatchObject({ code: 'model_not_chosen' });
    await runAt(day(4));
    expect(runs(id)).toMatchObject([{ task: null, outcome: 'failed', problem: { code: 'model_not_chosen' } }]);

    await engine.models.save({ ...SERVER, name: 'mock' }, {});
    await runAt(day(5));
    await engine.models.save({ ...SERVER, url: 'http://127.0.0.1:10/v1', name: 'other' }, {});
    expect(await view(id)).toMatchObject({ obstacle: null, model: 'compatible/mock', serverUrl: SERVER.url });
  });

  test("runs stay with the schedule's server, and stop when that moves", async () => {
    useClock(MONDAY);
    const { add, runAt, runs, view, engine } = await openFailing();
    const id = await add();
    await engine.models.save({ ...SERVER, url: 'http://127.0.0.1:10/v1', name: 'other' }, {});
    await runAt(day(4));
    const { model, server } = engine.tasks.get(runs(id)[0].task).view();
    expect([model, server.url]).toEqual(['compatible/mock', SERVER.url]);

    await engine.models.editServer({ server: server.name, url: 'http://127.0.0.1:11/v1' });
    await changeSchedule(engine, { ...(await view(id)), name: 'Renamed' }, CALLER);
    await runAt(day(5));
    expect(runs(id)[1]).toMatchObject({ task: null, problem: { code: 'model_not_configured' } });
  });
});

describe('rights', () => {
  test('a run has a ceiling, which is never above the limits for all tasks unless it was chosen', async () => {
    useClock(MONDAY);
    const { add, view, db, engine } = await openFailing();
    const [plain, chosen] = [await add(), await add({ limits: { cost: 9, tokens: null, steps: 7 } })];
    expect((await view(plain)).ceiling).toEqual({ cost: null, tokens: 5_000_000 });
    saveUserPrice(db, 'compatible/mock', SERVER.url, { input: 1, output: 1 });
    expect((await view(plain)).ceiling).toEqual({ cost: 2, tokens: 5_000_000 });
    setTurnLimits(db, null, { cost: 0.5, tokens: 1000, steps: 20 });
    const limitsOfRun = async (id) => engine.tasks.get((await engine.scheduler.runNow(id)).task).view().limits;
    expect(await limitsOfRun(plain)).toEqual({ cost: 0.5, tokens: 1000, steps: 20 });
    expect(await limitsOfRun(chosen)).toEqual({ cost: 9, tokens: null, steps: 7 });
  });

  test('a limit on cost without a price is an obstacle, unless the model runs on this computer', async () => {
    useClock(MONDAY);
    const { add, view, engine } = await openFailing({ hasModel: false });
    const [ollama, proxy] = [await startKeylessServer({ '/api/ps': { models: [] } }), await startKeylessServer({})];
    onTestFinished(() => Promise.all([ollama.stop(), proxy.stop()]));
    async function findObstacle({ url }, limits) {
      await engine.models.save({ ...SERVER, url: `${url}/v1`, name: 'mock' }, {});
      return (await view(await add({ limits }))).obstacle?.code;
    }
    expect(await findObstacle(ollama, { cost: 1 })).toBeUndefined();
    expect(await findObstacle(proxy, {})).toBeUndefined();
    expect(await findObstacle(proxy, { cost: 1 })).toBe('price_unknown');
  });

  test.each([
    [{ isolation: 'none' }, 'full access'],
    [{ agent: 'claude', subscription: true }, 'subscription'],
    [{ limits: { cost: null, tokens: null } }, 'needs a ceiling'],
    [{ cron: undefined }, 'needs set times'],
    [{ prompt: ' ' }, 'is empty'],
    [{ folders: [{ path: '/nonexistent/folder' }] }, 'does not exist'],
  ])('%j is refused', async (input, cause) => {
    useClock(MONDAY);
    await expect((await openEngine()).add(input)).rejects.toThrow(cause);
  });

  test("a schedule's rules hold for its runs alone, and no removal or fork lifts a restriction", async () => {
    useClock(MONDAY);
    const { add, runAt, runs, engine } = await openFailing();
    const { gate, tasks } = engine;
    const inForce = (task) => gate.rules.listInForce(task).map(({ effect, pattern }) => `${effect} ${pattern}`);
    const source = await tasks.create({ folders: [], isolation: 'fence' }, CALLER);
    const rule = { kind: 'command', scope: 'task', task: source.id, origin: 'Test' };
    gate.addRule({ ...rule, effect: 'deny', pattern: 'rm' }, 'cli');
    gate.addRule({ ...rule, effect: 'allow', pattern: 'make' }, 'cli');
    const [id, other] = [await add({ from: source.id }), await add()];
    await runAt(day(4));
    const { task } = runs(id)[0];
    expect([inForce(task), inForce(runs(other)[0].task), inForce(null)]).toEqual([['deny rm', 'allow make'], [], []]);

    expect(inForce((await forkTask(engine, tasks, tasks.get(task), 'cli')).id)).toEqual(['deny rm']);
    removeSchedule(engine, id, 'cli');
    expect(inForce(task)).toEqual(['deny rm']);
  });

  test('removing a folder from a project pauses the schedules of that project alone', async () => {
    useClock(MONDAY);
    const { add, view, engine } = await openFailing();
    const folders = [{ path: makeTestFolder() }, { path: makeTestFolder() }];
    const [own, other] = [await add({ folders }), await add({ folders: folders.slice(0, 1) })];
    const task = await engine.tasks.create({ folders, isolation: 'fence' }, CALLER);
    await engine.projects.removeFolder({ task: task.id, name: folders[0].path, yes: true });
    expect([(await view(own)).pause.by, (await view(other)).pause]).toEqual(['folder', null]);
    expect(engine.inbox.list()).toMatchObject([{ kind: 'schedule_paused', schedule: own }]);
  });

  test('the sandbox of a run that waits for a decision sleeps', async () => {
    useClock(MONDAY);
    const script = async (turn) => {
      await turn.openToolContext();
      const call = {
        kind: 'tool',
        tool: 'bash',
        arguments: {},
        agent: 'main',
        agentName: 'main',
        message: null,
        subject: null,
      };
      engine.gate.propose(
        { ...call, task: turn.task, preview: null },
        { effect: 'ask', source: 'always', rules: [], reason: '' },
      );
      await new Promise(() => {});
    };
    const { add, tick, until, engine } = await openEngine({ script });
    await add();
    await tick(day(4));
    const [task] = engine.tasks.all();
    await until(() => task.state === 'waiting');
    await tick();
    expect(task.machine.sandbox).not.toBeNull();
    await tick(day(4, '09:01'));
    await until(() => task.machine.status.state === 'off');
    expect(task.state).toBe('waiting');
  });
});

test('what a run was told is told again, apart from the rest, until its changes or later ones are applied', async () => {
  useClock(MONDAY);
  const folder = makeTestFolder();
  const { add, runAt, runs, engine, db } = await openEngine({ script: shell('ls > summary') });
  const id = await add({ folders: [{ path: folder }] });
  async function runWith(file) {
    writeFileSync(join(folder, file), '');
    await runAt(day(4 + runs(id).length));
    const { task } = runs(id).at(-1);
    const lines = getRunNews(db, task).split('\n').slice(1);
    return { task: engine.tasks.get(task), told: lines.map((line) => line.replace(/ may be missing.*/, '')) };
  }
  await runWith('a');
  const second = await runWith('b');
  expect(second.told).toEqual(['Added: "b".', 'The changes of all earlier runs']);
  await second.task.reviewer.discard({});
  const third = await runWith('c');
  expect(third.told).toEqual(['Added: "c".', 'The changes of all earlier runs', 'Added earlier: "b".']);
  await third.task.reviewer.apply({}, 'cli');
  await engine.tasks.remove(third.task.id, true);
  const fourth = await runWith('d');
  expect(fourth.told).toEqual(['Added: "d".']);
  await fourth.task.reviewer.apply({}, 'cli');
  await fourth.task.reviewer.undo(undefined, 'cli');
  expect((await runWith('e')).told.slice(1)).toEqual([
    'The changes of the runs after the one at 2027-01-06 09:00',
    'Added earlier: "d".',
  ]);
});

describe('tidying', () => {
  test.each([
    ['changed nothing', 'auto', 'ls', { archived: true, hasDisk: false }],
    ['left a file in its home folder', 'auto', 'echo 1 > ~/note', { archived: true, hasDisk: true }],
    ['applied a change', 'auto', 'echo 1 > report', { archived: false, hasDisk: false }],
    ['has a change to review', 'sandbox', 'echo 1 > report', { archived: false, hasDisk: true }],
  ])('a run that %s', async (_what, mode, command, expected) => {
    useClock(MONDAY);
    const folder = makeTestFolder();
    const { add, runAt, engine } = await openEngine({ script: shell(command) });
    await add({ mode, folders: [{ path: folder }] });
    await runAt(day(4));
    const [task] = engine.tasks.all();
    expect({ archived: task.view().archived, hasDisk: task.disk.exists }).toEqual(expected);
    expect([task.machine.status.state, existsSync(join(task.disk.directory, 'room'))]).toEqual([
      'off',
      expected.hasDisk,
    ]);
    expect(readdirSync(folder)).toEqual(mode === 'auto' && !expected.archived ? ['report'] : []);
  });

  test('runs that ended in quick succession are all tidied at once', async () => {
    useClock(MONDAY);
    const { add, tick, until, engine } = await openFailing();
    const id = await add();
    for (let count = 0; count < 3; count++) {
      const { task } = await engine.scheduler.runNow(id);
      await until(() => !engine.tasks.get(task).isWorking);
    }
    await tick();
    expect(engine.tasks.all().map((task) => task.view().archived)).toEqual([true, true, true]);
  });

  test('the sandbox that a run kept for its review goes after that, when the next run ends', async () => {
    useClock(MONDAY);
    const { add, runAt, engine } = await openEngine({ script: shell('date +%N >> report') });
    await add({ folders: [{ path: makeTestFolder() }] });
    await runAt(day(4));
    const [first] = engine.tasks.all();
    const [{ id, fingerprint }] = engine.gate.actions.listOpen(first.id);
    await first.applier.apply({
      trigger: 'approval',
      decision: { id, fingerprint, decision: 'approve' },
      actor: 'cli',
    });
    await first.machine.suspend('Idle');
    await runAt(day(5));
    expect(engine.tasks.all().map(({ disk }) => disk.exists)).toEqual([true, false]);
    expect(first.applier.history()).toHaveLength(1);
  });

  test('the oldest runs that changed nothing go to the trash, unless the user has taken one up or not seen it', async () => {
    useClock(MONDAY);
    const { add, runAt, runs, engine, db } = await openFailing();
    const id = await add();
    for (let index = 0; index < KEPT_UNCHANGED_RUNS + 3; index++) {
      await runAt(day(4 + index));
      resumeSchedule(engine, id, 'cli');
      if (index !== 1) engine.inbox.see(runs(id)[index].task);
      if (index === 0) engine.tasks.get(runs(id)[0].task).turns.send('Why?');
      await runAt(day(4 + index, '10:00'));
    }
    expect(listTrash(db).map(({ task }) => task)).toEqual([runs(id)[2].task]);
  });
});
