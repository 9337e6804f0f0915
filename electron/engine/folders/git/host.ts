import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { Failure } from '../../../protocol/failure.ts';

export interface GitOptions {
  input?: AsyncIterable<Buffer | string> | Iterable<Buffer | string>;
  env?: Record<string, string>;
  signal?: AbortSignal;
}

/** Git in a real folder, with nothing of the repository's run: no hooks, no file monitor, no fetch, no upkeep. */
function start(cwd: string, args: readonly string[], options: GitOptions): ChildProcessWithoutNullStreams {
  // A GIT_DIR or the like from whoever started the engine would point at another repository.
  const inherited = Object.entries(process.env).filter(
    ([name]) => !name.startsWith('GIT_') || name === 'GIT_CONFIG_GLOBAL',
  );
  const settings = ['core.hooksPath=/dev/null', 'core.fsmonitor=false', 'protocol.allow=never', 'gc.auto=0'];
  return spawn('git', [...settings.flatMap((setting) => ['-c', setting]), ...args], {
    cwd,
    env: {
      ...Object.fromEntries(inherited),
      GIT_OPTIONAL_LOCKS: '0',
      GIT_NO_LAZY_FETCH: '1',
      LC_ALL: 'C',
      ...options.env,
    },
    signal: options.signal,
    windowsHide: true,
  });
}

/** Git's output as it comes. Throws `git_failed` at the end if git did not succeed. */
export async function* gitStream(
  cwd: string,
  args: readonly string[],
  options: GitOptions = {},
): AsyncGenerator<Buffer> {
  const child = start(cwd, args, options);
  let complaint = '';
  child.stderr.on('data', (data: Buffer) => {
    complaint = (complaint + data).slice(-2000);
  });
  child.on('error', (error) => {
    complaint ||= error.message;
  });
  const closed = new Promise((resolve) => child.once('close', resolve));
  let inputError: unknown = null;
  pipeline(Readable.from(options.input ?? []), child.stdin).catch((error) => {
    if (error instanceof Failure) inputError = error;
  });
  try {
    yield* child.stdout;
    const status = await closed;
    if (inputError) throw inputError;
    if (status !== 0) throw new Failure('git_failed', `git ${args[0]} failed in ${cwd}: ${complaint.trim()}`);
  } finally {
    if (child.pid !== undefined) child.kill();
  }
}

export async function gitBytes(cwd: string, args: readonly string[], options?: GitOptions): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for await (const chunk of gitStream(cwd, args, options)) chunks.push(chunk);
  return Buffer.concat(chunks);
}

export async function git(cwd: string, args: readonly string[], options?: GitOptions): Promise<string> {
  return (await gitBytes(cwd, args, options)).toString().replace(/\n$/, '');
}

/** Null when git is absent, says no, or hangs on a drive that does not answer. */
export function askGit(cwd: string, ...args: string[]): Promise<string | null> {
  return git(cwd, args, { signal: AbortSignal.timeout(60_000) }).catch(() => null);
}
