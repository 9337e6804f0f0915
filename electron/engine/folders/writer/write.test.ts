import { chownSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { applyItems } from '../changes/apply.ts';
import { renameAddedFile, resolveConflict } from '../changes/resolve.ts';
import { toChange } from '../changes/review.ts';
import { failing, NAMING_CALLS } from '../testing/disk.ts';
import { DIRECTORY, readTexts, readTree, writeTree } from '../testing/tree.ts';
import { TASK, World } from '../testing/world.ts';

const heldOf = ({ held }) => Object.fromEntries(held.map(({ path, reason }) => [path, reason]));

describe("the user's own work", () => {
  test.each([
    ['edit against edit', { p: 'base' }, { p: 'agent' }, { p: 'user' }],
    ['creation against creation', {}, { p: 'agent' }, { p: 'user' }],
    ['edit against deletion', { p: 'base' }, { p: 'agent' }, { p: null }],
    ['deletion against edit', { p: 'base' }, { p: null }, { p: 'user' }],
    ['file against directory', {}, { p: 'agent' }, { 'p/x': 'user' }],
    ['directory against file', {}, { 'p/x': 'agent' }, { p: 'user' }],
  ])('%s, not yet scanned, is a conflict that keeps both', async (_, start, agent, user) => {
    using world = await World.with(start);
    await world.agent({ ...agent, other: 'fine' });
    world.user(user);
    const mine = { ...world.tree(), other: 'fine' };
    expect(await world.apply()).toMatchObject({ applied: ['other'], held: [{ path: Object.keys(agent)[0] }] });
    expect(world.tree()).toEqual(mine);
    await world.scan();
    world.clean();
    expect(world.item('p').conflict).toBe(true);
    await resolveConflict(world.item('p'), 'task');
    expect((await world.apply()).held).toEqual([]);
    expect(readTexts(world.root)).toEqual(agent.p === null ? { other: 'fine' } : { ...agent, other: 'fine' });
    await world.undo();
    expect(world.tree()).toEqual(mine);
  });

  test.each([
    ['replacing', { p: 'base' }, 'agent'],
    ['deleting', { p: 'base' }, null],
    ['creating', {}, 'agent'],
  ])('an edit that lands at any instant of %s is kept', async (_, start, entry) => {
    for (let at = 0, landed = true; landed; at++) {
      using world = await World.plain(start);
      await world.agent({ p: entry });
      let calls = 0;
      landed = false;
      world.disk.fault = (_call, proceed) => {
        if (calls++ === at) {
          world.user({ p: 'the user' });
          landed = true;
        }
        return proceed();
      };
      await world.apply();
      if (landed) expect(world.tree()).toEqual({ p: 'the user' });
    }
  });

  test('a rewrite that leaves the times alone is seen, however long the staging takes', async () => {
    using world = await World.with({ p: 'base' });
    await world.agent({ p: 'agent' });
    const times = { mtimeMs: Date.now(), ctimeMs: Date.now() + 60_000 };
    world.disk.fault = (call, proceed) => {
      if (call.name === 'chmod') world.user({ p: 'user' });
      return call.name === 'lstat' && call.path.endsWith('/p') ? Object.assign(proceed(), times) : proceed();
    };
    expect((await world.apply()).applied).toEqual([]);
    expect(world.tree()).toEqual({ p: 'user' });
  });

  test('a withheld file is neither replaced nor deleted with its folder', async () => {
    using world = await World.with({ 'a/.env': 'secret', 'a/x': '1', 'b/.env': 'secret', 'b/x': '2', '.env': 'top' });
    await world.agent({ a: null, b: 'a file now', '.env': 'agent' });
    expect((await world.apply()).applied).toEqual(['a/x']);
    expect(readTexts(world.root)).toEqual({ 'a/.env': 'secret', 'b/.env': 'secret', 'b/x': '2', '.env': 'top' });
  });

  test('a replaced file keeps its permissions and owner, and none becomes writable by others', async () => {
    using world = await World.with({ a: { text: '1', mode: 0o600 }, b: { text: '1', mode: 0o664 }, c: '1' });
    if (process.getuid() === 0) chownSync(join(world.root, 'a'), 1234, 5678);
    const { uid, gid } = statSync(join(world.root, 'a'));
    await world.agent({ a: { text: '2', mode: 0o600 }, b: { text: '2', mode: 0o664 }, c: { text: '2', mode: 0o777 } });
    await world.apply();
    expect(
      Object.values(world.tree())
        .map(({ mode }) => mode)
        .sort(),
    ).toEqual([0o600, 0o664, 0o755]);
    expect(statSync(join(world.root, 'a'))).toMatchObject({ uid, gid });
  });

  test('an open or locked workbook is held until it is closed', async () => {
    using world = await World.with({
      'a.xlsx': '1',
      '~$a.xlsx': '',
      'b.ods': '2',
      '.~lock.b.ods#': '',
      c: '3',
      d: '4',
    });
    await world.agent({ 'a.xlsx': 'A', 'b.ods': null, c: 'C', d: 'D' });
    world.disk.fault = failing('EBUSY', ({ name, path }) => NAMING_CALLS.includes(name) && path.endsWith('/folder/c'));
    const open = expect.stringMatching(/open/);
    expect(heldOf(await world.apply())).toEqual({ 'a.xlsx': open, 'b.ods': open, c: open });
    world.disk.fault = null;
    world.user({ '~$a.xlsx': null, '.~lock.b.ods#': null });
    await world.apply();
    expect(world.tree()).toEqual({ 'a.xlsx': 'A', c: 'C', d: 'D' });
  });
});

describe('where the writer may write', () => {
  test('it follows no link, and the undo brings back a folder that became one', async () => {
    using world = await World.with({ 'A/x': 'a', 'B/x': 'b', out: { link: '../outside' }, loop: { link: 'loop' } });
    writeTree(world.home, { 'outside/marker': 'm' });
    await world.scan();
    const before = world.tree();
    expect(world.states().map(({ path }) => path)).not.toContain('out/marker');
    await world.agent({ A: { link: 'B' }, 'out/marker': 'agent' });
    expect((await world.apply(['out/marker'])).applied).toEqual([]);
    expect((await world.apply()).held).toEqual([]);
    expect(world.tree()).toMatchObject({ A: { link: 'B' }, 'B/x': 'b', 'out/marker': 'agent' });
    await world.undo();
    expect(world.tree()).toEqual(before);
    expect(readTexts(join(world.home, 'outside'))).toEqual({ marker: 'm' });
  });

  test('a folder that the user has just swapped for a link is not written through', async () => {
    using world = await World.with({ 'd/x': 'same', 'd/y': 'same too' });
    await world.agent({ 'd/x': null, 'd/y': 'new', 'd/z': 'new', 'd/e': DIRECTORY });
    renameSync(join(world.root, 'd'), join(world.home, 'outside'));
    world.user({ d: { link: '../outside' } });
    await world.apply();
    expect({ ...readTree(join(world.home, 'outside')) }).toEqual({ x: 'same', y: 'same too' });
  });

  test("git's own data is refused in any spelling, even if the gate let it through", async () => {
    using world = await World.with({ '.git/config': 'mine' });
    const before = world.tree();
    const paths = ['.git/config', '.git/hooks/x', '.GIT/config', 'sub/.git', 'git~1/x', '.git./x', '.g\u200cit/x'];
    await world.agent(Object.fromEntries([...paths, '.vscode/tasks.json'].map((path) => [path, 'agent'])));
    expect(toChange(world.item('.vscode/tasks.json')).caution).not.toBeNull();
    expect(world.items(paths).every((item) => toChange(item).blocked)).toBe(true);
    expect((await world.apply(paths)).applied).toEqual([]);
    expect(readTexts(world.root)).toEqual({ '.git/config': before['.git/config'] });
  });

  test('a read-only folder is refused, even if the gate let it through', async () => {
    using world = await World.with({ a: 'mine' });
    await world.agent({ a: null, b: 'new' });
    world.stores.db.run('UPDATE copies SET read_only = 1');
    world.restart();
    expect((await applyItems(TASK, world.items())).applied).toEqual([]);
    expect(world.tree()).toEqual({ a: 'mine' });
  });

  test('names that Windows refuses are held with a reason, and arrive once renamed', async () => {
    using world = await World.with({}, { platform: 'win32' });
    const refused = ['nul', 'COM1.txt', 'a:b', 'dot.', 'back\\slash', 'what?/x'];
    await world.agent(Object.fromEntries([...refused, 'ok.txt'].map((name) => [name, name])));
    const result = await world.apply();
    expect(world.tree()).toEqual({ 'ok.txt': 'ok.txt' });
    expect(heldOf(result)).toEqual(Object.fromEntries(refused.map((name) => [name, expect.stringMatching(/Rename/)])));
    for (const [index, name] of refused.entries()) renameAddedFile(world.item(name), `renamed${index}`);
    expect((await world.apply()).held).toEqual([]);
    expect(Object.values(world.tree()).sort()).toEqual([...refused, 'ok.txt'].sort());
  });
});

describe.runIf(process.platform === 'linux')('lookalike names on a disk that tells them apart', () => {
  const [composed, decomposed] = ['caf\u00e9.txt', 'cafe\u0301.txt'];

  test('an edit keeps the bytes of the name, and a new twin is held', async () => {
    using world = await World.with({ [decomposed]: 'old' });
    await world.agent({ [decomposed]: 'new' });
    await world.apply([composed]);
    await world.agent({ [composed]: 'twin' });
    expect(heldOf(await world.apply())[composed]).toMatch(/collides/);
    expect(world.tree()).toEqual({ [decomposed]: 'new' });
  });

  test.each([null, DIRECTORY])('one of two twins that the user had comes back from %j', async (entry) => {
    using world = await World.with({ [composed]: 'one', [decomposed]: 'two' });
    await world.agent({ [composed]: entry });
    expect((await world.apply()).held).toEqual([]);
    await world.undo();
    expect(world.tree()).toEqual({ [composed]: 'one', [decomposed]: 'two' });
  });

  test('trouble with one replacement does not hold up that of its lookalike', async () => {
    using world = await World.with({ 'd/x': 'lower', 'D/x': 'upper' });
    await world.agent({ d: 'one', D: 'two' });
    await world.apply();
    world.user({ d: 'mine' });
    await world.undo();
    expect(readTexts(world.root)).toEqual({ d: 'mine', 'D/x': 'upper' });
  });

  test('a folder is renamed by case even though withheld files stay behind', async () => {
    using world = await World.with({ 'Docs/a': 'a', 'Docs/.env': 'secret' });
    await world.agent({ Docs: null, 'docs/a': 'a' });
    expect((await world.apply()).held).toEqual([]);
    expect(readTexts(world.root)).toEqual({ 'docs/a': 'a', 'Docs/.env': 'secret' });
  });
});
