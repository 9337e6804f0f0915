import { once } from 'node:events';
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { ADDRESS_FILE, lineReader } from '../../protocol/lines.ts';
import { sha256 } from '../store/blobs.ts';
import { Connection } from './connection.ts';
import type { Engine } from './engine.ts';

/** macOS allows 104 bytes in a socket's path. */
const LONGEST_DIRECTORY = 80;

/** A killed engine leaves its socket, which may be outside the data folder. Only an empty folder goes with it. */
function removeEarlierSocket(home: string): void {
  try {
    const { socket } = JSON.parse(readFileSync(join(home, ADDRESS_FILE), 'utf8')) as { socket: string };
    // A copy of a data folder names the socket of the original.
    if (!dirname(socket).startsWith(temporaryPrefix(home))) return;
    rmSync(socket, { force: true });
    rmdirSync(dirname(socket));
  } catch {
    // There was none.
  }
}

function temporaryPrefix(home: string): string {
  const name = `guesthouse-${sha256(home).slice(0, 8)}-`;
  return join(Buffer.byteLength(join(tmpdir(), `${name}XXXXXX`)) > LONGEST_DIRECTORY ? '/tmp' : tmpdir(), name);
}

function privateDirectory(home: string): string {
  removeEarlierSocket(home);
  const directory = join(home, 'run');
  if (Buffer.byteLength(directory) > LONGEST_DIRECTORY) return mkdtempSync(temporaryPrefix(home));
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
