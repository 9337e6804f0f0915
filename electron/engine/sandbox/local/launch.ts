import { spawn } from 'node:child_process';
import { rm } from 'node:fs/promises';
import { createConnection } from 'node:net';
import { join } from 'node:path';
import { settlesWithin, unlessAborted } from '../../base/abort.ts';
import { captureOutputTail, lastLines } from '../../base/child-process.ts';
import { makeScratchDirectory } from '../../store/scratch.ts';
import { WardenConnection } from '../warden/connection.ts';
import type { Warden } from '../warden/warden.ts';

const START_DEADLINE_MS = 60_000;
const EXIT_DEADLINE_MS = 3000;
/** macOS allows 104 bytes in a socket's path. */
const MAX_SOCKET_PATH_BYTES = 100;

/** A warden that runs on this computer's own kernel and programs. */
export interface LocalWarden extends Warden {
  /** Why a Linux fence could not be given the relay's device, if it could not. */
  readonly relayProblem: string | null;
}

export interface WardenOptions {
  python: string;
  /** The path of vm-images/warden on the host. */
  sources: string;
  /** A host folder for the warden's socket. No fence may show it to commands. */
  directory: string;
  /** Returns the command that runs the warden inside its enclosure. The engine reaches the warden at `socket`. */
  argv(socket: string): readonly string[];
  /** A seccomp filter, which that command reads from descriptor 4. */
  filter?: Buffer;
  signal: AbortSignal;
}

/** The message is usually the last output of the warden, or of the program that encloses it. */
export class WardenLaunchError extends Error {}

export async function launchWarden({
  python,
  sources,
  directory,
  argv,
  filter,
  signal,
}: WardenOptions): Promise<LocalWarden> {
  const preferredSocket = join(directory, 'warden.sock');
  const fallbackFolder =
    Buffer.byteLength(preferredSocket) > MAX_SOCKET_PATH_BYTES ? makeScratchDirectory('socket') : null;
  const socket = fallbackFolder ? join(fallbackFolder, 'warden.sock') : preferredSocket;
  await rm(socket, { force: true });
  const args = ['-ISB', join(sources, 'launch.py'), socket, filter?.toString('hex') ?? '', ...argv(socket)];
  const child = spawn(python, args, { cwd: '/', env: {}, detached: true });
  child.stdin.on('error', () => {});
  const readOutput = captureOutputTail(child);
  let isAlive = true;
  child.once('exit', () => {
    isAlive = false;
  });
  const closed = new Promise((resolve) => child.once('close', resolve).once('error', resolve));
  const ended = closed.then(() => rm(fallbackFolder ?? socket, { recursive: true, force: true })).catch(() => {});
  const end = async (): Promise<void> => {
    isAlive = false;
    child.stdin.destroy();
    if (await settlesWithin(closed, EXIT_DEADLINE_MS)) return ended;
    child.kill('SIGKILL');
    await settlesWithin(closed, EXIT_DEADLINE_MS);
    // A process that could not be killed may still hold these pipes open.
    child.stdout.destroy();
    child.stderr.destroy();
    return ended;
  };
  child.once('exit', () => void end());

  let relayProblem: string | null = null;
  const ready = new Promise<boolean>((resolve) => {
    child.stdout.once('data', (line: Buffer) => {
      relayProblem = /^ready (.+)/.exec(line.toString())?.[1] ?? null;
      resolve(true);
    });
    void closed.then(() => resolve(false));
  });
  try {
    if (!(await unlessAborted(settlesWithin(ready, START_DEADLINE_MS), signal)))
      throw new WardenLaunchError(`It did not answer within ${START_DEADLINE_MS / 1000} seconds.`);
    if (!(await ready) || child.pid === undefined)
      throw new WardenLaunchError(lastLines(readOutput(), 3) || 'It ended at once.');
  } catch (error) {
    await end();
    throw error;
  }
  // Connections are half-open, so one that its user never closes would keep its descriptor until the engine ends.
  const connections = new Set<WardenConnection>();
  void closed.then(() => {
    for (const connection of connections) connection.finish();
  });
  const open = (request: object): WardenConnection => {
    const stream = createConnection({ path: socket, allowHalfOpen: true });
    const connection = new WardenConnection(stream, request);
    stream.once('close', () => connections.delete(connection));
    connections.add(connection);
    return connection;
  };
  return {
    pid: child.pid,
    get isAlive() {
      return isAlive;
    },
    ended,
    relayProblem,
    open,
    end,
  };
}
