// These tests show what happens to the data folder when its database is removed or replaced. No sandbox is started.
import { createHash } from 'node:crypto';
import { copyFileSync, existsSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createWorld, filesIn, isAlive, until, writeFiles } from './support/world.ts';

const UNDO_DATA = 'the only copy';
const BLOB = `blobs/${createHash('sha256').update(UNDO_DATA).digest('hex')}`;

function ownWorld() {
  const world = createWorld();
  // With an empty cache, doctor has no image to spend time checking.
  world.env.GUESTHOUSE_CACHE = join(world.base, 'empty');
  onTestFinished(() => world.dispose());
  return { ...world, database: join(world.home, 'guesthouse.db'), aside: join(world.base, 'aside.db') };
}

/** Creates a task with files in the data folder. Returns its id, and a check that those files are all still there. */
async function taskWithFiles(world) {
  const { task } = await world.cli('new');
  const files = { [`tasks/${task}/disk.qcow2`]: 'disk', [BLOB]: UNDO_DATA };
  writeFiles(world.home, files);
  const read = (name) => [name, readFileSync(join(world.home, name), 'utf8')];
  return { task, expectKept: () => expect(Object.fromEntries(Object.keys(files).map(read))).toEqual(files) };
}

const idsOf = (tasks) => tasks.map(({ id }) => id);
const refusal = (code, words) => ({ status: 1, value: { error: { code, message: expect.stringMatching(words) } } });

async function tasksAndWarning(world) {
  const { stdout, stderr } = await world.start(['tasks', '--json']).done;
  return [idsOf(JSON.parse(stdout)), stderr];
}

test('moved aside under a running engine, it is missed, nothing is deleted, and it can be put back', async () => {
  const world = ownWorld();
  const { task, expectKept } = await taskWithFiles(world);
  const { pid } = await world.cli('engine', 'status');
  renameSync(world.database, world.aside);
  const missing = refusal('database_missing', /is missing.*Put the file back.*database restore/);
  expect(await world.attempt('tasks')).toMatchObject(missing);
  await until(() => !isAlive(pid));
  expect(await world.attempt('tasks')).toMatchObject(missing);
  const { checks } = (await world.attempt('doctor')).value;
  expect(checks).toContainEqual({ name: 'database', ok: false, detail: expect.stringContaining('is missing') });
  expect(existsSync(world.database)).toBe(false);
  expectKept();

  renameSync(world.aside, world.database);
  expect(await tasksAndWarning(world)).toEqual([[task], '']);
});

test('deleted under a running engine, it is restored with all that it had', async () => {
  const world = ownWorld();
  const { task, expectKept } = await taskWithFiles(world);
  rmSync(world.database);
  expect(await world.cli('database', 'restore')).toEqual({ restored: expect.any(String), setAside: null });
  expect(await tasksAndWarning(world)).toEqual([[task], expect.stringContaining('was replaced')]);
  expectKept();
});

test.each([
  ['while no engine runs', (world) => world.cli('engine', 'stop')],
  ['under a running engine', async () => {}],
])('an older one copied over it %s deletes nothing, and the user is told', async (_name, pause) => {
  const world = ownWorld();
  const { task: first } = await world.cli('new');
  await world.cli('engine', 'stop');
  copyFileSync(world.database, world.aside);
  const record = () => readFileSync(join(world.home, 'guesthouse.stamp'), 'utf8');
  const [stamp] = JSON.parse(record()).stamps;
  const { expectKept } = await taskWithFiles(world);
  await until(() => !JSON.parse(record()).stamps.includes(stamp));
  await pause(world);
  const { pid } = await world.cli('engine', 'status');
  copyFileSync(world.aside, world.database);
  await until(() => pid === null || !isAlive(pid));

  const warning = expect.stringMatching(
    /was replaced.*kept 1 task folder and 1 stored file.*revoked.*database restore/,
  );
  expect(await tasksAndWarning(world)).toEqual([[first], warning]);
  await world.cli('storage', '--quota', '0');
  expectKept();
});

test('a restore stops the engine and can be taken back, and its warning lasts until it is dismissed', async () => {
  const world = ownWorld();
  expect(await world.cli('database')).toEqual([]);
  expect(await world.attempt('database', 'restore')).toMatchObject(refusal('not_found', /no backup/));
  const { task: first } = await world.cli('new');
  await world.cli('engine', 'stop');
  const [backup] = await world.cli('database');
  const { task, expectKept } = await taskWithFiles(world);

  const { restored, setAside } = await world.cli('database', 'restore', backup.name);
  expect(restored).toBe(backup.path);
  const warning = expect.stringContaining(`"guesthouse database restore ${basename(setAside)}"`);
  expect(await tasksAndWarning(world)).toEqual([[first], warning]);
  await world.crash();
  const { checks } = (await world.attempt('doctor')).value;
  expect(checks).toContainEqual({ name: 'database', ok: true, warning: true, detail: warning });
  await world.cli('database', 'dismiss');
  await world.cli('engine', 'stop');
  expect(await tasksAndWarning(world)).toEqual([[first], '']);
  expectKept();

  copyFileSync(setAside, world.aside);
  await world.cli('database', 'restore', 'aside.db');
  expect(idsOf(await world.cli('tasks'))).toEqual([task, first]);
});

test('a task folder that turns up is kept, and named in a warning', async () => {
  const world = ownWorld();
  await world.cli('new');
  await world.cli('engine', 'stop');
  const stranger = writeFiles(join(world.home, 'tasks', 't_0123456789ab'), { 'disk.qcow2': 'disk' });
  expect((await tasksAndWarning(world))[1]).toContain('1 task folder that the database does not know');
  expect(filesIn(stranger)).toEqual({ 'disk.qcow2': 'disk' });
});
