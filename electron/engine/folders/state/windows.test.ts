import { win32 } from 'node:path';
import { expect, test } from 'vitest';
import { HostFolder, REAL_FILE_SYSTEM } from '../host/folder.ts';
import { World } from '../testing/world.ts';

test.each([String.raw`..\..\secret`, String.raw`a/..\..\..\.gitignore`, 'notes.txt:stream', '.env::$DATA'])(
  'on Windows, the name %s from a guest means no other file',
  (name) => {
    const folder = new HostFolder(String.raw`C:\Users\me\shop`, { ...REAL_FILE_SYSTEM, platform: 'win32' });
    expect(win32.resolve(String(folder.toAbsolute(name)))).toMatch(/^C:\\Users\\me\\shop\\[^:]*\|[^:]*$/);
  },
);

test('what lies below such a name is held, and the rest is applied', async () => {
  using world = await World.with({}, { platform: 'win32' });
  await world.agent({ '..\\up/x': 'x', 'ok.txt': 'ok' });
  const { held } = await world.apply();
  expect(held.map(({ reason }) => reason)).toEqual([expect.stringContaining('Rename it')]);
  expect(world.tree()).toEqual({ 'ok.txt': 'ok' });
});
