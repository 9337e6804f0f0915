import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { insertCopy } from '../../store/tables/copies.ts';
import { loadCopies } from '../copy.ts';
import { recordCollected } from '../history/history.ts';
import { recordStayingFolders } from '../host/staying-folders.ts';
import { HAS_ATTRIBUTES, readFileMetadata, stampTree } from '../testing/metadata.ts';
import { readTexts } from '../testing/tree.ts';
import { TASK, World, withoutIgnoreFiles } from '../testing/world.ts';
import { applyItems } from './apply.ts';
import { buildDiff } from './diff.ts';
import { judgeItems, listItems, toChange } from './review.ts';
import { undoApply } from './undo.ts';

describe('the deleting half of a move', () => {
  test.each([
    ['host', { a: 'moved', b: 'mine' }],
    ['task', { b: 'moved' }],
  ])("waits for a conflict at the other end, and follows the %s's side", async (side, tree) => {
    using world = await World.plain({ a: 'moved' });
    await world.move({ a: 'b' });
    world.user({ b: 'mine' });
    await world.scan();
    expect(world.automatic()).toEqual([]);
    await world.resolve('b', side);
    await world.applyAutomatically();
    expect([world.tree(), world.names()]).toEqual([tree, []]);
  });

  test('names the other end when it conflicts, and its diff says whose lines are whose', async () => {
    using world = await World.plain({ a: 'moved\n' });
    await world.move({ a: 'b' });
    world.user({ a: 'mine\n' });
    await world.scan();
    expect(world.items().map(toChange)).toMatchObject([
      { name: 'a', conflict: true, movedTo: 'b' },
      { name: 'b', conflict: true, movedFrom: 'a' },
    ]);
    const { notes, hunks } = await buildDiff(world.item('a'));
    expect(notes[0]).toMatch(/this was changed, and the task moved it to b\. .*removed \(-\) is your version/);
    expect(hunks).toContain('-mine');
  });

  test('waits for a yes that the other end needs, along a whole chain', async () => {
    using world = await World.plain({ a: 'first', b: 'second' });
    await world.move({ a: 'b', b: '.gitignore' });
    await world.agent({ other: 'other' });
    expect((await world.applyAutomatically()).applied).toEqual(['other']);
    world.discard(['.gitignore']);
    expect(world.names()).toEqual([]);
  });

  test('is not what an edit becomes by a backup beside it', async () => {
    using world = await World.plain({ a: 'old' });
    await world.agent({ a: 'new', 'a.bak': 'old' });
    expect(world.items(['a.bak']).map(({ name }) => name)).toEqual(['a.bak']);
  });
});

describe('a move to another connected folder', () => {
  async function moved(world, readOnly) {
    const path = join(world.home, 'second');
    mkdirSync(path);
    insertCopy(world.stores.db, TASK, { name: 'second', path, readOnly });
    const copies = [world.copy, loadCopies(world.stores, TASK)[1]];
    const { guest } = world.copy.ledger.get('a');
    await world.agent({ a: null });
    await recordCollected(copies[1], new Map([['a', guest]]));
    const roots = [...world.policy.roots, { name: 'second', path, guestPath: '/work/second', readOnly }];
    return { path, copies, items: judgeItems(listItems(copies), { ...world.policy, roots }) };
  }

  test.runIf(HAS_ATTRIBUTES)('keeps the date and the tags, also through an undo', async () => {
    using world = await World.plain({ a: 'scan' }, ({ root }) => stampTree(root));
    const { inode: _, ...carried } = readFileMetadata(world.at('a'));
    const { path, copies, items } = await moved(world, false);
    expect((await applyItems(TASK, items)).applied).toEqual(['folder/a', 'second/a']);
    expect(readFileMetadata(join(path, 'a'))).toMatchObject(carried);
    await undoApply(TASK, copies, world.latest());
    expect([readFileMetadata(world.at('a')), readTexts(path)]).toEqual([expect.objectContaining(carried), {}]);
  });

  test('deletes nothing when that folder is read-only', async () => {
    using world = await World.plain({ a: 'scan' });
    const [deletion] = (await moved(world, true)).items;
    expect(toChange(deletion)).toMatchObject({ kind: 'deleted', blocked: expect.stringContaining('"second/a"') });
  });
});

describe('what a move or a deletion leaves behind', () => {
  const PARTS = expect.stringMatching(/parts the file from/);

  test.each([
    ['a database without its log asks', { db: 'pages', 'db-wal': 'rows' }, { db: 'in/db' }, { 'in/db': PARTS }],
    ['a log without its database asks', { db: 'pages', 'db-wal': 'rows' }, { 'db-wal': 'log' }, { log: PARTS }],
    [
      'a shape without its table asks',
      { 'a.shp': 'shape', 'a.dbf': 'table' },
      { 'a.shp': 'b.shp' },
      { 'b.shp': PARTS },
    ],
    ['a database beside an empty log does not', { db: 'pages', 'db-wal': '' }, { db: 'x' }, { x: null }],
    ['both do not', { db: 'pages', 'db-wal': 'rows' }, { db: 'x', 'db-wal': 'x-wal' }, { x: null, 'x-wal': null }],
  ])('%s', async (_, tree, moves, cautions) => {
    using world = await World.plain(tree);
    await world.move(moves);
    expect(world.cautions()).toEqual(cautions);
  });

  test.each([
    ['site/.git/HEAD', expect.stringMatching(/"site" also holds withheld files, such as ".git"/)],
    ['site/.env', expect.stringMatching(/such as ".env"/)],
    ['site/node_modules/x', null],
    ['site/.DS_Store', null],
    ['other/.env', null],
  ])('a folder that moves away from %s', async (withheld, caution) => {
    using world = await World.plain({ 'site/pages/index': 'page', [withheld]: 'x' });
    await world.move({ site: 'archive/site' });
    await recordStayingFolders(world.copy, await withoutIgnoreFiles());
    expect(world.cautions()).toEqual({ 'archive/site/pages/index': caution });
  });
});
