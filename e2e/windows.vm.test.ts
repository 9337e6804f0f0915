import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { createRepository, FIXED, REQUEST, scriptFix } from './support/failing-test.ts';
import { openSuite } from './support/suite.ts';
import { filesIn, writeFiles } from './support/world.ts';

const WAYS = { GUESTHOUSE_WINDOWS_WAYS: '1' };
const suite = openSuite(WAYS);

test('the main job runs over a dialled link, and the disk is kept across a crash', async () => {
  const { world, model } = suite;
  const bin = world.folder('bin', { rsync: `#!/bin/sh\n: >'${world.base}/rsync-ran'\n` });
  chmodSync(join(bin, 'rsync'), 0o755);
  world.env.PATH = bin + delimiter + world.env.PATH;
  scriptFix(model);
  const folder = createRepository(world);
  const before = filesIn(folder);

  const task = await suite.newTask('--folder', folder);
  // A first boot that was cut off leaves these files.
  writeFiles(join(world.home, 'tasks', task), { 'disk.qcow2': 'half a disk', 'disk.qcow2.unformatted': '' });
  const { reply } = await world.cli('send', task, REQUEST);
  expect(reply).toContain('the test passes');
  await world.cli('apply', task);
  expect(filesIn(folder)).toEqual({ ...before, 'src/total.js': FIXED });
  expect(existsSync(join(world.base, 'rsync-ran'))).toBe(false);

  const { vms } = await world.cli('engine', 'status');
  const [, port] = /id=link,host=127\.0\.0\.1,port=(\d+)/.exec(readFileSync(`/proc/${vms[0].pid}/cmdline`, 'utf8'));
  const listening = new RegExp(`0100007F:${Number(port).toString(16).padStart(4, '0')} 0+:0+ 0A`, 'i');
  expect(readFileSync('/proc/net/tcp', 'utf8')).not.toMatch(listening);

  await world.sh(task, 'echo kept >~/note; sync');
  await world.crash();
  expect(await world.sh(task, 'cat ~/note')).toBe('kept\n');
});
