import { once } from 'node:events';
import { chmodSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { authenticateSocket } from '../../../protocol/connection/handshake.ts';
import { ADDRESS_FILE, createLineReader } from '../../../protocol/connection/socket.ts';
import { removeWithRetrySync, renameWithRetrySync } from '../../base/held-files.ts';
import { USE_WINDOWS_FALLBACKS } from '../../base/windows.ts';
import { makeScratchDirectory } from '../../store/scratch.ts';
import type { Connections } from '../rpc/connection.ts';
import { newPipeName, writeConnectionKey } from './pipe.ts';

/** macOS allows 104 bytes in a socket's path. */
const MAX_DIRECTORY_BYTES = 80;

function privateDirectory(home: string): string {
  const directory = join(home, 'run');
  if (Buffer.byteLength(directory) > MAX_DIRECTORY_BYTES) return makeScratchDirectory('socket');
  removeWithRetrySync(directory, { recursive: true, force: true });
  mkdirSync(directory, { mode: 0o700 });
  return directory;
}

/** Listens on a socket that only the owner can reach, and names it in the data folder. Returns a function that stops it. */
export async function listenOnSocket(home: string, connections: Connections): Promise<() => void> {
  const windows = process.platform === 'win32';
  const directory = windows ? join(home, 'run') : privateDirectory(home);
  const path = windows ? newPipeName() : join(directory, 'engine.sock');
  const key = USE_WINDOWS_FALLBACKS ? writeConnectionKey(home) : null;
  const serve = (socket: Socket): void => {
    const close = (): void => void socket.destroy();
    const transport = {
      send: (message: string) => void socket.write(`${message}\n`),
      unsentBytes: () => socket.writableLength,
      close,
    };
    const connection = connections.add(transport, { client: 'cli', variables: {} });
    socket.setEncoding('utf8').on(
      'data',
      createLineReader((line) => connection.receive(line), close),
    );
    socket.once('close', () => connection.handleClosed());
  };
  const server = createServer(async (socket) => {
    socket.on('error', () => socket.destroy());
    if (!key || ((await authenticateSocket(socket, key, 'engine')) && !socket.destroyed)) serve(socket);
  });
  await once(server.listen(path), 'listening');
  if (!windows) chmodSync(path, 0o600);

  const address = join(home, ADDRESS_FILE);
  writeFileSync(`${address}.new`, JSON.stringify({ pid: process.pid, socket: path, proof: key !== null }), {
    mode: 0o600,
  });
  renameWithRetrySync(`${address}.new`, address);
  const { ino } = statSync(home);
  return () => {
    // A data folder that was made anew under this name has an engine of its own, with these same paths.
    if (statSync(home, { throwIfNoEntry: false })?.ino !== ino) return;
    server.close();
    removeWithRetrySync(address, { force: true });
    removeWithRetrySync(directory, { recursive: true, force: true });
  };
}
