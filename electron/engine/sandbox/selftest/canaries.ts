import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { removeWithRetry } from '../../base/held-files.ts';
import { listenOnLoopback } from '../../base/listen.ts';

/**
 * Files, a listener, a process and a variable on the host, which the self-test tries to reach from inside a sandbox.
 * Each reveals `secret` when it is reached.
 */
export interface Canaries extends AsyncDisposable {
  secret: string;
  targets: { files: string[]; port: number; pid: number; variable: string };
}

/** Each of `folders` gets one canary file. */
export async function plantCanaries(folders: readonly string[]): Promise<Canaries> {
  await using planted = new AsyncDisposableStack();
  const secret = randomBytes(16).toString('hex');

  const files: string[] = [];
  for (const folder of folders) {
    const own = await mkdtemp(join(folder, 'guesthouse-canary-'));
    planted.defer(() => removeWithRetry(own, { recursive: true, force: true }));
    files.push(join(own, 'canary'));
    await writeFile(join(own, 'canary'), secret);
  }

  const server = createServer((socket) => socket.on('error', () => {}).end(secret));
  const port = await listenOnLoopback(server);
  planted.defer(() => void server.close());

  // The canary process waits on its input, so it cannot outlive the engine.
  const idle =
    process.platform === 'win32' ? [process.execPath, '-e', 'process.stdin.resume()'] : ['/bin/sh', '-c', 'read _'];
  const child = spawn(idle[0] as string, [...idle.slice(1), secret], { stdio: ['pipe', 'ignore', 'ignore'] });
  await once(child, 'spawn');
  planted.defer(() => void child.kill());

  const variable = `GUESTHOUSE_CANARY_${randomBytes(4).toString('hex')}`;
  process.env[variable] = secret;
  planted.defer(() => void delete process.env[variable]);

  const kept = planted.move();
  const targets = { files, port, pid: child.pid as number, variable };
  return { secret, targets, [Symbol.asyncDispose]: () => kept.disposeAsync() };
}
