import { expect, test } from 'vitest';
import { forGuest, withoutCredentials } from './sources.ts';

test.each([
  ['https://me:secret@mirror.test/npm/?token=secret', 'https://mirror.test/npm/'],
  [
    'https://mirror.test/artifactory/api/npm/npm-remote-virtual-2/',
    'https://mirror.test/artifactory/api/npm/npm-remote-virtual-2/',
  ],
  ['https://mirror.test/a1B2c3D4e5F6g7H8/org/simple/', undefined],
  ['http://localhost:4873/', undefined],
])('of the registry %s, the guest is told %s', (setting, told) => {
  expect(forGuest(withoutCredentials(setting))).toBe(told);
});
