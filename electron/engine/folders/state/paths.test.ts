import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { World } from '../testing/world.ts';
import { decodePath, encodePath, isValidPath } from './paths.ts';

const piece = fc.oneof(
  fc.integer({ min: 1, max: 255 }).map((byte) => Buffer.of(byte)),
  fc
    .constantFrom('\n', '-', ' ', 'é', '\ufeff', '\ufffd', '\uf780', '\uf7ff', '😀', '%', "'")
    .map((s) => Buffer.from(s)),
);
const name = fc
  .array(piece, { minLength: 1, maxLength: 10 })
  .map((pieces) => Buffer.concat(pieces))
  .filter((bytes) => !bytes.includes('/') && !/^\.\.?$/.test(bytes.toString()));

test('any name maps back to its bytes, through JSON too', async () => {
  await fc.assert(
    fc.property(name, (bytes) => {
      const text = JSON.parse(JSON.stringify(decodePath(bytes)));
      expect(encodePath(text)).toEqual(bytes);
      expect(isValidPath(text)).toBe(true);
    }),
    { numRuns: 2000, seed: 1 },
  );
});

test.runIf(process.platform === 'linux')('any name survives a scan, an apply and an undo', async () => {
  await fc.assert(
    fc.asyncProperty(name.map(decodePath), async (odd) => {
      using world = await World.with({ [`-${odd}/${odd}`]: 'old' });
      const before = world.tree();
      await world.agent({ [`-${odd}/${odd}`]: 'new', [`\n${odd}`]: 'added' });
      expect((await world.apply()).held).toEqual([]);
      expect(world.tree()).toMatchObject({ [`-${odd}/${odd}`]: 'new', [`\n${odd}`]: 'added' });
      await world.undo();
      expect(world.tree()).toEqual(before);
    }),
    { numRuns: 25, seed: 1 },
  );
});

test.each(['', '/a', 'a/', 'a//b', '..', 'a/../b', './a', 'a\0', '\ud800', '\uf7c3\uf7a9'])('%j is no path', (path) => {
  expect(isValidPath(path)).toBe(false);
});
