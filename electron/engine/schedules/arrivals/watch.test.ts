import {
  appendFileSync,
  chmodSync,
  closeSync,
  cpSync,
  linkSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { DIRECTORY, writeTree } from '../../folders/testing/tree.ts';
import { markScheduleRemoved } from '../../store/tables/schedules.ts';
import { MAX_BATCH_HOLD_MS, Settling } from './settling.ts';
import { SCHEDULE, Watched } from './testing/watched.ts';

const LONG = 100;
const SECRET = `token = "ghp_${'a1B2c3D4e5F6'.repeat(3)}"\n`;

describe('what fires', () => {
  test('a new file fires once it has settled, and only once', async () => {
    const watched = await Watched.with({ old: 'x' });
    expect(await watched.firesWithin(LONG)).toBe(false);
    watched.world.user({ 'deep/er/new.pdf': 'x' });
    expect(await watched.firesWithin(9)).toBe(false);
    expect(await watched.firesWithin(5)).toBe(true);
    expect(await watched.news()).toEqual(['Added: "deep/er/new.pdf".']);
    expect(await watched.firesWithin(LONG)).toBe(false);
  });

  test('a replacement of the same size and date fires, and new permissions or a removal do not', async () => {
    const watched = await Watched.with({ gone: 'x' });
    const { world } = watched;
    const put = (text) => {
      writeFileSync(join(world.home, 'next'), text);
      utimesSync(join(world.home, 'next'), 1000, 1000);
      renameSync(join(world.home, 'next'), world.at('a'));
    };
    put('one');
    await watched.run();
    chmodSync(world.at('a'), 0o600);
    world.user({ gone: null });
    expect(await watched.firesWithin(LONG)).toBe(false);
    put('two');
    expect(await watched.firesWithin(20)).toBe(true);
  });

  test('only the watched part of a folder fires', async () => {
    const watched = await Watched.with({ inbox: DIRECTORY }, 'inbox');
    watched.world.user({ 'inbox2/a': 'x', b: 'x' });
    expect(await watched.firesWithin(LONG)).toBe(false);
    watched.world.user({ 'inbox/sub/c': 'x' });
    expect(await watched.firesWithin(15)).toBe(true);
  });

  test('a change that causes no event is found by the next full scan', async () => {
    const watched = await Watched.with({ a: 'x' });
    linkSync(watched.world.at('a'), join(watched.world.home, 'elsewhere'));
    await watched.pass(5);
    appendFileSync(join(watched.world.home, 'elsewhere'), 'more');
    expect(await watched.firesWithin(30)).toBe(false);
    expect(await watched.firesWithin(45)).toBe(true);
  });

  test('withheld, ignored and temporary paths neither fire nor are named, and hidden ones are only named', async () => {
    const watched = await Watched.with({ '.guesthouseignore': 'private\n', '.gitignore': '*.log\n' });
    const names = [
      '.env',
      '.git/x',
      'node_modules/x/y',
      'private/a',
      'a.log',
      '~$a.docx',
      '.~lock.a.odt#',
      '~WRL0001.tmp',
      'a.crdownload',
      'b.pdf.download/b.pdf',
    ];
    watched.world.user({
      ...Object.fromEntries(names.map((name) => [name, 'x'])),
      'notes.txt': SECRET,
      '.app/state': 'x',
    });
    expect(await watched.firesWithin(LONG)).toBe(false);
    expect(await watched.news()).toEqual(['Added: ".app/state".']);
  });

  test('a watched folder that is withheld says so', async () => {
    const { arrivals } = await Watched.with({ node_modules: DIRECTORY }, 'node_modules');
    expect(arrivals.findProblem(SCHEDULE).message).toContain('is withheld');
  });
});

describe('settling', () => {
  test('a batch fires when its last file has settled', async () => {
    const watched = await Watched.with({});
    for (let number = 0; number < 8; number++) {
      watched.world.user({ [`scan-${number}`]: 'x' });
      expect(await watched.firesWithin(8)).toBe(false);
    }
    expect(await watched.firesWithin(15)).toBe(true);
    expect((await watched.news())[0].match(/scan/g)).toHaveLength(8);
  });

  test('a file that is open for writing waits, although it stays the same', async () => {
    const watched = await Watched.with({});
    const descriptor = openSync(watched.world.at('upload'), 'w');
    expect(await watched.firesWithin(20)).toBe(false);
    closeSync(descriptor);
    expect(await watched.firesWithin(40)).toBe(true);
  });

  test("Firefox's empty placeholder waits for its stalled download", async () => {
    const watched = await Watched.with({});
    const { world } = watched;
    world.user({ 'a.pdf': '', 'a.Xy12abCd.pdf.part': 'half' });
    expect(await watched.firesWithin(LONG)).toBe(false);
    renameSync(world.at('a.Xy12abCd.pdf.part'), world.at('a.pdf'));
    expect(await watched.firesWithin(25)).toBe(true);
    expect(await watched.news()).toEqual(['Added: "a.pdf".']);
  });

  test('a file that never settles holds up the others for two minutes, and fires when it stops', async () => {
    const watched = await Watched.with({});
    const write = async (seconds) => {
      for (let passed = 0; passed < seconds; passed += 5) {
        appendFileSync(watched.world.at('recording'), 'x');
        await watched.pass(5, 5);
      }
      return watched.isDue();
    };
    watched.world.user({ invoice: 'x' });
    expect(await write(110)).toBe(false);
    expect(await write(25)).toBe(true);
    expect(await watched.news()).toEqual(['Added: "invoice".', expect.stringMatching(/being written.*"recording"/)]);
    expect(await write(60)).toBe(false);
    expect(await watched.firesWithin(70)).toBe(true);
    expect(await watched.news()).toEqual(['Added: "recording".']);
  });

  test('an endless stream of files holds up those that have settled for a limited time', () => {
    const [settling, found] = [new Settling(10_000), []];
    let now = 0;
    for (; now < 2 * MAX_BATCH_HOLD_MS; now += 5000) {
      found.push({ path: String(now), seen: null, fullStamp: 'same' });
      if (settling.update(found, now, now).length > 0) break;
    }
    expect(now).toBe(MAX_BATCH_HOLD_MS + 10_000);
  });
});

describe('pauses, restarts and missing folders', () => {
  test('files from a pause are told but do not fire', async () => {
    const watched = await Watched.with({});
    await watched.setPaused(true);
    watched.world.user({ a: 'x' });
    await watched.arrivals.shutDown();
    watched.start();
    await watched.setPaused(false);
    expect(await watched.firesWithin(LONG)).toBe(false);
    watched.world.user({ b: 'x' });
    expect(await watched.firesWithin(15)).toBe(true);
    expect(await watched.news()).toEqual(['Added: "a", "b".']);
  });

  test('files that came while the engine was off, or had not settled when it ended, fire once', async () => {
    const watched = await Watched.with({});
    const restart = async (tree) => {
      await watched.arrivals.shutDown();
      watched.world.restart();
      watched.world.user(tree);
      watched.start();
    };
    watched.world.user({ a: 'x' });
    await watched.pass(5);
    await restart({ b: 'x' });
    expect(await watched.firesWithin(15)).toBe(true);
    await restart({});
    expect(await watched.news()).toEqual(['Added: "a", "b".']);
    await restart({});
    expect(await watched.firesWithin(LONG)).toBe(false);
  });

  test('a file is not recorded as seen unless its run is requested too', async () => {
    const watched = await Watched.with({});
    watched.db.execute(
      "CREATE TRIGGER cut BEFORE UPDATE OF due ON schedules BEGIN SELECT raise(ABORT, 'database or disk is full'); END",
    );
    watched.world.user({ a: 'x' });
    await expect(watched.arrivals.scanForRun(SCHEDULE, 'user')).rejects.toThrow();
    watched.db.execute('DROP TRIGGER cut');
    expect(await watched.firesWithin(15)).toBe(true);
  });

  test.each([
    ['nothing', null],
    ['an empty mount point', {}],
    ['a mount point with a stray file', { 'sub/stray': 'x' }],
  ])('a drive that leaves %s behind comes back with only its new files', async (_name, left) => {
    const watched = await Watched.with({ 'inbox/a': 'x', 'inbox/sub/b': 'x' }, 'inbox');
    const [inbox, away] = [watched.world.at('inbox'), join(watched.world.home, 'away')];
    await watched.run();
    renameSync(inbox, away);
    if (left) mkdirSync(inbox);
    writeTree(inbox, left ?? {});
    await watched.pass(LONG);
    const hasStray = Object.keys(left ?? {}).length > 0;
    expect([watched.isDue(), watched.arrivals.findProblem(SCHEDULE)?.code]).toEqual(
      hasStray ? [true, undefined] : [false, 'folder_missing'],
    );
    expect(await watched.run()).toContain(hasStray ? 'stray' : 'nothing is known of: "inbox"');
    rmSync(inbox, { recursive: true, force: true });
    renameSync(away, inbox);
    expect([await watched.firesWithin(LONG), watched.arrivals.findProblem(SCHEDULE)]).toEqual([false, null]);
    watched.world.user({ 'inbox/c': 'x' });
    expect(await watched.firesWithin(15)).toBe(true);
    expect(await watched.news()).toEqual(['Added: "inbox/c".']);
  });

  test('a folder that is restored from a backup has nothing new', async () => {
    const watched = await Watched.with({ 'sub/a': 'x' });
    const { root, home } = watched.world;
    utimesSync(join(root, 'sub/a'), 1000, 1000);
    await watched.run();
    renameSync(root, join(home, 'old'));
    cpSync(join(home, 'old'), root, { recursive: true, preserveTimestamps: true });
    expect([await watched.firesWithin(LONG), await watched.news()]).toEqual([false, []]);
  });

  test('a removed schedule keeps no names of files, and ends its scan', async () => {
    const { db, arrivals } = await Watched.with({ a: 'x' });
    const scan = arrivals.scanForRun(SCHEDULE, 'user');
    markScheduleRemoved(db, SCHEDULE);
    expect([await scan, db.value('SELECT count(*) FROM snapshot_files')]).toEqual([null, 0]);
  });
});

describe("a run's own writes", () => {
  async function withChanges() {
    const watched = await Watched.with({ edited: 'old', moved: 'same', removed: 'x' });
    watched.makeTaskARun();
    await watched.run();
    await watched.world.agent({ edited: 'new', 'out/made': 'x', removed: null });
    await watched.world.move({ moved: 'done/moved' });
    return watched;
  }

  test('an apply and an undo neither fire nor are news, even after later runs', async () => {
    const watched = await withChanges();
    for (const write of [() => watched.world.apply(), () => watched.world.undo()]) {
      await watched.run();
      expect((await write()).held).toEqual([]);
      expect([await watched.firesWithin(LONG), await watched.news()]).toEqual([false, []]);
    }
    expect(watched.db.value('SELECT count(*) FROM run_writes')).toBe(0);
  });

  test("the user's files fire beside an apply, and over it", async () => {
    const watched = await withChanges();
    const applying = watched.world.apply();
    watched.world.user({ 'out/mine': 'x' });
    await applying;
    watched.world.user({ edited: 'own' });
    expect(await watched.firesWithin(15)).toBe(true);
    expect(await watched.news()).toEqual(['Added: "out/mine".', 'Changed: "edited".']);
  });

  test('a file that a run once wrote fires when the user brings it back', async () => {
    const watched = await withChanges();
    await watched.world.apply();
    await watched.pass(15);
    watched.world.user({ 'out/made': null });
    await watched.pass(15);
    watched.world.user({ 'out/made': 'x' });
    expect(await watched.firesWithin(15)).toBe(true);
  });

  test.each([3, 9, 13, 17])(
    'an apply that a crash cuts off at point %i does not fire, even when its task is gone',
    async (point) => {
      const watched = await withChanges();
      const { world } = watched;
      await watched.arrivals.shutDown();
      expect(await world.crash(point, () => world.apply())).toBe(true);
      await world.recover();
      watched.db.run('DELETE FROM tasks');
      watched.start();
      expect([await watched.firesWithin(LONG), await watched.news()]).toEqual([false, []]);
    },
  );

  test("another schedule is told of a run's files, but is not started by them", async () => {
    const watched = await withChanges();
    await watched.add('other', '');
    await watched.world.apply(['out/made']);
    await watched.pass(LONG);
    expect([watched.isDue('other'), await watched.news({ id: 'other' })]).toEqual([false, ['Added: "out/made".']]);
  });

  test('an apply of an ordinary task fires', async () => {
    const watched = await Watched.with({});
    await watched.world.agent({ a: 'x' });
    await watched.world.apply();
    expect(await watched.firesWithin(15)).toBe(true);
  });
});
