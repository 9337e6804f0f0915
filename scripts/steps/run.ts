import { type SpawnOptions, spawn } from 'node:child_process';
import { extname, resolve } from 'node:path';
import { Failure } from '../../electron/protocol/failure.ts';

/**
 * This folder holds package.json and vm-images/. The set-up also runs as a bundle, from dist/, which is one level less
 * deep.
 */
export const ROOT = resolve(import.meta.dirname, extname(import.meta.filename) === '.ts' ? '../..' : '..');

export function log(text: string): void {
  console.error(text);
}

/** Runs a program in the foreground, forwards SIGINT and SIGTERM to it, and returns its exit status. */
export function run(program: string, args: readonly string[], options: SpawnOptions = {}): Promise<number> {
  const child = spawn(program, args, { cwd: ROOT, stdio: 'inherit', ...options });
  let interrupted = false;
  const forward = (signal: NodeJS.Signals): void => {
    interrupted = true;
    child.kill(signal);
  };
  process.on('SIGINT', forward).on('SIGTERM', forward);
  return new Promise<number>((settle) => {
    child.once('error', (error) => {
      log(`${program} could not be started: ${error.message}`);
      settle(127);
    });
    child.once('exit', (code) => settle(code ?? 1));
  }).then((status) => {
    process.off('SIGINT', forward).off('SIGTERM', forward);
    if (interrupted) process.exit(130);
    return status;
  });
}

/** Runs a script's body and sets the exit status. A Failure is printed as a plain message, without a stack trace. */
export async function runScript(body: () => Promise<number>): Promise<void> {
  try {
    process.exitCode = await body();
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    log(error.message);
    process.exitCode = 1;
  }
}
