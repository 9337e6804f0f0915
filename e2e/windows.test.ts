// The ways that the engine takes on Windows, taken here: proofs on its socket, a QEMU that dials the link, and no rsync.
import { once } from 'node:events';
import { chmodSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createConnection, createServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { createRepository, FIXED, REQUEST, scriptFix } from './support/job.ts';
import { MODEL, openSuite } from './support/suite.ts';
import { createWorld, filesIn, REBOOTS } from './support/world.ts';

const WAYS = { GUESTHOUSE_WINDOWS_WAYS: '1' };
const suite = openSuite(WAYS);
const addressOf = (world) => JSON.parse(readFileSync(join(world.home, 'engine.json'), 'utf8')).socket;

test('the engine answers a client that has the key, and no other', async () => {
  expect(await suite.world.cli('tasks')).toEqual([]);
  const socket = createConnection(addressOf(suite.world));
  const heard = [];
  socket.on('data', (data) => heard.push(data));
  socket.write('{"jsonrpc":"2.0","id":1,"method":"engine/status","params":{}}\n'.repeat(3));
  await once(socket, 'close');
  expect(String(Buffer.concat(heard))).not.toContain('jsonrpc');
});

test("a client tells nothing to what has taken a dead engine's address, and starts a new engine", async () => {
  const world = createWorld({ ...WAYS, ANTHROPIC_API_KEY: 'planted-key' });
  const heard = [];
  const standIn = createServer((socket) => {
    socket.on('error', () => {}).on('data', (data) => heard.push(data));
    socket.write(Buffer.alloc(64));
  });
  try {
    await world.cli('tasks');
    await world.crash();
    rmSync(addressOf(world));
    await once(standIn.listen(addressOf(world)), 'listening');
    expect(await world.cli('tasks')).toEqual([]);
    // Its challenge, and nothing more.
    expect(Buffer.concat(heard)).toHaveLength(32);
  } finally {
    await world.dispose();
    standIn.close();
  }
});

test('the main job runs over a dialled link, and the disk is kept across a crash', REBOOTS, async () => {
  const { world, model } = suite;
  const bin = world.folder('bin', { rsync: `#!/bin/sh\n: >'${world.base}/rsync-ran'\n` });
  chmodSync(join(bin, 'rsync'), 0o755);
  world.env.PATH = bin + delimiter + world.env.PATH;
  await world.cli('engine', 'stop');
  scriptFix(model);
  const folder = createRepository(world);
  const before = filesIn(folder);

  const { task, reply } = await world.cli('run', '--folder', folder, ...MODEL, REQUEST);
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

  // What a first boot leaves when it is cut off.
  await world.crash();
  writeFileSync(join(world.home, 'tasks', task, 'disk.qcow2'), 'half a disk');
  writeFileSync(join(world.home, 'tasks', task, 'disk.qcow2.unformatted'), '');
  expect(await world.sh(task, 'cat src/total.js')).toBe(FIXED);
});
