import { expect, test } from 'vitest';
import { isOnLocalDisk } from './fast-walk.ts';

const MOUNTS = [
  '/dev/a / ext4 rw',
  'server:/ /home/me/far nfs4 rw',
  '/dev/b /home/me/far/near xfs rw',
  'drive /home/me/my\\040work/cloud fuse.rclone rw',
  '/dev/c /mnt/old/disk ext4 rw',
  '//server /mnt/old cifs rw',
].join('\n');

test.each([
  ['/home/me/code', true],
  ['/home/me/farther', true],
  ['/home/me/far/near/code', true],
  ['/home/me/far', false],
  ['/home/me/far/code', false],
  ['/home/me/my work', false],
  ['/mnt/old/disk/code', false],
])('calls in %s are sure to return: %s', (root, expected) => {
  expect(isOnLocalDisk(root, MOUNTS)).toBe(expected);
});

test('nothing is local when the mounts are unknown', () => {
  expect(isOnLocalDisk('/home/me/code', '')).toBe(false);
});
