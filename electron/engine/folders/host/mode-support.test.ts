import { expect, test } from 'vitest';
import { findModeSupport } from './mode-support.ts';

const TABLES = {
  linux: String.raw`/dev/sda1 / ext4 rw 0 0
/dev/sdb1 /media/My\040Stick exfat rw,fmask=0022 0 0
/dev/sdc1 /media/My\040Stick/inner ext4 rw 0 0
//nas/a /mnt/share cifs rw,file_mode=0755,nounix 0 0
//nas/b /mnt/acl cifs rw,nounix,modefromsid 0 0
`,
  darwin: `/dev/disk3s1s1 on / (apfs, sealed, local, read-only, journaled)
/dev/disk4s1 on /Volumes/Photos (old) (exfat, local, nodev, nosuid, noowners)
`,
};

test.each([
  ['linux', '/home/ada', 'all'],
  ['linux', '/media/My Stick/work', 'none'],
  ['linux', '/media/My Sticker', 'all'],
  ['linux', '/media/My Stick/inner', 'all'],
  ['linux', '/mnt/share', 'none'],
  ['linux', '/mnt/acl', 'all'],
  ['darwin', '/Users/ada', 'all'],
  ['darwin', '/Volumes/Photos (old)/2020', 'none'],
])('on %s, the disk of %s stores %s of the permissions', (platform, root, expected) => {
  expect(findModeSupport(root, TABLES[platform], platform)).toBe(expected);
});
