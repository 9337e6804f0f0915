import { execFile } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from '../steps/run.ts';

export const CLI = join(ROOT, 'dist', 'cli.js');

/** A scenario gets a temporary directory, `base`, with a data folder of its own, `home`, inside it. */
export interface Workspace {
  base: string;
  home: string;
  env: NodeJS.ProcessEnv;
  cli(...args: string[]): Promise<string>;
  /** Whatever is added here is disposed of when the scenario ends. */
  resources: AsyncDisposableStack;
}

export interface BenchSettings {
  /** A start or a first copy is timed this many times. Commands are timed five times as often. */
  runs: number;
  /** This multiplies the sizes of the large folders and of the large file. */
  scale: number;
}

export function createWorkspace(resources: AsyncDisposableStack): Workspace {
  const base = realpathSync(mkdtempSync(join(tmpdir(), 'guesthouse-bench-')));
  resources.defer(() => rmSync(base, { recursive: true, force: true }));
  const home = join(base, 'data');
  const env = { ...process.env, GUESTHOUSE_HOME: home, GUESTHOUSE_KEYCHAIN: 'off' };
  const cli = async (...args: string[]): Promise<string> =>
    (await promisify(execFile)(process.execPath, [CLI, ...args], { env, maxBuffer: 2 ** 26 })).stdout;
  resources.defer(async () => void (await cli('engine', 'stop')));
  return { base, home, env, cli, resources };
}

/** Returns how long `work` takes, in milliseconds. */
export async function measureMs(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

export async function repeat<T>(count: number, work: (run: number) => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  for (let run = 0; run < count; run++) results.push(await work(run));
  return results;
}
