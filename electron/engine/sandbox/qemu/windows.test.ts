import { existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, win32 } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { QemuBackend } from './backend.ts';
import { QCOW2_DISK } from './disk.ts';
import { createMarkedDisk, toQemuImagePaths, toQemuPath, unmarkDisk } from './windows.ts';

const imageIn = (folder) => ({ kernel: `${folder}\\kernel`, initrd: `${folder}\\initrd`, root: `${folder}\\root` });

test('a fork does not inherit a disk whose first boot was cut off', async () => {
  const from = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  onTestFinished(() => rmSync(from, { recursive: true }));
  const to = join(from, 'fork');
  const backend = new QemuBackend({ sources: from, cache: from, bootSeconds: 0 });
  await createMarkedDisk(join(from, QCOW2_DISK));
  await backend.clone(from, to);
  expect(existsSync(to)).toBe(false);

  await unmarkDisk(join(from, QCOW2_DISK));
  await backend.clone(from, to);
  expect(readdirSync(to)).toEqual([QCOW2_DISK]);
});

test.each(['José', '太郎'])('QEMU on Windows is given no path with the account name %s in it', (name) => {
  const local = `C:\\Users\\${name}\\AppData\\Local`;
  const task = `${local}\\Guesthouse\\Data\\tasks\\t_1`;
  const image = imageIn(`${local}\\Programs\\guesthouse\\images`);
  const given = Object.values(toQemuImagePaths(task, image, 'win32'));
  expect(given.join()).not.toContain(name);
  expect(given.map((path) => win32.resolve(task, path))).toEqual(Object.values(image));
  expect(toQemuPath(task, `${task}\\${QCOW2_DISK}`, 'win32')).toBe(QCOW2_DISK);
});

test('other paths reach QEMU as they are', () => {
  expect(toQemuPath('C:\\a', 'C:\\a\\b', 'win32')).toBe('C:\\a\\b');
  expect(toQemuPath('/é', '/é/b', 'linux')).toBe('/é/b');
});
