import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { EXIT_ALREADY_RUNNING } from '../../protocol/connection/socket.ts';
import { Failure, getErrorMessage } from '../../protocol/failure.ts';
import { MODEL_VARIABLES, type ModelVariables, pickModelVariables } from '../../protocol/models.ts';
import { settlesWithin } from '../base/abort.ts';
import { trimLogFile } from '../base/log-file.ts';
import { adoptShellPath } from '../base/shell-path.ts';
import { applyProxySettings } from '../network/settings/host-proxy.ts';
import { DEFAULT_SETTLE_SECONDS } from '../schedules/arrivals/arrivals.ts';
import type { Database } from '../store/database.ts';
import { isDiskFull, MB } from '../store/disk-space.ts';
import { LOCK_FILE, takeLock } from '../store/lock.ts';
import { openDatabase } from '../store/open.ts';
import { SpaceReserve } from '../store/reserve.ts';
import { sweepScratchDirectories } from '../store/scratch.ts';
import { createEngine } from './engine.ts';
import { serveEngine } from './handlers/all.ts';
import { createIdleGc } from './idle-gc.ts';
import { listenOnSocket } from './transports/socket.ts';

/** Commands come in bursts, so the engine stays a little after the last one. */
const LINGER_SECONDS = 20;
const SHUTDOWN_DEADLINE_MS = 60_000;
/** A machine that does not answer must not hold up the end. The next engine cleans up there. */
const CLEANUP_DEADLINE_MS = 5000;
/** When the database is lost, connected clients get this long to hear why, before their connections close. */
const LAST_ANSWERS_MS = 1000;
const MAX_LOG_BYTES = 2 * MB;

function readSeconds(variable: string, fallback: number): number {
  const value = Number(process.env[variable] || fallback);
  if (!(value > 0 && value <= 1e6))
    throw new Failure('usage', `${variable} must be a number of seconds, and is "${process.env[variable]}".`);
  return value;
}

/** Takes the starter's model variables out of the environment, where every child process would inherit them. */
function takeVariables(): ModelVariables {
  const variables = pickModelVariables(process.env);
  for (const name of MODEL_VARIABLES) delete process.env[name];
  return variables;
}

/** Calls `listener` when the first turn that has run a call completes. Most of the engine's everyday code has run by then. */
function afterFirstTurn(db: Database, listener: () => void): void {
  let hasRunCall = false;
  const stopListening = db.listen((event) => {
    hasRunCall ||= event.type === 'action/updated' && event.action.state === 'done';
    if (!hasRunCall || event.type !== 'task/updated' || event.task.outcome !== 'complete') return;
    stopListening();
    setImmediate(listener);
  });
}

async function start(saveCompiledCode: () => void): Promise<void> {
  const { GUESTHOUSE_HOME: home, GUESTHOUSE_CACHE: cache } = process.env;
  if (!home || !cache) throw new Failure('usage', 'The engine is started by the app or by the guesthouse command.');
  new SpaceReserve(home).freeSpace();
  const lock = takeLock(join(home, LOCK_FILE));
  if (!lock) process.exit(EXIT_ALREADY_RUNNING);
  sweepScratchDirectories(home);
  const trimLog = (): void => trimLogFile(join(home, 'engine.log'), MAX_LOG_BYTES);
  trimLog();

  let isStopping = false;
  const stop = async (signal?: NodeJS.Signals): Promise<void> => {
    if (isStopping) return;
    isStopping = true;
    try {
      await engine.supervisors.release(signal !== undefined);
      stopListening();
      if (engine.storage.isLost) await settlesWithin(connections.allClosed(), LAST_ANSWERS_MS);
      // Without a database to record anything in, the engine ends as in a crash, and its sandboxes with it.
      if (engine.storage.isOverwritten) return;
      // A copy of an image that is under way would otherwise have to start again with the next engine.
      const work = [
        engine.scheduler.shutDown(),
        engine.inbox.shutDown(),
        engine.tasks.shutDown().finally(() => settlesWithin(engine.containers.cleanUp(), CLEANUP_DEADLINE_MS)),
        engine.vmBackend.keepImages?.([home]),
      ];
      await settlesWithin(Promise.allSettled(work), SHUTDOWN_DEADLINE_MS);
      await engine.storage.close();
      lock.release();
    } finally {
      process.exit(0);
    }
  };
  const idleSeconds = readSeconds('GUESTHOUSE_IDLE_SECONDS', 600);
  const settings = {
    home,
    cache,
    appRoot: dirname(import.meta.dirname),
    idleSeconds,
    approvalSeconds: readSeconds('GUESTHOUSE_CONNECT_SECONDS', 60),
    settleSeconds: readSeconds('GUESTHOUSE_SETTLE_SECONDS', DEFAULT_SETTLE_SECONDS),
    longInstallSeconds: readSeconds('GUESTHOUSE_LONG_INSTALL_SECONDS', 30),
    agentSilenceSeconds: readSeconds('GUESTHOUSE_AGENT_SILENCE_SECONDS', 600),
    bootSeconds: readSeconds('GUESTHOUSE_BOOT_SECONDS', 120),
  };
  await adoptShellPath();
  applyProxySettings();
  const { db, origin } = openDatabase(home);
  const engine = createEngine(settings, db, () => void stop());
  const connections = serveEngine(engine);
  engine.storage.recover(origin, takeVariables());
  void engine.vmBackend.keepImages?.([home]);
  const stopListening = await listenOnSocket(home, connections);
  process.on('SIGTERM', stop).on('SIGINT', stop);
  engine.supervisors.maintainLoginEntries();
  afterFirstTurn(db, saveCompiledCode);

  let idleTicks = 0;
  const runGcWhenIdle = createIdleGc();
  setInterval(() => {
    engine.storage.tick();
    trimLog();
    runGcWhenIdle(engine.arrivals.isScanning || engine.tasks.isBusy);
    const hasClients = connections.size > engine.supervisors.dismissed;
    const isNeeded =
      hasClients ||
      engine.scheduler.isNeeded ||
      [engine.tasks, engine.local, engine.inbox, engine.containers].some(({ isBusy }) => isBusy);
    idleTicks = isNeeded ? 0 : idleTicks + 1;
    // The app's files go when it is uninstalled, or when an AppImage is unmounted.
    if (idleTicks > Math.min(LINGER_SECONDS, idleSeconds) || !existsSync(settings.appRoot)) void stop();
  }, 1000);
}

function explainFailedStart(error: unknown): Failure {
  if (isDiskFull(error)) {
    const home = process.env.GUESTHOUSE_HOME ?? '';
    // So that the next attempt has more room than this one had.
    new SpaceReserve(home).freeSpace(Number.POSITIVE_INFINITY);
    return new Failure(
      'disk_full',
      `The disk that holds ${home} is too full for Guesthouse to start. Nothing was lost. Free a few megabytes there, then try again.`,
    );
  }
  if (error instanceof Failure) {
    if (error.cause) console.error(error.cause);
    return error;
  }
  console.error(error);
  return new Failure(
    'engine_unreachable',
    `The Guesthouse engine could not start in ${process.env.GUESTHOUSE_HOME}: ${getErrorMessage(error)}. "guesthouse doctor" looks for the cause.`,
  );
}

export function runEngine(saveCompiledCode: () => void): void {
  // One fault must not take down every task's sandbox. All state is on the disk, so going on is safe.
  process.on('unhandledRejection', (error) => console.error(error));
  // A timer's write can meet a full disk. The engine stays then, since the user needs it to make room.
  process.on('uncaughtException', (error) => {
    console.error(error);
    if (!isDiskFull(error)) process.exit(1);
  });
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
  start(saveCompiledCode).then(
    () => process.stdout.write('\n'),
    (error) => {
      const problem = explainFailedStart(error);
      process.stdout.write(`${JSON.stringify({ code: problem.code, message: problem.message })}\n`, () =>
        process.exit(1),
      );
    },
  );
}
