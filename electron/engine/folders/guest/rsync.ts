import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type Duplex, Readable } from 'node:stream';
import { whileAbortable } from '../../base/abort.ts';
import { findProgram } from '../../base/child-process.ts';
import { USE_WINDOWS_FALLBACKS } from '../../base/windows.ts';
import type { GuestProcess, Sandbox } from '../../sandbox/sandbox.ts';
import type { Copy } from '../copy.ts';
import { encodePath } from '../state/paths.ts';
import type { OnProgress } from './send.ts';

/**
 * This replaces ssh. It prints the server's command on descriptor 3, a socket to the engine, and then relays through
 * it.
 */
const RELAY_COMMAND = `sh -c 'shift; echo "$@" >&3; exec 4<&0; cat <&4 >&3 & exec cat <&3' sh`;

export interface RsyncOptions {
  signal: AbortSignal;
  onProgress: OnProgress;
}

/**
 * Copies the listed paths into the sandbox with rsync. Returns false if that failed even in part, for any reason. A
 * hostile rsync server can attack its client, so the caller must know that nothing has run in this sandbox yet.
 */
export async function rsyncToGuest(
  copy: Copy,
  sandbox: Sandbox,
  paths: Iterable<string>,
  options: RsyncOptions,
): Promise<boolean> {
  const program = findProgram('rsync');
  if (!program || USE_WINDOWS_FALLBACKS) return false;
  const args = [
    ...['--links', '--perms', '--times', '--dirs', '--whole-file', '--inplace', '--ignore-times', '--no-implied-dirs'],
    // Directories must stay writable for what comes later, and no file gets special bits.
    '--chmod=D755,Fa-st',
    ...['--files-from=-', '--from0', '--out-format=.', '--blocking-io', `--rsh=${RELAY_COMMAND}`, '.', 'guest:.'],
  ];
  const child = spawn(program, args, {
    cwd: copy.folder.path,
    stdio: ['pipe', 'pipe', 'ignore', 'pipe'],
    env: { PATH: process.env.PATH },
  });
  const relay = child.stdio[3] as Duplex;
  for (const stream of [relay, child.stdin]) stream?.on('error', () => {});
  // With this output format, rsync prints two bytes for each path.
  child.stdout?.on('data', (data: Buffer) => options.onProgress(data.length / 2, 0));
  function* list(): Generator<Buffer> {
    // "./" keeps a name that starts with "#" or ";" from being read as a comment.
    for (const path of paths) yield encodePath(`./${path}\0`);
  }
  if (child.stdin) Readable.from(list()).pipe(child.stdin);

  let server: Promise<GuestProcess | null> = Promise.resolve(null);
  relay.once('data', (data: Buffer) => {
    relay.pause();
    const end = data.indexOf('\n');
    server = sandbox.spawn(data.toString('utf8', 0, end).split(' '), copy.guestPath).then(
      (process) => {
        process.stdin.write(data.subarray(end + 1));
        process.stderr.resume();
        relay.on('data', (chunk: Buffer) => options.onProgress(0, chunk.length)).pipe(process.stdin);
        process.stdout.pipe(relay);
        return process;
      },
      () => {
        child.kill();
        return null;
      },
    );
  });

  const exit = once(child, 'exit').catch(() => [1]);
  const [status] = await whileAbortable(options.signal, () => child.kill(), exit);
  relay.destroy();
  if (status !== 0) await (await server)?.stop();
  options.signal.throwIfAborted();
  return status === 0;
}
