import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createConnection, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { authenticateSocket } from './handshake.ts';

const KEY = randomBytes(32);

async function pair() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const client = createConnection(server.address().port, '127.0.0.1');
  const [engine] = await once(server, 'connection');
  server.close();
  for (const socket of [client, engine]) {
    socket.on('error', () => {});
    onTestFinished(() => void socket.destroy());
  }
  return { client, engine };
}

test('with one key both are satisfied, and the first message is not lost', async () => {
  const { client, engine } = await pair();
  const asking = authenticateSocket(client, KEY, 'client').then((proved) => proved && client.write('hello'));
  expect(await Promise.all([asking, authenticateSocket(engine, KEY, 'engine')])).toEqual([true, true]);
  expect(String(await once(engine, 'data'))).toBe('hello');
});

test('with two keys neither is', async () => {
  const { client, engine } = await pair();
  const results = [authenticateSocket(client, KEY, 'client'), authenticateSocket(engine, randomBytes(32), 'engine')];
  expect(await Promise.all(results)).toEqual([false, false]);
});

test("the engine's own proof, sent back, is not a client's", async () => {
  const { client, engine } = await pair();
  client.once('data', (answer) => client.write(answer.subarray(32))).write(randomBytes(32));
  expect(await authenticateSocket(engine, KEY, 'engine')).toBe(false);
});

test('half a challenge ends the exchange', async () => {
  const { client, engine } = await pair();
  client.end('half');
  expect(await authenticateSocket(engine, KEY, 'engine')).toBe(false);
});
