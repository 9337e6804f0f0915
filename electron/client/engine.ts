import { spawn } from 'node:child_process';
import { closeSync, existsSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { createConnection, type Socket } from 'node:net';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { authenticateSocket, KEY_FILE } from '../protocol/connection/handshake.ts';
import { ADDRESS_FILE, EXIT_ALREADY_RUNNING } from '../protocol/connection/socket.ts';
import { Failure, type FailureCode, getErrorMessage } from '../protocol/failure.ts';
import { getCacheFolder, getDataFolder } from './app-folders.ts';

const START_TIMEOUT_MS = 90_000;
const NODE_FLAGS = [
  ...['--disable-warning=ExperimentalWarning', '--use-system-ca'],
  // Without these flags, V8 lets the garbage of one walk over a large folder pile up to hundreds of megabytes.
  ...['--max-semi-space-size=8', '--heap-growing-percent=30', '--expose-gc'],
  // Starting with small spaces, V8 would collect the whole heap four times while the engine loads.
  ...['--min-semi-space-size=8', '--initial-old-space-size=64'],
  // V8 never frees the code of its baseline compiler. Hot functions are still optimised without it.
  '--no-sparkplug',
];

/** Connects to the engine of a data folder. Resolves to null if none runs. */
export function connectIfRunning(home: string = getDataFolder()): Promise<Socket | null> {
  return new Promise((resolve) => {
    try {
      const text = readFileSync(join(home, ADDRESS_FILE), 'utf8');
      const address = JSON.parse(text) as { socket: string; proof?: boolean };
      // The address file outlives a crash, and on Windows any account can then create a pipe of that name.
      const key = (address.proof || process.platform === 'win32') && readFileSync(join(home, 'run', KEY_FILE));
      const socket = createConnection(address.socket);
      socket.on('error', () => resolve(null));
      socket.once('connect', async () =>
        resolve(!key || (await authenticateSocket(socket, key, 'client')) ? socket : null),
      );
    } catch {
      resolve(null);
    }
  });
}

/** An engine removes its address file when it stops in order, and leaves it behind in a crash. */
export function wasEngineStopped(): boolean {
  return !existsSync(join(getDataFolder(), ADDRESS_FILE));
}

/** The engine always runs on the Node that came with the app, never on Electron's or the user's. */
export function findEngineNode(appRoot: string): string {
  try {
    const manifest = createRequire(join(appRoot, 'package.json')).resolve('node/package.json');
    const node = join(dirname(manifest), 'bin', process.platform === 'win32' ? 'node.exe' : 'node');
    if (existsSync(node)) return node;
  } catch {
    // The whole package is missing, which has the same remedy.
  }
  throw new Failure(
    'engine_unreachable',
    `The Node that Guesthouse runs on is missing from ${appRoot}. Install Guesthouse again. With npm, let the ` +
      'package "node" run its install script: add --ignore-scripts=false --allow-scripts=node.',
  );
}

/** On a full disk the engine runs without a log, since the user needs the engine to free space. */
function openLog(home: string, path: string): number | 'ignore' {
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 });
    return openSync(path, 'a', 0o600);
  } catch (error) {
    const isFull = ['ENOSPC', 'EDQUOT'].includes((error as NodeJS.ErrnoException).code ?? '');
    if (isFull && existsSync(home)) return 'ignore';
    throw new Failure(
      isFull ? 'disk_full' : 'engine_unreachable',
      `The data folder cannot be used: ${getErrorMessage(error)}. Set GUESTHOUSE_HOME to a folder that you can write to.`,
    );
  }
}

/** Resolves once the new engine listens, or has found that another one holds the data folder. */
function launchEngine(appRoot: string): Promise<void> {
  const node = findEngineNode(appRoot);
  const home = getDataFolder();
  const logFile = join(home, 'engine.log');
  const log = openLog(home, logFile);
  const child = spawn(node, [...NODE_FLAGS, join(appRoot, 'dist', 'engine.js')], {
    cwd: home,
    detached: true,
    windowsHide: true,
    stdio: ['ignore', 'pipe', log],
    // A read that hangs on a cloud drive blocks a thread, and by default Node has only four.
    env: {
      ...process.env,
      UV_THREADPOOL_SIZE: '32',
      // Without these settings, glibc keeps the memory that each of those threads has freed, and large buffers too.
      MALLOC_ARENA_MAX: '2',
      MALLOC_TRIM_THRESHOLD_: String(4 << 20),
      MALLOC_MMAP_THRESHOLD_: String(1 << 19),
      // Windows would look for "git" in the connected folder first, where an applied file could take that name.
      NoDefaultCurrentDirectoryInExePath: '1',
      GUESTHOUSE_HOME: home,
      GUESTHOUSE_CACHE: getCacheFolder(),
    },
  });
  if (log !== 'ignore') closeSync(log);
  return new Promise<void>((resolve, reject) => {
    const startFailure = new Failure(
      'engine_unreachable',
      `The Guesthouse engine could not start. Its log is ${logFile}, and "guesthouse doctor" looks for the cause.`,
    );
    // The engine prints one line, which is empty when it is ready and otherwise says why it will not run.
    child.stdout?.once('data', (line: Buffer) => {
      const text = line.toString().trim();
      const problem = text ? (JSON.parse(text) as { code: FailureCode; message: string }) : null;
      if (problem) reject(new Failure(problem.code, problem.message));
      else resolve();
    });
    child.once('error', () => reject(startFailure));
    child.once('close', (code) => (code === EXIT_ALREADY_RUNNING ? resolve() : reject(startFailure)));
  }).finally(() => {
    child.stdout?.destroy();
    child.unref();
  });
}

/** Connects to the engine, and starts one if none runs. `appRoot` holds package.json and dist/. */
export async function connectOrStartEngine(appRoot: string): Promise<Socket> {
  const deadline = Date.now() + START_TIMEOUT_MS;
  for (let attempt = 0; Date.now() < deadline; attempt++) {
    // Another engine may be starting or stopping, so this tries to connect several times for each launch.
    const socket = await connectIfRunning();
    if (socket) return socket;
    await (attempt % 10 === 0 ? launchEngine(appRoot) : sleep(100));
  }
  throw new Failure(
    'engine_unreachable',
    `An engine holds ${getDataFolder()} but does not answer. End the process named in ${ADDRESS_FILE} there, then try again.`,
  );
}
