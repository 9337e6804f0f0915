import { mkdtempSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { renameAddedFile } from '../changes/resolve.ts';
import { failing } from '../testing/disk.ts';
import { mountExfat, whyNoExfat } from '../testing/exfat.ts';
import { readTexts } from '../testing/tree.ts';
import { World } from '../testing/world.ts';

const why = whyNoExfat();
if (why) console.warn(`The tests on a real exFAT disk are skipped: ${why}.`);

describe.skipIf(why)('on a real exFAT disk', { timeout: 240_000 }, () => {
  let disk: ReturnType<typeof mountExfat> | undefined;
  beforeAll(() => {
    disk = mountExfat();
  }, 120_000);
  afterAll(() => disk?.[Symbol.dispose](), 120_000);
  const worldWith = (tree) => World.plain(tree, undefined, { root: mkdtempSync(join(disk.path, 'folder-')) });

  test.each([
    ['Plan.md', 'plan.md'],
    ['Docs/a', 'docs/a'],
    ['Docs/a', 'docs/b'],
    ['Docs/a', 'docs'],
    ['\u00c9t\u00e9', '\u00e9T\u00c9'],
    ['cafe\u0301.txt', 'caf\u00e9.txt'],
    ['cafe\u0301/a', 'caf\u00e9/b'],
  ])('beside %s, a new %s is held and both are kept', async (mine, twin) => {
    using world = await worldWith({ [mine]: 'mine' });
    await world.agent({ [twin]: 'twin' });
    expect((await world.apply()).held).toEqual([{ path: twin, reason: expect.stringMatching(/collides/) }]);
    await world.scan();
    world.clean();
    renameAddedFile(world.item(twin), 'other');
    await world.apply();
    expect(readTexts(world.root)).toEqual({ [mine]: 'mine', other: 'twin' });
  });

  test('of two new files that differ by case, one arrives and the other is held', async () => {
    using world = await worldWith({});
    await world.agent({ A: 'upper', a: 'lower' });
    expect((await world.apply()).held).toHaveLength(1);
    expect(readTexts(world.root)).toEqual({ A: 'upper' });
  });

  const RENAMES = [
    [{ 'Plan.md': 'plan' }, { 'Plan.md': null }, { 'PLAN.md': 'plan' }],
    [{ 'Docs/a': 'a', 'Docs/In/b': 'b' }, { Docs: null }, { 'docs/a': 'a', 'docs/In/b': 'b' }],
    [{ 'cafe\u0301': 'c' }, { 'cafe\u0301': null }, { 'caf\u00e9': 'c' }],
  ];

  test.each(RENAMES)(
    'respelling %j leaves one intact copy, and the undo restores the name',
    async (old, gone, fresh) => {
      using world = await worldWith(old);
      await world.agent({ ...gone, ...fresh });
      expect((await world.apply()).held).toEqual([]);
      expect(readTexts(world.root)).toEqual(fresh);
      await world.scan();
      expect(world.names()).toEqual([]);
      expect((await world.undo()).held).toEqual([]);
      expect(readTexts(world.root)).toEqual(old);
    },
  );

  test.for(['apply', 'undo'])('a crash at each step of a respelling %s leaves one name or the other', async (work) => {
    for (const [old, gone, fresh] of RENAMES.slice(0, 2)) {
      for (let point = 0, crashed = true; crashed; point++) {
        using world = await worldWith(old);
        await world.agent({ ...gone, ...fresh });
        if (work === 'undo') await world.apply();
        crashed = await world.crash(point, () => world[work]());
        await world.recover();
        expect([old, fresh]).toContainEqual(readTexts(world.root));
        await world.undo();
        expect(readTexts(world.root)).toEqual(old);
      }
    }
  });

  test('a respelling that cannot be finished takes no file away', async () => {
    using world = await worldWith({ 'Docs/a': 'a', 'Docs/b': 'b', Plan: 'plan' });
    await world.agent({ Docs: null, 'docs/a': 'a', 'docs/b': 'b', Plan: null, PLAN: 'plan' });
    world.user({ 'Docs/a': 'edited' });
    world.disk.fault = failing('ENOSPC', ({ name, path }) => name === 'rename' && path.endsWith('PLAN'));
    expect((await world.apply()).applied).toEqual([]);
    expect(readTexts(world.root)).toEqual({ 'Docs/a': 'edited', 'Docs/b': 'b', Plan: 'plan' });
  });

  test('what the disk itself refuses is held with a reason, and the rest arrives', async () => {
    using world = await worldWith({});
    await world.agent({ 'a:b': '1', 'what?/x': '2', link: { link: 'ok.txt' }, 'ok.txt': 'ok' });
    const rename = expect.stringMatching(/Rename it/);
    expect((await world.apply()).held).toEqual([
      { path: 'a:b', reason: rename },
      { path: 'link', reason: expect.stringMatching(/support/) },
      { path: 'what?/x', reason: rename },
    ]);
    renameAddedFile(world.item('a:b'), 'a-b');
    renameAddedFile(world.item('what?/x'), 'what/x');
    await world.apply();
    expect(readTexts(world.root)).toEqual({ 'a-b': '1', 'what/x': '2', 'ok.txt': 'ok' });
    await world.scan();
    expect(world.names()).toEqual(['link']);
  });

  test('a rewrite of the same size and time is seen', async () => {
    using world = await worldWith({ a: 'aaaa' });
    const { atime, mtime } = statSync(join(world.root, 'a'));
    await world.agent({ a: 'task' });
    world.user({ a: 'bbbb' });
    utimesSync(join(world.root, 'a'), atime, mtime);
    expect((await world.apply()).applied).toEqual([]);
    await world.scan();
    expect(world.item('a').conflict).toBe(true);
  });

  test('a disk that is really full keeps the old file', async () => {
    using world = await worldWith({ a: 'old' });
    await world.agent({ a: 'x'.repeat(33 * 1024 * 1024), b: 'fits' });
    expect((await world.apply()).held).toMatchObject([{ path: 'a' }]);
    expect(readTexts(world.root)).toEqual({ a: 'old', b: 'fits' });
  });
});
