import { linkSync } from 'node:fs';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { forkRows } from '../../tasks/operations/fork-rows.ts';
import { loadCopies } from '../copy.ts';
import { scanHost } from '../host/scan.ts';
import { WithholdingRules } from '../host/withholding/rules.ts';
import { githubToken } from '../testing/secrets.ts';
import { scanSettled, trustNewStamps } from '../testing/settled.ts';
import { TASK, World } from '../testing/world.ts';
import { joinPath } from './paths.ts';
import { emptyPathState, isChanged, versionForGuest } from './reconcile.ts';

const MANY = Object.fromEntries(Array.from({ length: 30 }, (_, n) => [`many/${n}`, `${n}`]));

const countRows = ({ stores }) =>
  Object.fromEntries(
    ['paths', 'shared_entries'].map((table) => [table, stores.db.value(`SELECT count(*) FROM ${table}`)]),
  );
const textsOf = (world, copy) =>
  Object.fromEntries(
    world.states(copy).flatMap(({ path, copy }) => (world.textOf(copy) ? [[path, world.textOf(copy)]] : [])),
  );

async function settledWorld(tree) {
  trustNewStamps();
  const world = new World();
  world.user(tree);
  await scanSettled(world, world.copy);
  world.send();
  return world;
}

test('copies share their unchanged rows, which last as long as one of them does', async () => {
  using world = await settledWorld({ ...MANY, 'few/a': 'a' });
  const { db } = world.stores;
  expect(countRows(world)).toEqual({ paths: 0, shared_entries: 33 });
  world.user({ 'many/1': 'edited' });
  const opened = [];
  world.disk.fault = (call, proceed) => {
    if (call.name === 'open') opened.push(call.path);
    return proceed();
  };
  for (const task of ['second', 'third']) {
    const copy = world.addTask(task);
    await scanSettled(world, copy);
    expect(copy.ledger.unsent('', -1)).toHaveLength(33);
    copy.ledger.markUnchangedSent();
  }
  forkRows(db, 'third', 'fork');
  expect(opened).toEqual([world.at('many/1')]);
  expect(countRows(world)).toEqual({ paths: 3, shared_entries: 33 });

  for (const task of [TASK, 'second', 'third']) db.run('DELETE FROM tasks WHERE id = ?', task);
  const [fork] = loadCopies(world.stores, 'fork');
  expect(textsOf(world, fork)).toEqual({ ...MANY, 'many/1': 'edited', 'few/a': 'a' });
  db.run('DELETE FROM tasks');
  expect(countRows(world)).toEqual({ paths: 0, shared_entries: 0 });
});

test('the rows of a deleted directory are freed', async () => {
  using world = await settledWorld({ ...MANY, a: 'a' });
  world.user({ many: null });
  for (const _ of ['deleted', 'sent']) await world.sync();
  expect(countRows(world)).toEqual({ paths: 1, shared_entries: 2 });
});

test("a new task gets none of another's changes, pulled paths, own secrets and secrets that were let in", async () => {
  using world = await settledWorld({ 'a/edited': 'a', 'b/deleted': 'b', 'c/key': 'c', 'd/token': githubToken('d') });
  await world.agent({ 'c/key': githubToken('c') });
  await world.apply();
  await world.agent({ 'a/edited': 'mine', 'a/new': 'mine', 'b/deleted': null, 'dist/out': 'mine' });
  world.copy.ledger.update('dist/out', (state) => ({ ...state, pulled: true }));
  const second = world.addTask('second');
  await scanSettled(world, world.copy);
  await scanSettled(world, second);
  expect(textsOf(world, world.copy)).toHaveProperty(['c/key']);
  expect(textsOf(world, second)).toEqual({ 'a/edited': 'a', 'b/deleted': 'b' });

  await scanSettled(world, second, [{ path: 'd/token', choice: 'include' }]);
  const third = world.addTask('third');
  await scanSettled(world, third);
  expect(textsOf(world, second)).toHaveProperty(['d/token']);
  expect(textsOf(world, third)).toEqual({ 'a/edited': 'a', 'b/deleted': 'b' });
});

test('a new task does not get a file that is marked as withheld in the ledger that it starts from', async () => {
  using world = await settledWorld({ 'd/a': 'a', 'd/pay': 'pay' });
  await world.agent({ 'd/pay': 'mine' });
  const second = world.addTask('second');
  for (const copy of [world.copy, second]) await scanSettled(world, copy, [{ path: 'd/pay', choice: 'exclude' }]);
  expect(world.copy.ledger.get('d/pay').withheld).toBe(true);
  expect(textsOf(world, second)).toEqual({ 'd/a': 'a' });
});

test('a scan is whole although the task whose rows it was sharing is deleted meanwhile', async () => {
  using world = await settledWorld({ 'a/x': 'x', 'b/y': 'y' });
  const second = world.addTask('second');
  const onProgress = (paths) => paths === 3 && world.stores.db.run('DELETE FROM tasks WHERE id = ?', TASK);
  await scanHost(second, await WithholdingRules.load(second.host, []), { onProgress });
  expect(world.states()).toEqual([]);
  expect(textsOf(world, second)).toEqual({ 'a/x': 'x', 'b/y': 'y' });
});

test("a new directory in a document that the task has changed is a conflict, and does not join the task's version", async () => {
  using world = await settledWorld({ 'report.pages/index': 'old' });
  await world.agent({ 'report.pages/index': 'mine' });
  world.user({ 'report.pages/data/new': 'theirs' });
  await world.scan();
  expect(world.copy.ledger.get('report.pages/data/new')).toMatchObject({ copy: null, cause: 'companion' });
});

test('after any updates, the ledger answers as a plain map of its paths would, and another copy is untouched', async () => {
  trustNewStamps();
  using world = new World();
  world.user({ a: 'a', 'd/a': 'a', 'd/b': 'b', 'd/e/a': 'a', 'd-2/a': 'a' });
  linkSync(world.at('d/a'), world.at('d-2/link'));
  await scanSettled(world, world.copy);
  const start = world.states();
  const isUnchanged = (state) => state.base !== null && !isChanged(state) && state.host === state.base;
  const edits = {
    send: (state) => ({ ...state, guest: versionForGuest(state), timeUnsent: false }),
    unsend: (state) => ({ ...state, guest: null }),
    edit: (state) => ({ ...state, copy: 'link:mine', guest: 'link:mine', timeUnsent: false }),
    remove: ({ path }) => emptyPathState(path),
    restore: ({ path }) => start.find((state) => state.path === path),
  };
  const step = fc.tuple(fc.constantFrom(...Object.keys(edits), 'send', 'mark', 'forget'), fc.constantFrom(...start));
  let runs = 0;
  const property = fc.property(fc.array(step, { maxLength: 20, size: 'max' }), (steps) => {
    forkRows(world.stores.db, TASK, `fork${++runs}`);
    const [copy] = loadCopies(world.stores, `fork${runs}`);
    const { ledger } = copy;
    let model = start;
    // Until a path is sent, it does not matter whether its time is.
    const comparable = (states) => states.map((state) => ({ ...state, timeUnsent: state.guest && state.timeUnsent }));
    for (const [name, { path }] of steps) {
      if (name === 'mark') {
        ledger.markUnchangedSent();
        model = model.map((state) => (isUnchanged(state) ? edits.send(state) : state));
      } else if (name === 'forget') {
        ledger.forgetGuest();
        model = model.map(edits.unsend);
      } else {
        ledger.update(path, edits[name]);
        model = model.map((state) => (state.path === path ? edits[name](state) : state));
      }
      const present = model.filter(({ base, copy }) => base !== null || copy !== null);
      const paths = (states) => states.map((state) => state.path);
      expect(comparable(world.states(copy))).toEqual(comparable(present));
      expect(paths([...ledger.unsentPages(2)].flat())).toEqual(
        paths(present.filter(({ copy, guest }) => copy !== guest)),
      );
      expect(
        [...ledger.unchangedPaths()].map(({ parent, name, version, time }) => [joinPath(parent, name), version, time]),
      ).toEqual(present.filter(isUnchanged).map(({ path, base, time }) => [path, base, time]));
      expect(paths(ledger.descendants('d'))).toEqual(paths(present).filter((each) => each.startsWith('d/')));
      const linked = present.filter((state) => state.links !== null && state.path !== 'd/a');
      expect(ledger.otherNames(start.find((state) => state.path === 'd/a'))).toEqual(paths(linked));
    }
  });
  await fc.assert(property, { numRuns: 40 });
  expect(world.states()).toEqual(start);
});
