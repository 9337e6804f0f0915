import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { Failure } from '../../../../protocol/failure.ts';
import { findProgram } from '../../../base/child-process.ts';
import { readAll } from '../../../base/streams.ts';
import { decodePath, encodePath } from '../../state/paths.ts';

export interface GitOptions {
  input?: AsyncIterable<Buffer | string> | Iterable<Buffer | string>;
  env?: Record<string, string>;
  signal?: AbortSignal;
}

/** Where git runs: a directory, optionally with variables that point git at another object store, index or config. */
export type GitLocation = string | GitDirectory;

export interface GitDirectory {
  cwd: string;
  env: Record<string, string>;
}

/**
 * The GIT_ variables that are passed on, which only describe the user. Others, such as an inherited GIT_DIR, could
 * point at another repository.
 */
const INHERITED_VARIABLES =
  /^GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)|(AUTHOR|COMMITTER)_(NAME|EMAIL)|ATTR_NOSYSTEM|SSH\w*|ASKPASS|SSL_\w+|PROXY_\w+)$/;

export const GIT_MISSING = 'Git is not installed.';

/** Returns the path of this computer's git. Throws `git_failed` if there is none. */
export function requireGit(): string {
  const program = findProgram('git');
  if (!program) throw new Failure('git_failed', GIT_MISSING);
  return program;
}

export function userGitEnvironment(): NodeJS.ProcessEnv {
  const entries = Object.entries(process.env);
  return Object.fromEntries(entries.filter(([name]) => !name.startsWith('GIT_') || INHERITED_VARIABLES.test(name)));
}

/** Builds environment variables that override git settings, whatever characters their names have. */
export function configOverrides(settings: readonly (readonly [string, string])[]): Record<string, string> {
  const pairs = settings.flatMap(([name, value], index) => [
    [`GIT_CONFIG_KEY_${index}`, name],
    [`GIT_CONFIG_VALUE_${index}`, value],
  ]);
  return { GIT_CONFIG_COUNT: String(settings.length), ...Object.fromEntries(pairs) };
}

const SAFE_SETTINGS = [
  ...['core.hooksPath=/dev/null', 'core.fsmonitor=false', 'protocol.allow=never', 'gc.auto=0'],
  ...['log.showSignature=false', 'i18n.commitEncoding=UTF-8', 'i18n.logOutputEncoding=UTF-8'],
].flatMap((setting) => ['-c', setting]);

/**
 * Starts git on the host so that it runs nothing from the repository: no hooks, file monitor, fetch or garbage
 * collection.
 */
function spawnGit(place: GitLocation, args: readonly string[], options: GitOptions): ChildProcessWithoutNullStreams {
  const { cwd, env } = typeof place === 'string' ? { cwd: place, env: {} } : place;
  // `git config` runs no programs, and must show the user's own settings, so it gets no overrides.
  return spawn(requireGit(), args[0] === 'config' ? args : [...SAFE_SETTINGS, ...args], {
    cwd,
    env: {
      ...userGitEnvironment(),
      GIT_OPTIONAL_LOCKS: '0',
      GIT_NO_LAZY_FETCH: '1',
      LC_ALL: 'C',
      ...env,
      ...options.env,
    },
    signal: options.signal,
    windowsHide: true,
  });
}

/** Streams git's output. Throws `git_failed` at the end if git did not succeed. */
export async function* gitStream(
  place: GitLocation,
  args: readonly string[],
  options: GitOptions = {},
): AsyncGenerator<Buffer> {
  const child = spawnGit(place, args, options);
  let stderr = '';
  child.stderr.on('data', (data: Buffer) => {
    stderr = (stderr + data).slice(-2000);
  });
  child.on('error', (error) => {
    stderr ||= error.message;
  });
  const closed = new Promise((resolve) => child.once('close', resolve));
  let inputError: unknown = null;
  pipeline(Readable.from(options.input ?? []), child.stdin).catch((error) => {
    // Git may exit before it has read all its input, and then reports the reason itself.
    if (!['EPIPE', 'EOF', 'ERR_STREAM_PREMATURE_CLOSE', 'ERR_STREAM_DESTROYED'].includes(error.code))
      inputError = error;
  });
  try {
    yield* child.stdout;
    const status = await closed;
    if (inputError) throw inputError;
    const [command, cwd] = [args.find((arg) => !arg.startsWith('-')), typeof place === 'string' ? place : place.cwd];
    if (status !== 0) throw new Failure('git_failed', `git ${command} failed in ${cwd}: ${stderr.trim()}`);
  } finally {
    if (child.pid !== undefined) child.kill();
  }
}

export function gitBytes(place: GitLocation, args: readonly string[], options?: GitOptions): Promise<Buffer> {
  return readAll(gitStream(place, args, options));
}

export async function git(place: GitLocation, args: readonly string[], options?: GitOptions): Promise<string> {
  return (await gitBytes(place, args, options)).toString().replace(/\n$/, '');
}

/** Returns null when git is missing, fails, or hangs on a drive that does not answer. */
export function tryGit(place: GitLocation, ...args: string[]): Promise<string | null> {
  return git(place, args, { signal: AbortSignal.timeout(60_000) }).catch(() => null);
}

/** Runs git and splits its NUL-terminated output into fields. */
export async function gitFields(place: GitLocation, args: readonly string[], options?: GitOptions): Promise<string[]> {
  return decodePath(await gitBytes(place, args, options))
    .split('\0')
    .slice(0, -1);
}

/** Encodes a list as git reads it under `-z`, with a NUL after each item. */
export function joinWithNuls(items: readonly string[]): Buffer {
  return encodePath(items.map((item) => `${item}\0`).join(''));
}
