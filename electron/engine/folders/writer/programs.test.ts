import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, closeSync, openSync, readFileSync, writeSync } from 'node:fs';
import { DatabaseSync } from 'node:sqlite';
import { describe, expect, onTestFinished, test } from 'vitest';
import { buildDiff, buildPartialText } from '../changes/diff.ts';
import { toChange } from '../changes/review.ts';
import { DISKS, failing, NAMING_CALLS } from '../testing/disk.ts';
import { DIRECTORY, readTexts } from '../testing/tree.ts';
import { World } from '../testing/world.ts';

/** Another process, which keeps a file open until it is told to write a last line. */
async function holdOpen(path, redirection = '>>') {
  const script = `exec 3${redirection}"$0"; echo open; read line; echo "$line" >&3`;
  const child = spawn('sh', ['-c', script, path], { stdio: ['pipe', 'pipe', 'ignore'] });
  onTestFinished(() => void child.kill());
  await once(child.stdout, 'data');
  const finish = (line) => {
    child.stdin.end(`${line}\n`);
    return once(child, 'exit');
  };
  return { pid: child.pid, finish };
}

describe.runIf(process.platform === 'linux')('a file that another program has open', () => {
  test.each([
    ['an edit', { log: 'agent\n' }],
    ['a deletion', { log: null }],
    ['a move', { log: null, moved: 'first\n' }],
    ['a folder in its place', { 'log/in': 'agent\n' }],
  ])('is held from %s, with the name of the program, and its next line is kept', async (_, edit) => {
    using world = await World.plain({ log: 'first\n' });
    const program = await holdOpen(world.at('log'));
    await world.agent({ ...edit, other: 'fine' });
    const { applied, held } = await world.apply();
    expect([applied, held[0].reason]).toEqual([['other'], expect.stringContaining(`sh (process ${program.pid})`)]);
    await program.finish('second');
    expect(world.tree()).toEqual({ log: 'first\nsecond\n', other: 'fine' });
  });

  test('is held from an undo, which goes through once the file is closed', async () => {
    using world = await World.plain({ log: 'old' });
    await world.agent({ log: 'new' });
    await world.apply();
    const descriptor = openSync(world.at('log'), 'r+');
    expect((await world.undo()).held).toEqual([{ path: 'log', reason: expect.stringMatching(/open for writing/) }]);
    closeSync(descriptor);
    await world.undo();
    expect(world.tree()).toEqual({ log: 'old' });
  });

  test('only for reading is replaced', async () => {
    using world = await World.plain({ log: 'old' });
    await holdOpen(world.at('log'), '<');
    await world.agent({ log: 'new' });
    expect((await world.apply()).applied).toEqual(['log']);
  });
});

describe.runIf(process.platform === 'linux').each(DISKS)('in the instant before a rename, on %s', (_, lacks) => {
  /** Applies once for each call that gives or takes a name, with `strike` just before that call. */
  async function* applies(edit, strike) {
    for (let at = 0; ; at++) {
      using world = await World.plain({ p: 'first\n' }, undefined, { lacks });
      await world.agent(edit);
      let calls = 0;
      world.disk.fault = (call, proceed) => {
        const counts = [...NAMING_CALLS, 'unlink'].includes(call.name) && call.path.startsWith(world.root);
        if (counts && calls++ === at) strike(world);
        return proceed();
      };
      const result = await world.apply();
      world.disk.fault = null;
      expect(calls).toBeGreaterThan(0);
      if (at >= calls) return;
      yield { world, result };
    }
  }
  const EDITS = [[{ p: 'agent\n' }], [{ p: null }], [{ p: null, q: 'first\n' }]];

  test.each(EDITS)('a line that is appended outlasts %j, and so does what it was appended to', async (edit) => {
    for await (const { world, result } of applies(edit, (made) => appendFileSync(made.at('p'), 'late\n'))) {
      const texts = readTexts(world.root);
      expect(Object.keys(texts).filter((name) => name.startsWith('.'))).toEqual([]);
      expect(Object.values(texts).join('')).toContain('late');
      if (result.applied.length === 0) expect(Object.values(texts).join('')).toContain('first');
      for (const name of Object.keys(texts).filter((each) => each.includes('kept')))
        expect(result.held[0].reason).toContain(name);
    }
  });

  test.each(EDITS)('a program that opens the file still writes into the folder after %j', async (edit) => {
    let descriptor: number;
    const open = (world) => {
      descriptor = openSync(world.at('p'), 'a');
    };
    for await (const { world } of applies(edit, open)) {
      writeSync(descriptor, 'late\n');
      closeSync(descriptor);
      const visible = Object.entries(readTexts(world.root)).filter(([name]) => !name.startsWith('.'));
      expect(visible.join()).toContain('late');
    }
  });
});

test('a file that cannot be put back stops the write, and is put back when the disk works again', async () => {
  using world = await World.plain({ p: 'old' }, undefined, { lacks: ['exchange'] });
  await world.agent({ p: 'new' });
  world.disk.fault = failing('EIO', ({ name }) => name === 'renameExclusive');
  expect((await world.apply()).held).toEqual([{ path: 'p', reason: expect.stringMatching(/could not be put back/) }]);
  await expect(world.recover()).rejects.toMatchObject({ code: 'sync_failed' });
  world.disk.fault = null;
  await world.recover();
  await world.scan();
  expect([world.tree(), world.names()]).toEqual([{ p: 'old' }, ['p']]);
});

describe('files that only make sense together', () => {
  const START = { db: 'pages', 'db-wal': 'log' };

  test.runIf(process.platform === 'linux')('a database in use is held, and keeps the rows written after', async () => {
    using world = await World.plain({});
    using db = new DatabaseSync(world.at('shop.db'));
    db.exec('PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1)');
    // Closing any descriptor of a file drops this process's locks on it, which one connection does not mind.
    await world.sync();
    await world.agent({
      'shop.db': `${readFileSync(world.at('shop.db'), 'latin1')}x`,
      'shop.db-wal': null,
      'shop.db-shm': null,
    });
    const { applied, held } = await world.apply();
    expect([applied, held.map(({ reason }) => /open for writing/.test(reason))]).toEqual([[], [true, true, true]]);
    db.exec('INSERT INTO t VALUES (2); PRAGMA wal_checkpoint');
    using again = new DatabaseSync(world.at('shop.db'));
    expect(again.prepare('SELECT sum(n) AS n FROM t').get().n).toBe(3);
  });

  test.each([
    ['db', START],
    ['roads.shp', { 'roads.shp': 'shapes', 'roads.DBF': 'table' }],
    ['talk.pages/text', { 'talk.pages/text': 'text', 'talk.pages/data/picture': 'picture' }],
  ])('naming %s applies, discards and undoes all of its group', async (name, start) => {
    using world = await World.plain(start);
    const edited = Object.fromEntries(Object.keys(start).map((path) => [path, `new ${path}`]));
    await world.agent({ ...edited, other: 'other' });
    await world.apply([name]);
    expect(readTexts(world.root)).toEqual(edited);
    await world.undo();
    expect(readTexts(world.root)).toEqual(start);
    world.discard([name]);
    expect(world.names()).toEqual(['other']);
  });

  test.each([
    ['a new version', { db: 'new pages' }],
    ['a move', { db: null, elsewhere: 'pages' }],
  ])('a log that the task never saw holds %s of its database', async (_, edit) => {
    using world = await World.plain({ db: 'pages' });
    await world.agent(edit);
    world.user({ 'db-wal': 'rows' });
    expect((await world.apply()).held).toMatchObject([{ reason: expect.stringContaining('"db-wal" belongs with it') }]);
    expect(world.tree()).toEqual({ db: 'pages', 'db-wal': 'rows' });
  });

  test.each([
    ['host', { db: 'pages', 'db-wal': 'my rows' }],
    ['task', { db: 'new pages', 'db-wal': 'log' }],
  ])("changes to different files of a group conflict, and the %s's side is kept whole", async (side, tree) => {
    using world = await World.plain(START);
    await world.agent({ db: 'new pages' });
    world.clean();
    world.user({ 'db-wal': 'my rows' });
    await world.sync();
    expect(world.items().map(({ name, conflict }) => conflict && name)).toEqual(['db', 'db-wal']);
    await world.resolve('db', side);
    await world.apply();
    expect([world.tree(), world.names()]).toEqual([tree, []]);
  });

  test('undoing every apply brings back a group that they changed one file at a time', async () => {
    using world = await World.plain(START);
    for (const edit of [{ db: null }, { 'db-wal': null }]) {
      await world.agent(edit);
      await world.apply();
    }
    for (const number of [1, 2]) expect((await world.undo(number)).held).toEqual([]);
    expect(world.tree()).toEqual(START);
  });

  test('a folder is not removed for a file that a log beside it would hold', async () => {
    using world = await World.plain({ db: DIRECTORY });
    await world.agent({ db: 'pages' });
    world.user({ 'db-wal': 'rows' });
    const calls = [];
    world.disk.fault = (call, proceed) => calls.push(call.name) && proceed();
    expect([(await world.apply()).applied, calls.includes('rmdir')]).toEqual([[], false]);
  });

  test('a file of a group cannot be divided into hunks', async () => {
    using world = await World.plain({ 'map.shp': 'shapes', 'map.prj': 'old\n', alone: 'old\n' });
    await world.agent({ 'map.shp': 'new shapes', 'map.prj': 'new\n', alone: 'new\n' });
    expect((await buildDiff(world.item('alone'))).divisible).toBe(true);
    const item = world.items().find(({ name }) => name === 'map.prj');
    expect((await buildDiff(item)).divisible).toBe(false);
    await expect(buildPartialText(item, [0], true)).rejects.toThrow(/cannot be divided/);
  });

  test('a rename joins the group that it leaves to the group that it enters', async () => {
    using world = await World.plain(START);
    await world.agent({ db: null, 'db-wal': null, shop: 'pages', 'shop-wal': 'new log', other: 'other' });
    const groups = Object.fromEntries(world.items().map((item) => [item.name, toChange(item).group]));
    expect(groups).toEqual({ 'db-wal': 'db-wal', shop: 'db-wal', 'shop-wal': 'db-wal', other: 'other' });
    await world.apply(['shop-wal']);
    expect(world.tree()).toEqual({ shop: 'pages', 'shop-wal': 'new log' });
  });

  test('when one of a group cannot be written, those that were are put back', async () => {
    using world = await World.plain(START);
    await world.agent({ db: 'new pages', 'db-wal': 'new log' });
    world.disk.fault = failing(
      'EACCES',
      ({ name, path }) => NAMING_CALLS.includes(name) && path === world.at('db-wal'),
    );
    expect((await world.apply()).applied).toEqual([]);
    expect([world.tree(), world.names(), world.history()]).toEqual([START, ['db', 'db-wal'], []]);
  });

  test.each([
    ['replaces', { db: 'new pages', 'db-wal': null }, { db: 'new pages' }],
    ['moves', { db: null, 'db-wal': null, to: 'pages', 'to-wal': 'log' }, { to: 'pages', 'to-wal': 'log' }],
  ])('a crash at each step of an apply that %s a group leaves all of it old or all new', async (_, edit, after) => {
    for (let point = 0, crashed = true; crashed; point++) {
      using world = await World.plain(START);
      await world.agent(edit);
      crashed = await world.crash(point, () => world.apply());
      await world.recover();
      expect([START, after]).toContainEqual(world.tree());
    }
  });
});
