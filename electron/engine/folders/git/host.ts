import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { Failure } from '../../../protocol/failure.ts';
import { fromBytes } from '../names.ts';

export interface GitOptions {
  input?: AsyncIterable<Buffer | string> | Iterable<Buffer | string>;
  env?: Record<string, string>;
  signal?: AbortSignal;
}

/** A folder to run git in, or one with variables that show git another store of objects, index or settings. */
export type GitPlace = string | { cwd: string; env: Record<string, string> };

/** A GIT_DIR or the like from whoever started the engine would point at another repository. These only describe the user. */
const USERS_OWN =
  /^GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)|(AUTHOR|COMMITTER)_(NAME|EMAIL)|ATTR_NOSYSTEM|SSH\w*|ASKPASS|SSL_\w+|PROXY_\w+)$/;

export function usersEnvironment(): NodeJS.ProcessEnv {
  const entries = Object.entries(process.env);
  return Object.fromEntries(entries.filter(([name]) => !name.startsWith('GIT_') || USERS_OWN.test(name)));
}

/** Variables that override settings, whatever characters their names have. */
export function overriding(settings: readonly (readonly [string, string])[]): Record<string, string> {
  const pairs = settings.flatMap(([name, value], index) => [
    [`GIT_CONFIG_KEY_${index}`, name],
    [`GIT_CONFIG_VALUE_${index}`, value],
  ]);
  return { GIT_CONFIG_COUNT: String(settings.length), ...Object.fromEntries(pairs) };
}

const SETTINGS = [
  ...['core.hooksPath=/dev/null', 'core.fsmonitor=false', 'protocol.allow=never', 'gc.auto=0'],
  ...['log.showSignature=false', 'i18n.commitEncoding=UTF-8', 'i18n.logOutputEncoding=UTF-8'],
].flatMap((setting) => ['-c', setting]);

/** Git in a real folder, with nothing of the repository's run: no hooks, no file monitor, no fetch, no upkeep. */
function start(place: GitPlace, args: readonly string[], options: GitOptions): ChildProcessWithoutNullStreams {
  const { cwd, env } = typeof place === 'string' ? { cwd: place, env: {} } : place;
  // Reading the settings starts nothing, and must show the user's own.
  return spawn('git', args[0] === 'config' ? args : [...SETTINGS, ...args], {
    cwd,
    env: {
      ...usersEnvironment(),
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

/** Git's output as it comes. Throws `git_failed` at the end if git did not succeed. */
export async function* gitStream(
  place: GitPlace,
  args: readonly string[],
  options: GitOptions = {},
): AsyncGenerator<Buffer> {
  const child = start(place, args, options);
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
    // Git may end before it has read all, and then says why itself.
    if (!['EPIPE', 'EOF', 'ERR_STREAM_PREMATURE_CLOSE', 'ERR_STREAM_DESTROYED'].includes(error.code))
      inputError = error;
  });
  try {
    yield* child.stdout;
    const status = await closed;
    if (inputError) throw inputError;
    const [command, cwd] = [args.find((arg) => !arg.startsWith('-')), typeof place === 'string' ? place : place.cwd];
    if (status !== 0) throw new Failure('git_failed', `git ${command} failed in ${cwd}: ${complaint.trim()}`);
  } finally {
    if (child.pid !== undefined) child.kill();
  }
}

export async function gitBytes(place: GitPlace, args: readonly string[], options?: GitOptions): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for await (const chunk of gitStream(place, args, options)) chunks.push(chunk);
  return Buffer.concat(chunks);
}

export async function git(place: GitPlace, args: readonly string[], options?: GitOptions): Promise<string> {
  return (await gitBytes(place, args, options)).toString().replace(/\n$/, '');
}

/** Null when git is absent, says no, or hangs on a drive that does not answer. */
export function askGit(place: GitPlace, ...args: string[]): Promise<string | null> {
  return git(place, args, { signal: AbortSignal.timeout(60_000) }).catch(() => null);
}

/** The fields of an output that has a NUL after each. */
export async function gitFields(place: GitPlace, args: readonly string[], options?: GitOptions): Promise<string[]> {
  return fromBytes(await gitBytes(place, args, options))
    .split('\0')
    .slice(0, -1);
}
