// On Windows, the engine and its clients prove to each other that they have a key. These tests turn that on under Linux.
import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import { createConnection, createServer } from 'node:net';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openSuite } from './support/suite.ts';
import { createWorld } from './support/world.ts';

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
    // The engine has sent its challenge and nothing more.
    expect(Buffer.concat(heard)).toHaveLength(32);
  } finally {
    await world.dispose();
    standIn.close();
  }
});
