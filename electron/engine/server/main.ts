import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Failure, messageOf } from '../../protocol/failure.ts';
import { EXIT_ALREADY_RUNNING } from '../../protocol/lines.ts';
import { MODEL_VARIABLES, type ModelVariables, modelVariablesIn } from '../../protocol/models.ts';
import { adoptProxySettings } from '../network/environment.ts';
import { settlesWithin } from '../sandbox/deadline.ts';
import { takeLock } from '../store/lock.ts';
import { claimScratch } from '../store/scratch.ts';
import { Connection } from './connection.ts';
import { createEngine } from './engine.ts';
import { listenOnSocket } from './socket.ts';
import { tidier } from './tidy.ts';

/** Commands come in bursts, so the engine stays a little after the last one. */
const LINGER_SECONDS = 20;
const SHUTDOWN_DEADLINE_MS = 60_000;

function seconds(variable: string, usual: number): number {
  const value = Number(process.env[variable] || usual);
  if (!(value > 0 && value <= 1e6))
    throw new Failure('usage', `${variable} must be a number of seconds, and is "${process.env[variable]}".`);
  return value;
}

/** Takes the starter's model variables out of the environment, where every child process would inherit them. */
function takeVariables(): ModelVariables {
  const variables = modelVariablesIn(process.env);
  for (const name of MODEL_VARIABLES) delete process.env[name];
  return variables;
}

async function start(): Promise<void> {
  const { GUESTHOUSE_HOME: home, GUESTHOUSE_CACHE: cache } = process.env;
  if (!home || !cache) throw new Failure('usage', 'The engine is started by the app or by the guesthouse command.');
  const lock = takeLock(join(home, 'engine.lock'));
  if (!lock) process.exit(EXIT_ALREADY_RUNNING);
  claimScratch(home);

  let leaving = false;
  const leave = async (): Promise<void> => {
    if (leaving) return;
    leaving = true;
    try {
      stopListening();
      await settlesWithin(engine.tasks.shutDown(), SHUTDOWN_DEADLINE_MS);
      engine.db.close();
      lock.release();
    } finally {
      process.exit(0);
    }
  };
  const idleSeconds = seconds('GUESTHOUSE_IDLE_SECONDS', 600);
  const settings = {
    home,
    cache,
    appRoot: dirname(import.meta.dirname),
    idleSeconds,
    connectSeconds: seconds('GUESTHOUSE_CONNECT_SECONDS', 60),
    bootSeconds: seconds('GUESTHOUSE_BOOT_SECONDS', 120),
  };
  adoptProxySettings();
  const engine = createEngine(settings, () => void leave());
  engine.tasks.recover(takeVariables());
  const stopListening = await listenOnSocket(engine);
  process.on('SIGTERM', leave).on('SIGINT', leave);

  let quiet = 0;
  const tidy = tidier();
  setInterval(() => {
    tidy(engine.tasks.isBusy);
    quiet = Connection.all.size > 0 || engine.tasks.isBusy || engine.local.isBusy ? 0 : quiet + 1;
    // The app's files go when it is uninstalled, or when an AppImage is unmounted.
    const homeless = !existsSync(home) || !existsSync(settings.appRoot);
    if (quiet > Math.min(LINGER_SECONDS, idleSeconds) || homeless) void leave();
  }, 1000);
}

// One fault must not take down every task's sandbox. All state is on the disk, so going on is safe.
process.on('unhandledRejection', (error) => console.error(error));
process.stdout.on('error', () => {});
start().then(
  () => process.stdout.write('\n'),
  (error) => {
    if (!(error instanceof Failure)) console.error(error);
    const problem =
      error instanceof Failure
        ? error
        : new Failure(
            'engine_unreachable',
            `The Guesthouse engine could not start in ${process.env.GUESTHOUSE_HOME}: ${messageOf(error)}. "guesthouse doctor" looks for the cause.`,
          );
    process.stdout.write(`${JSON.stringify({ code: problem.code, message: problem.message })}\n`, () =>
      process.exit(1),
    );
  },
);
