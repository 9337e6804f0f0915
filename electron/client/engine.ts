import { spawn } from 'node:child_process';
import { closeSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { createConnection, type Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Failure, type FailureCode, messageOf } from '../protocol/failure.ts';
import { ADDRESS_FILE, EXIT_ALREADY_RUNNING } from '../protocol/lines.ts';
import { ownNode } from './node.ts';
import { cacheFolder, dataFolder } from './places.ts';

const START_DEADLINE_MS = 90_000;
const NODE_FLAGS = [
  ...['--disable-warning=ExperimentalWarning', '--use-system-ca'],
  // With memory to spare, V8 lets the garbage of one walk over a large folder pile up to hundreds of megabytes.
  ...['--max-semi-space-size=8', '--heap-growing-percent=30'],
];

/** A connection to the engine of this data folder, or null when none runs. */
export function findEngine(): Promise<Socket | null> {
  return new Promise((resolve) => {
    try {
      const address = JSON.parse(readFileSync(join(dataFolder(), ADDRESS_FILE), 'utf8')) as { socket: string };
      const socket = createConnection(address.socket);
      socket.once('connect', () => resolve(socket)).on('error', () => resolve(null));
    } catch {
      resolve(null);
    }
  });
}

/** Resolves once the new engine listens, or has found that another one holds the data folder. */
function launch(appRoot: string): Promise<void> {
  const node = ownNode(appRoot);
  const home = dataFolder();
  const logFile = join(home, 'engine.log');
  let log: number;
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 });
    log = openSync(logFile, 'a', 0o600);
  } catch (error) {
    throw new Failure(
      'engine_unreachable',
      `The data folder cannot be used: ${messageOf(error)}. Set GUESTHOUSE_HOME to a folder that you can write to.`,
    );
  }
  const child = spawn(node, [...NODE_FLAGS, join(appRoot, 'dist', 'engine.js')], {
    cwd: home,
    detached: true,
    stdio: ['ignore', 'pipe', log],
    // A read that hangs on a cloud drive holds a thread, and Node has only four.
    env: {
      ...process.env,
      UV_THREADPOOL_SIZE: '32',
      GUESTHOUSE_HOME: home,
      GUESTHOUSE_CACHE: cacheFolder(),
    },
  });
  closeSync(log);
  return new Promise<void>((resolve, reject) => {
    const died = new Failure(
      'engine_unreachable',
      `The Guesthouse engine could not start. Its log is ${logFile}, and "guesthouse doctor" looks for the cause.`,
    );
    // The engine prints one line: empty when it is ready, or why it will not run.
    child.stdout?.once('data', (line: Buffer) => {
      const text = line.toString().trim();
      const problem = text ? (JSON.parse(text) as { code: FailureCode; message: string }) : null;
      if (problem) reject(new Failure(problem.code, problem.message));
      else resolve();
    });
    child.once('error', () => reject(died));
    child.once('close', (code) => (code === EXIT_ALREADY_RUNNING ? resolve() : reject(died)));
  }).finally(() => {
    child.stdout?.destroy();
    child.unref();
  });
}

/** A connection to the engine, which is started if none runs. `appRoot` holds package.json and dist/. */
export async function reachEngine(appRoot: string): Promise<Socket> {
  const deadline = Date.now() + START_DEADLINE_MS;
  for (let attempt = 0; Date.now() < deadline; attempt++) {
    // Another engine may be on its way in or out, so look several times for each launch.
    const socket = await findEngine();
    if (socket) return socket;
    await (attempt % 10 === 0 ? launch(appRoot) : sleep(100));
  }
  throw new Failure(
    'engine_unreachable',
    `An engine holds ${dataFolder()} but does not answer. End the process named in ${ADDRESS_FILE} there, then try again.`,
  );
}
