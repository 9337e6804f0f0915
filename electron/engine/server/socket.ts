import { once } from 'node:events';
import { chmodSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { ADDRESS_FILE, lineReader } from '../../protocol/lines.ts';
import { makeScratch } from '../store/scratch.ts';
import { Connection } from './connection.ts';
import type { Engine } from './engine.ts';

/** macOS allows 104 bytes in a socket's path. */
const LONGEST_DIRECTORY = 80;

function privateDirectory(home: string): string {
  const directory = join(home, 'run');
  if (Buffer.byteLength(directory) > LONGEST_DIRECTORY) return makeScratch('socket');
  rmSync(directory, { recursive: true, force: true });
  mkdirSync(directory, { mode: 0o700 });
  return directory;
}

/** Listens on a socket that only the owner can reach, and names it in the data folder. Returns the way to stop. */
export async function listenOnSocket(engine: Engine): Promise<() => void> {
  const { home } = engine.settings;
  const directory = privateDirectory(home);
  const path = join(directory, 'engine.sock');
  const server = createServer((socket) => {
    const close = (): void => void socket.destroy();
    const transport = {
      send: (message: string) => void socket.write(`${message}\n`),
      unsent: () => socket.writableLength,
      close,
    };
    const connection = new Connection(engine, transport, { client: 'cli', variables: {} });
    socket.setEncoding('utf8').on(
      'data',
      lineReader((line) => connection.receive(line), close),
    );
    socket.on('error', close).once('close', () => connection.closed());
  });
  await once(server.listen(path), 'listening');
  chmodSync(path, 0o600);

  const address = join(home, ADDRESS_FILE);
  writeFileSync(`${address}.new`, JSON.stringify({ pid: process.pid, socket: path }), { mode: 0o600 });
  renameSync(`${address}.new`, address);
  return () => {
    server.close();
    rmSync(address, { force: true });
    rmSync(directory, { recursive: true, force: true });
  };
}
