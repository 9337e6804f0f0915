import { expect, test } from 'vitest';
import { png } from '../../../../e2e/support/pictures.ts';
import { parsePicture } from '../llm/picture-header.ts';
import { sanitizeFileName } from './task-files.ts';

test.each([
  ['Q3 report (final).xlsx', 'Q3 report (final).xlsx'],
  ['../../.bashrc', '.bashrc'],
  ['C:\\Users\\a\\b.txt', 'b.txt'],
  ['..', 'file'],
  ['a\nb:\u202etxt.exe ', 'a_b__txt.exe'],
  [`${'é'.repeat(300)}.pdf`, `${'é'.repeat(98)}.pdf`],
])('the name %j becomes one plain name', (name, plain) => {
  expect(sanitizeFileName(name)).toBe(plain);
});

test('only a PNG or JPEG of a size that providers take goes to a model as it is', () => {
  const jpeg = (width) => Buffer.from(`ffd8ffe00004aaaaffc2001108000a${width}03`, 'hex');
  const types = [png(8, 8), png(2001, 1), png(8, 8).subarray(0, 20), jpeg('07d0'), jpeg('07d1'), Buffer.from('<svg/>')];
  expect(types.map((bytes) => parsePicture(bytes)?.mediaType)).toEqual([
    ...['image/png', undefined, undefined],
    ...['image/jpeg', undefined, undefined],
  ]);
});
