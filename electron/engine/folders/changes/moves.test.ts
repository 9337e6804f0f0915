import { linkSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { DISKS, failing, NAMING_CALLS } from '../testing/disk.ts';
import {
  HAS_ATTRIBUTES,
  readFileMetadata,
  readTreeMetadata,
  setAttribute,
  setDate,
  stampTree,
  TAGS,
  withoutInodes,
} from '../testing/metadata.ts';
import { DIRECTORY, readTexts } from '../testing/tree.ts';
import { World } from '../testing/world.ts';
import { toChange } from './review.ts';

const labelled = (tree, options?) => World.plain(tree, (world) => stampTree(world.root), options);
const withoutInode = ({ modified, attributes }) => ({ modified, attributes });

async function expectUndone(world, before, strip = withoutInodes) {
  world.clean();
  world.restart();
  expect((await world.undo()).held).toEqual([]);
  expect(strip(readTreeMetadata(world.root))).toEqual(strip(before));
}

describe.runIf(HAS_ATTRIBUTES)('a move', () => {
  test.for(DISKS)('is a rename that keeps inodes, dates and tags, and is undone by one, on %s', async ([, lacks]) => {
    const files = { 'scan.pdf': 'scan', 'in/empty': '', 'in/shared': { text: 'ours', mode: 0o664 }, 'in/stays': 'x' };
    using world = await labelled({ ...files, link: { link: 'nowhere' } }, { lacks });
    const before = readTreeMetadata(world.root);
    const moves = { 'scan.pdf': '2019/scan.pdf', 'in/empty': '2020/empty', 'in/shared': 'Shared', link: '2019/link' };
    await world.move(moves);
    expect(world.items().map((item) => toChange(item).kind)).toEqual(Array(4).fill('renamed'));
    expect((await world.apply()).held).toEqual([]);
    // On a disk without an exclusive rename, a symbolic link is recreated.
    if (lacks.includes('renameExclusive')) before.link.inode = expect.any(BigInt);
    for (const [from, to] of Object.entries(moves)) expect(readFileMetadata(world.at(to)), to).toEqual(before[from]);
    expect(world.tree().Shared).toEqual(files['in/shared']);
    await expectUndone(world, before, (all) => all);
  });

  test.for(DISKS)('never replaces a file that appears in the last instant, on %s', async ([, lacks]) => {
    using world = await labelled({ a: 'moved' }, { lacks });
    await world.move({ a: 'b' });
    world.disk.fault = (call, proceed) => {
      if (NAMING_CALLS.includes(call.name) && !lacks.includes(call.name)) world.user({ b: 'mine' });
      return proceed();
    };
    expect([(await world.apply()).applied, world.tree()]).toEqual([[], { a: 'moved', b: 'mine' }]);
  });

  test('is not undone out of its place while its old name is taken', async () => {
    using world = await World.plain({ a: 'file', old: 'moved' });
    await world.agent({ a: DIRECTORY });
    await world.move({ old: 'a/new' });
    await world.apply();
    world.user({ old: 'mine' });
    expect([(await world.undo()).applied, readTexts(world.root)]).toEqual([[], { 'a/new': 'moved', old: 'mine' }]);
  });

  test('of files with the same contents gives each its own date and tags', async () => {
    using world = await labelled({ a: 'same', b: 'same', c: 'same', 'x/name': '', 'y/name': '' });
    const before = readTreeMetadata(world.root);
    const moves = { a: 'z', b: 'm', c: 'k', 'x/name': '2/name', 'y/name': '1/name' };
    await world.move(moves);
    await world.apply();
    for (const [from, to] of Object.entries(moves)) expect(readFileMetadata(world.at(to)), to).toEqual(before[from]);
    await expectUndone(world, before);
  });

  test('of a folder renames its files, and gives the new folders the dates, tags and permissions of the old', async () => {
    using world = await labelled({ old: { folder: 0o2770 }, 'old/a': 'a', 'old/in/b': 'b', 'old/empty': DIRECTORY });
    const before = readTreeMetadata(world.root);
    await world.move({ old: 'archive/new' });
    expect((await world.apply()).held).toEqual([]);
    const moved = (path) => readFileMetadata(world.at(path.replace('old', 'archive/new')));
    for (const path of ['old/a', 'old/in/b']) expect(moved(path)).toEqual(before[path]);
    for (const path of ['old', 'old/in', 'old/empty'])
      expect(moved(path), path).toMatchObject(withoutInode(before[path]));
    expect(world.tree()['archive/new']).toEqual({ folder: 0o2770 });
    await expectUndone(world, before);
  });

  test.each([
    ['that swaps two files', { a: 'b', b: 'a' }],
    ['along a chain', { a: 'b', b: 'c' }],
    ['onto another file', { a: 'b' }],
    ['into a folder of its own name', { a: 'a/a' }],
    ['that changes only the case', { a: 'A' }],
  ])('%s keeps dates and tags', async (_, moves) => {
    using world = await labelled({ a: 'first', b: 'second' });
    const before = readTreeMetadata(world.root);
    await world.move(moves);
    expect((await world.apply()).held).toEqual([]);
    for (const [from, to] of Object.entries(moves))
      expect(withoutInode(readFileMetadata(world.at(to))), to).toEqual(withoutInode(before[from]));
    await expectUndone(world, before);
  });

  test('with an edit keeps tags and permissions, and has the date of the edit', async () => {
    using world = await labelled({ 'notes.txt': { text: 'old', mode: 0o664 } });
    const before = readTreeMetadata(world.root);
    await world.move({ 'notes.txt': 'done/notes.txt' });
    await world.agent({ 'done/notes.txt': { text: 'new', mode: 0o664 } });
    await world.apply();
    expect(world.tree()['done/notes.txt']).toEqual({ text: 'new', mode: 0o664 });
    expect(readFileMetadata(world.at('done/notes.txt')).attributes).toEqual(before['notes.txt'].attributes);
    expect(statSync(world.at('done/notes.txt')).mtimeMs).toBe(world.timeInSandbox('done/notes.txt'));
    await expectUndone(world, before);
  });

  test.each([
    ['how their paths end', { p: 'old/p', q: 'new/q' }, {}],
    ['their neighbours', { p: 'zeta', q: 'alpha' }, { 'p/own': 'p', 'q/own': 'q' }],
  ])('of namesakes, edited or exactly alike, tells them apart by %s', async (_, moves, neighbours) => {
    const tree = { 'p/README': 'of p', 'q/README': 'of q', 'p/twin': 'same', 'q/twin': 'same', ...neighbours };
    using world = await World.plain(tree, (made) => {
      stampTree(made.root);
      for (const path of ['p/twin', 'q/twin']) setDate(made.at(path), '2020-01-01');
    });
    const before = readTreeMetadata(world.root);
    await world.move(moves);
    await world.agent({ [`${moves.p}/README`]: 'new p', [`${moves.q}/README`]: 'new q' });
    await world.apply();
    for (const [from, to] of Object.entries(moves)) {
      expect(readFileMetadata(world.at(`${to}/twin`))).toEqual(before[`${from}/twin`]);
      expect(readFileMetadata(world.at(`${to}/README`)).attributes).toEqual(before[`${from}/README`].attributes);
    }
  });

  test('to another disk keeps dates and tags, and its backup counts as undo data', async () => {
    using world = await labelled({ a: 'far' });
    const before = readTreeMetadata(world.root);
    await world.move({ a: 'b' });
    let tries = 0;
    world.disk.fault = failing('EXDEV', ({ name }) => name === 'renameExclusive' && tries++ === 0);
    await world.apply();
    expect(withoutInode(readFileMetadata(world.at('b')))).toEqual(withoutInode(before.a));
    await world.agent({ newer: 'new' });
    await world.apply();
    world.stores.db.saveSetting('quota', '3');
    world.clean();
    world.user({ b: null });
    await world.undo(1);
    expect(withoutInode(readFileMetadata(world.at('a')))).toEqual(withoutInode(before.a));
  });

  test('is held when the user has changed the contents or the permissions since', async () => {
    using world = await labelled({ a: 'a', b: 'b' });
    await world.move({ a: 'x', b: 'y' });
    world.user({ a: 'edited', b: { text: 'b', mode: 0o600 } });
    expect((await world.apply()).applied).toEqual([]);
    expect(world.tree()).toEqual({ a: 'edited', b: { text: 'b', mode: 0o600 } });
  });

  test('keeps a hard link, and asks first where it may not', async () => {
    using world = await World.plain({ plain: '1', nested: '2', seen: '3' }, (made) => {
      for (const name of ['plain', 'nested']) linkSync(made.at(name), join(made.home, name));
      linkSync(made.at('seen'), made.at('twin'));
    });
    await world.move({ plain: 'moved', nested: 'nested/in', seen: 'seen/in' });
    expect(world.cautions()).toMatchObject({ moved: null, nested: expect.stringMatching(/hard link/), seen: null });
    await world.apply(['moved', 'seen']);
    expect(statSync(world.at('moved')).ino).toBe(statSync(join(world.home, 'plain')).ino);
    expect(statSync(world.at('seen/in')).ino).toBe(statSync(world.at('twin')).ino);
  });

  test.for(['apply', 'undo'])('with new permissions is whole after a crash at each step of its %s', async (work) => {
    for (let point = 0, crashed = true; crashed; point++) {
      using world = await labelled({ 'in/a': 'a' });
      const before = readTreeMetadata(world.root);
      await world.move({ 'in/a': 'b' });
      await world.agent({ b: { text: 'a', mode: 0o755 }, in: DIRECTORY });
      if (work === 'undo') await world.apply();
      crashed = await world.crash(point, () => world[work]());
      await world.recover();
      expect(Object.values(readTexts(world.root))).toEqual(['a']);
      await world.undo();
      expect([world.tree()['in/a'], readTreeMetadata(world.root)]).toEqual(['a', before]);
    }
  });
});

describe.runIf(HAS_ATTRIBUTES)('a file that comes back has its tags', () => {
  test('after its deletion was applied and rewound', async () => {
    using world = await labelled({ a: 'mine' });
    const before = withoutInode(readFileMetadata(world.at('a')));
    await world.agent({ a: null });
    await world.apply();
    world.checkpoint();
    world.rewind(0);
    await world.apply();
    expect(withoutInode(readFileMetadata(world.at('a')))).toEqual(before);
  });

  test('after it was added, tagged and undone, unless it has other contents now', async () => {
    using world = await World.plain({});
    await world.agent({ a: 'first', b: 'second' });
    await world.apply();
    for (const name of ['a', 'b']) setAttribute(world.at(name), TAGS, 'keep');
    await world.undo();
    await world.agent({ b: 'another' });
    await world.apply();
    expect(['a', 'b'].map((name) => readFileMetadata(world.at(name)).attributes)).toEqual([{ [TAGS]: 'keep' }, {}]);
  });
});
