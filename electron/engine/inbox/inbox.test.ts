import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Failure } from '../../protocol/failure.ts';
import { TurnPause } from '../agent/loop/pause.ts';
import { makeTestFolder } from '../sandbox/testing/local.ts';
import { pauseByUser, resumeSchedule } from '../schedules/schedules.ts';
import { CALLER, openEngine, useClock } from '../schedules/testing/engine.ts';
import { Database } from '../store/database.ts';
import { MIGRATIONS } from '../store/migrations.ts';
import { deleteTaskRow } from '../store/tables/tasks.ts';
import { forkTask } from '../tasks/operations/fork.ts';

const MONDAY = '2027-01-04T08:00Z';
const kinds = ({ engine }) => engine.inbox.list().map(({ kind }) => kind);

test('runs that cannot start, and the pause that follows, are told once each and leave when dismissed', async () => {
  useClock(MONDAY);
  const world = await openEngine({ hasModel: false });
  const { engine, add, runAt, until, home } = world;
  const { inbox } = engine;
  inbox.recover(false);
  inbox.hook.set('cat >> events', 'cli');
  const schedule = await add({ name: 'Invoices' });
  for (const day of ['04', '05', '06']) await runAt(`2027-01-${day}T09:00Z`);
  const told = ['run_not_started', 'run_not_started', 'run_not_started', 'schedule_paused'];
  expect(kinds(world).sort()).toEqual(told);
  const last = inbox.list().at(-1);
  expect(last).toMatchObject({ task: null, schedule, title: 'Invoices', detail: expect.stringContaining('No model') });
  expect(inbox.dismiss([last.id])).toEqual([last.id]);
  expect(inbox.dismiss([schedule])).toHaveLength(3);
  resumeSchedule(engine, schedule, 'cli');
  pauseByUser(engine, schedule, 'cli');
  expect(kinds(world)).toEqual([]);

  await until(() => inbox.hook.status().queued === 0);
  const events = readFileSync(join(home, 'events'), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(events).toMatchObject(told.map((event) => ({ event, schedule, task: null, applied: [] })));
  await inbox.shutDown();
});

test('a run that the scheduler archived stays until seen, and a restore that pauses its schedule is told', async () => {
  useClock(MONDAY);
  const first = await openEngine({ script: async () => {} });
  const schedule = await first.add();
  await first.runAt('2027-01-04T09:00Z');
  const [{ task }] = first.runs(schedule);
  expect(first.engine.tasks.get(task).view().archived).toBe(true);
  expect(first.engine.inbox.list()).toMatchObject([{ kind: 'finished', task, schedule }]);
  first.engine.inbox.see(task);
  await first.close();
  const { engine } = await openEngine({ home: first.home, isRestored: true });
  expect(engine.inbox.list()).toMatchObject([
    { kind: 'schedule_paused', summary: expect.stringContaining('restored') },
  ]);
});

test('a failed run whose task is deleted is not taken for one that could not start', async () => {
  useClock(MONDAY);
  const world = await openEngine();
  world.agent.checkFailure = new Failure('model_unreachable', 'No answer.');
  const schedule = await world.add();
  await world.runAt('2027-01-04T09:00Z');
  expect(kinds(world)).toEqual(['failed']);
  const [{ task }] = world.runs(schedule);
  await world.engine.tasks.remove(task, true);
  deleteTaskRow(world.db, task);
  expect(kinds(world)).toEqual([]);
});

test('a pause is listed once despite a fork, leaves with the next turn, and a stopped turn is not listed', async () => {
  useClock(MONDAY);
  const world = await openEngine();
  const { engine, agent, until } = world;
  const task = await engine.tasks.create({ folders: [], isolation: 'fence' }, CALLER);
  agent.checkFailure = new TurnPause('step_limit', 'Too many steps.');
  task.turns.send('Go');
  await until(() => !task.isWorking);
  await forkTask(engine, engine.tasks, task, 'cli');
  expect(engine.inbox.list()).toMatchObject([{ kind: 'paused', summary: 'Paused: step limit.', task: task.id }]);
  agent.checkFailure = null;
  task.turns.continue();
  expect(kinds(world)).toEqual([]);
  await task.turns.stop();
  expect(kinds(world)).toEqual([]);
});

test('an upgrade brings no old task into the inbox', async () => {
  useClock(MONDAY);
  const home = makeTestFolder();
  const old = new Database(join(home, 'guesthouse.db'), MIGRATIONS.slice(0, 7));
  old.run("INSERT INTO projects VALUES ('p', '[]')");
  for (const outcome of ['complete', 'failed', 'paused'])
    old.run(
      "INSERT INTO tasks (id, project, mode, isolation, created_at, outcome) VALUES (?1, 'p', 'auto', 'vm', 0, ?1)",
      outcome,
    );
  old.close();
  const { engine } = await openEngine({ home });
  expect([engine.tasks.all().length, engine.inbox.list()]).toEqual([3, []]);
});
