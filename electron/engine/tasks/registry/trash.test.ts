import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { temporaryDirectory } from '../../folders/testing/tree.ts';
import { createEngine } from '../../server/engine.ts';
import { getTrashEntry, listTrash } from '../../store/tables/trash.ts';
import { markTemporary } from '../../store/temporary.ts';
import { openTestDatabase } from '../../store/testing/database.ts';

const DAY = 24 * 60 * 60 * 1000;

/** An engine in this process. Nothing here starts a sandbox. */
function open(home = temporaryDirectory()) {
  const db = openTestDatabase(join(home, 'guesthouse.db'));
  const appRoot = resolve(import.meta.dirname, '../../../..');
  const settings = { home, cache: join(home, 'cache'), appRoot, idleSeconds: 60, bootSeconds: 60, approvalSeconds: 60 };
  const engine = createEngine(settings, db, () => {});
  onTestFinished(() => rmSync(home, { recursive: true, force: true }));
  const plant = (...parts) => {
    const path = join(home, ...parts);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, 'work');
    return path;
  };
  return {
    ...engine,
    home,
    plant,
    create: async () => (await engine.tasks.create({ folders: [] }, { client: 'cli', variables: {} })).id,
  };
}

test('a removed task is kept for 30 days, and then deleted with its directory', async () => {
  const { db, tasks, tasksDirectory: disks, plant, create } = open();
  const task = await create();
  const disk = plant('tasks', task, 'disk.qcow2');
  await tasks.remove(task, false);
  const age = (days) => db.run('UPDATE trash SET created_at = ?', Date.now() - days * DAY);

  age(29.9);
  await tasks.trash.sweep();
  expect([listTrash(db).length, existsSync(disk)]).toEqual([1, true]);
  age(30.1);
  await tasks.trash.sweep();
  expect([listTrash(db), db.all('SELECT id FROM tasks'), readdirSync(disks)]).toEqual([[], [], []]);
});

test('a restored task has its restrictions, and none of its permissions', async () => {
  const { db, gate, tasks, create } = open();
  const task = await create();
  for (const effect of ['allow', 'deny'])
    gate.addRule({ effect, kind: 'host', pattern: `${effect}.test`, scope: 'task', task, origin: '' }, 'cli');
  await tasks.remove(task, false);
  expect([gate.rules.list(), tasks.all()]).toEqual([[], []]);
  await tasks.trash.restore(getTrashEntry(db, task));
  expect(gate.rules.listInForce(task).map(({ pattern }) => pattern)).toEqual(['deny.test']);
});

test('a new engine clears away what is marked as temporary, and keeps all that it does not know', async () => {
  const first = open();
  const task = await first.create();
  const pair = (parent, prefix) => [1, 2].map((number) => join(first.home, parent, `${prefix}_${number}`));
  const [unknown, leftovers] = [[], []];
  for (const [parent, prefix] of [
    ['tasks', 't'],
    ['starting-points', 's'],
    [`tasks/${task}/files`, 'f'],
  ]) {
    for (const number of [1, 2]) first.plant(parent, `${prefix}_${number}`, ...(prefix === 'f' ? [] : ['disk.qcow2']));
    const [kept, marked] = pair(parent, prefix);
    markTemporary(marked);
    unknown.push(kept);
    leftovers.push(marked, `${marked}.temporary`);
  }
  // As after a crash between the commit that made a task and the end of its marker.
  markTemporary(join(first.tasksDirectory, task));

  const { tasks } = open(first.home);
  tasks.recover({});
  await vi.waitFor(() => expect(leftovers.filter(existsSync)).toEqual([]), 30_000);
  expect(unknown.filter(existsSync)).toEqual(unknown);
  expect(tasks.listUnknownDirectories()).toEqual([unknown[0]]);
});

test('an older database runs nothing that waited, and wipes no sandbox that it takes for unmade', async () => {
  const first = open();
  const task = await first.create();
  const proposal = {
    task,
    agent: 'main',
    agentName: 'main',
    message: null,
    kind: 'tool',
    tool: 'bash',
    arguments: {},
    subject: null,
    preview: null,
  };
  const { id } = first.gate.propose(proposal, { effect: 'ask', source: 'mode', rules: [], reason: '' });
  first.plant('tasks', task, 'disk.qcow2');

  const { tasks, gate } = open(first.home);
  tasks.recover({}, true);
  const { disk, workspace } = tasks.get(task);
  expect([gate.actions.get(id).state, disk.exists, workspace.hasUncollected]).toEqual(['cancelled', true, true]);
});
