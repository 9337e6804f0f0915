import { chmodSync, linkSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { toChange } from '../changes/review.ts';
import { DISKS, failing } from '../testing/disk.ts';
import {
  ACL,
  aclFor,
  DEFAULT_ACL,
  HAS_ATTRIBUTES,
  readAttributes,
  readFileMetadata,
  readTreeMetadata,
  setAttribute,
  stampTree,
  TAGS,
  withoutInodes,
} from '../testing/metadata.ts';
import { DIRECTORY, readTexts } from '../testing/tree.ts';
import { World } from '../testing/world.ts';

const shared = (text) => ({ text, mode: 0o660 });
const inodeOf = (path) => statSync(path).ino;

describe.runIf(HAS_ATTRIBUTES)('attributes and ACLs', () => {
  const prepare = (world) => {
    for (const name of ['edited', 'd/deleted']) setAttribute(world.at(name), ACL, aclFor(1234));
    setAttribute(world.at('edited'), 'user.binary', '\0\xff\0');
    setAttribute(world.at('edited'), 'user.empty', '');
    setAttribute(world.at('d'), DEFAULT_ACL, aclFor(99));
    stampTree(world.root);
  };
  const START = { edited: 'old', 'd/deleted': 'goes', kind: 'a file', 'folder/in': 'in', link: { link: 'edited' } };

  test.for(DISKS)('stay through an edit, and every undo restores them with all dates, on %s', async ([, lacks]) => {
    using world = await World.plain(START, prepare, { lacks });
    const [tree, before] = [world.tree(), readTreeMetadata(world.root)];
    await world.agent({ edited: shared('new'), d: null, kind: DIRECTORY, folder: 'a file', link: { link: 'kind' } });
    expect((await world.apply()).held).toEqual([]);
    const edited = readFileMetadata(world.at('edited'));
    expect([edited.attributes, edited.modified > before.edited.modified]).toEqual([before.edited.attributes, true]);
    world.clean();
    world.restart();
    expect((await world.undo()).held).toEqual([]);
    expect([world.tree(), withoutInodes(readTreeMetadata(world.root))]).toEqual([tree, withoutInodes(before)]);
  });

  test("a folder's default ACL goes to new files, and not to an edited one that had none", async () => {
    using world = await World.plain({ 'd/old': 'old' }, (made) => setAttribute(made.at('d'), DEFAULT_ACL, aclFor(99)));
    await world.agent({ 'd/old': 'edited', 'd/new': 'new' });
    await world.apply();
    expect(['d/old', 'd/new'].map((path) => Object.keys(readAttributes(world.at(path))))).toEqual([[], [ACL]]);
  });

  test('tags that the user gave to an applied file outlast the undo', async () => {
    using world = await World.plain({ a: 'old' }, (made) => stampTree(made.root));
    await world.agent({ a: 'new' });
    await world.apply();
    setAttribute(world.at('a'), TAGS, 'paid');
    await world.undo();
    expect([world.tree(), readAttributes(world.at('a'))]).toEqual([{ a: 'old' }, { [TAGS]: 'paid' }]);
  });

  test('a tag that is set in the instant before the rename holds the file', async () => {
    using world = await World.plain({ a: 'old' });
    await world.agent({ a: 'new' });
    world.disk.fault = (call, proceed) => {
      if (call.name === 'exchange' && world.tree().a === 'old') setAttribute(world.at('a'), TAGS, 'late');
      return proceed();
    };
    expect((await world.apply()).applied).toEqual([]);
    expect([world.tree(), readAttributes(world.at('a'))]).toEqual([{ a: 'old' }, { [TAGS]: 'late' }]);
  });

  test('a file whose attributes no new file can get is rewritten in place, or held if it is not writable', async () => {
    using world = await World.plain({ a: 'old', locked: 'old' }, (made) => stampTree(made.root));
    const before = readTreeMetadata(world.root);
    await world.agent({ a: 'new', locked: 'new' });
    const isRefused = ({ name, path }) =>
      name === 'writeAttribute' || (name === 'openExclusive' && /locked$/.test(path));
    world.disk.fault = failing('EACCES', isRefused);
    expect((await world.apply()).held).toEqual([{ path: 'locked', reason: expect.stringMatching(/would lose/) }]);
    expect(world.tree()).toEqual({ a: 'new', locked: 'old' });
    expect(readFileMetadata(world.at('a'))).toMatchObject({ inode: before.a.inode, attributes: before.a.attributes });
    await world.undo();
    expect(readTreeMetadata(world.root)).toEqual(before);
  });

  test('a folder that the user has made again keeps its own tags through a crash of the undo', async () => {
    for (let point = 0, crashed = true; crashed; point++) {
      using world = await World.plain({ d: { folder: 0o700 }, z: 'z' }, (made) => stampTree(made.root));
      await world.agent({ d: null, z: null });
      await world.apply();
      world.user({ d: DIRECTORY });
      setAttribute(world.at('d'), TAGS, 'mine');
      crashed = await world.crash(point, () => world.undo());
      await world.recover();
      expect([world.tree().d, readAttributes(world.at('d'))]).toEqual([DIRECTORY, { [TAGS]: 'mine' }]);
    }
  });

  test('an apply that is wholly held leaves the date of the folder as it was', async () => {
    using world = await World.plain({ 'd/a': 'old' }, (made) => stampTree(made.root));
    const before = readTreeMetadata(world.root);
    await world.agent({ 'd/a': 'new' });
    world.disk.fault = failing('EBUSY', ({ name }) => name === 'exchange');
    expect((await world.apply()).applied).toEqual([]);
    expect(readTreeMetadata(world.root)).toEqual(before);
  });
});

describe.runIf(HAS_ATTRIBUTES)('hard links', () => {
  const linked = (text = 'old') =>
    World.plain({ a: text }, (world) => {
      linkSync(world.at('a'), world.at('b'));
      stampTree(world.root);
    });

  test('an edit reaches every name, and so does its undo', async () => {
    using world = await linked();
    const before = readTreeMetadata(world.root);
    await world.agent({ a: 'a longer text' });
    expect((await world.applyAutomatically()).applied).toEqual(['a']);
    expect(world.tree()).toEqual({ a: 'a longer text', b: 'a longer text' });
    await world.scan();
    expect(world.names()).toEqual([]);
    await world.undo();
    expect([world.tree(), readTreeMetadata(world.root)]).toEqual([{ a: 'old', b: 'old' }, before]);
  });

  test.each([[['a']], [['a', 'b']]])('the deleted names %j come back as names of one file', async (names) => {
    using world = await linked();
    await world.agent(Object.fromEntries(names.map((name) => [name, null])));
    await world.apply();
    await world.undo();
    expect([world.tree(), inodeOf(world.at('a'))]).toEqual([{ a: 'old', b: 'old' }, inodeOf(world.at('b'))]);
  });

  test('two different edits of one file are a conflict', async () => {
    using world = await linked();
    await world.agent({ a: 'one', b: 'two' });
    expect((await world.apply()).applied).toEqual(['a']);
    await world.scan();
    expect(world.item('b').conflict).toBe(true);
  });

  test('old contents that go to a new name do not change the other names unasked', async () => {
    using world = await linked();
    await world.move({ a: 'a.old' });
    await world.agent({ a: 'fresh' });
    expect(world.items().map((item) => toChange(item).caution)).toEqual([expect.stringMatching(/hard links/), null]);
  });

  test.each(['new', null])('a name that the task cannot see makes a change to %j ask', async (entry) => {
    using world = await World.plain({ a: 'old' }, (made) => linkSync(made.at('a'), join(made.home, 'outside')));
    await world.agent({ a: entry });
    expect(toChange(world.item('a')).caution).toMatch(/hard link/);
    await world.apply();
    expect(readFileSync(join(world.home, 'outside'), 'utf8')).toBe(entry ?? 'old');
  });

  test('a name that was made after the review holds the file', async () => {
    using world = await World.plain({ a: 'old' });
    await world.agent({ a: 'new' });
    linkSync(world.at('a'), world.at('b'));
    expect((await world.apply()).applied).toEqual([]);
    expect(world.tree()).toEqual({ a: 'old', b: 'old' });
  });

  test('a rewrite that runs out of room leaves the old text, date and set-id bits', async () => {
    using world = await linked();
    chmodSync(world.at('a'), 0o2644);
    const [tree, before] = [world.tree(), readTreeMetadata(world.root)];
    await world.agent({ a: 'a longer text' });
    let writes = 0;
    world.disk.fault = failing(
      'ENOSPC',
      ({ name, path }) => name === 'write' && path === world.at('a') && writes++ === 1,
    );
    expect((await world.apply()).held).toEqual([{ path: 'a', reason: 'The disk is full.' }]);
    expect([world.tree(), readTreeMetadata(world.root)]).toEqual([tree, before]);
  });

  test.for(['apply', 'undo'])('a crash at each step of the %s leaves one whole file, with its date', async (work) => {
    for (let point = 0, crashed = true; crashed; point++) {
      using world = await linked('the old text');
      const before = readTreeMetadata(world.root);
      await world.agent({ a: 'NEW' });
      if (work === 'undo') await world.apply();
      crashed = await world.crash(point, () => world[work]());
      world.clean();
      await world.recover();
      expect(['the old text', 'NEW'].map((text) => ({ a: text, b: text }))).toContainEqual(world.tree());
      await world.undo();
      expect([world.tree().a, readTreeMetadata(world.root)]).toEqual(['the old text', before]);
    }
  });

  test('a half-written file that the user edits before the next start stays, with the old version beside it', async () => {
    using world = await linked('the old text');
    await world.agent({ a: 'NEW WORDS HERE' });
    for (let point = 0; world.tree().a === 'the old text'; point++) {
      await world.recover();
      await world.crash(point, () => world.apply());
    }
    const edited = `${world.tree().a} and mine`;
    world.user({ a: edited });
    await world.recover();
    expect(Object.values(readTexts(world.root)).sort()).toEqual([edited, edited, 'the old text']);
  });
});
