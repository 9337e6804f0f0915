import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, isAbsolute, resolve } from 'node:path';

/** The path of a program that is on PATH or named in full, or null. */
export function findProgram(name: string): string | null {
  for (const directory of (process.env.PATH ?? '').split(delimiter)) {
    const path = resolve(directory, name);
    try {
      accessSync(path, constants.X_OK);
      if ((isAbsolute(directory) || isAbsolute(name)) && statSync(path).isFile()) return path;
    } catch {
      // Not in this directory.
    }
  }
  return null;
}

export interface Tethered {
  /** Descriptors 1, 2 and 3 are sockets to this process. */
  child: ChildProcess;
  /** Settles when it has exited and its output is read. */
  ended: Promise<void>;
  /** Signals its whole process group. */
  cut(): void;
}

/**
 * Starts a program that cannot outlive this process, even after `kill -9`. A shell in the program's process group
 * reads a socket that only we hold, and signals the group when that closes.
 */
export function spawnTethered(
  program: string,
  args: readonly string[],
  signal: 'KILL' | 'TERM',
  options: Pick<SpawnOptions, 'cwd' | 'env'> & { /** From descriptor 5 on. */ moreSockets?: number } = {},
): Tethered {
  const script = `(read -r _ <&4; kill -s ${signal} 0) >/dev/null 2>&1 3>&- & exec "$@" 4>&-`;
  const child = spawn('/bin/sh', ['-c', script, 'sh', program, ...args], {
    ...options,
    detached: true,
    stdio: ['ignore', ...Array<'pipe'>(4 + (options.moreSockets ?? 0)).fill('pipe')],
  });
  const cut = (): void => void child.stdio[4]?.destroy();
  for (const stream of child.stdio) stream?.on('error', () => {});
  child.once('exit', () => {
    cut();
    for (const stream of child.stdio.slice(3)) stream?.destroy();
  });
  const ended = new Promise<void>((resolve) => {
    child.once('close', () => resolve());
    child.once('error', () => resolve());
  });
  return { child, ended, cut };
}

/** Keeps the last few kilobytes of a process's output, for an error message. */
export function keepTail(child: ChildProcess): () => string {
  let tail = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream?.setEncoding('utf8').on('data', (text: string) => {
      tail = (tail + text).slice(-16_000);
    });
  }
  return () => tail.replaceAll('\r', '').trim();
}

export function lastLines(text: string, count: number): string {
  return text.split('\n').slice(-count).join('\n').slice(-2000);
}
