import { lstatSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { HAS_ATTRIBUTES, readAttributes } from '../../testing/metadata.ts';
import { readTexts, temporaryDirectory, writeTree } from '../../testing/tree.ts';
import { SYSTEM_CALLS as system } from './current.ts';
import { parseLsofOutput } from './macos.ts';

function folderWith(tree) {
  const root = temporaryDirectory();
  onTestFinished(() => rmSync(root, { recursive: true }));
  writeTree(root, tree);
  return { root, at: (name) => Buffer.from(join(root, name)) };
}

describe.runIf(process.platform === 'linux')('the calls as the engine makes them, on threads', () => {
  test('calls that fail at the same time each report their own error', async () => {
    const { root, at } = folderWith({ a: 'a', b: 'b' });
    const calls = Array.from({ length: 40 }, (_, index) =>
      index % 2 ? system.renameExclusive(at('a'), at('b')) : system.exchange(at('a'), at('missing')),
    );
    const codes = await Promise.all(calls.map((call) => call.catch(({ code }) => code)));
    expect(codes).toEqual(Array(20).fill(['ENOENT', 'EEXIST']).flat());
    expect(await system.exchange(at('a'), at('b'))).toBe(true);
    expect(readTexts(root)).toEqual({ a: 'b', b: 'a' });
  });

  test('times are set to the nanosecond, also before 1970, and on a link itself', async () => {
    const { at } = folderWith({ a: 'a', link: { link: 'a' } });
    const times = { a: -1_000_000_001n, link: 1_556_712_000_123_456_789n };
    for (const [name, modified] of Object.entries(times)) await system.setTimes(at(name), { accessed: 0n, modified });
    expect(Object.keys(times).map((name) => lstatSync(at(name), { bigint: true }).mtimeNs)).toEqual(
      Object.values(times),
    );
  });

  test.runIf(HAS_ATTRIBUTES)('attributes are written, read and removed', async () => {
    const { at } = folderWith({ a: 'a' });
    for (const name of ['user.kept', 'user.gone']) await system.writeAttribute(at('a'), name, Buffer.from('value'));
    await system.writeAttribute(at('a'), 'user.gone', null);
    expect(readAttributes(String(at('a')))).toEqual({ 'user.kept': 'value' });
    expect(await system.readAttributes(at('a'))).toMatchObject({ 'user.kept': btoa('value') });
  });
});

test("the writers in a listing of macOS's lsof are told from the readers", () => {
  const listing =
    'p41\ncNumbers\nfcwd\na \nD0x1000010\ni2\nf3\nar\nD0x1000010\ni7\nf4\nau\nD0x1000010\ni8\nf5\naw\ni9\n';
  expect([...parseLsofOutput(listing)]).toEqual([['16777232:8', 'Numbers (process 41)']]);
});
