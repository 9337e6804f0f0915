import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import { posix, win32 } from 'node:path';

/** Where a program may be, in order. Never in the current folder, whose files can come from anywhere. */
export function placesOf(name: string, platform: NodeJS.Platform, env: NodeJS.ProcessEnv): string[] {
  const { delimiter, isAbsolute, resolve } = platform === 'win32' ? win32 : posix;
  // QEMU's installer does not add itself to PATH, and an app that is started from the Dock lacks Homebrew's folders.
  const usual: Partial<Record<NodeJS.Platform, string[]>> = {
    win32: [win32.join(env.ProgramFiles ?? 'C:\\Program Files', 'qemu')],
    darwin: ['/opt/homebrew/bin', '/usr/local/bin'],
  };
  const listed = (env.PATH ?? '').split(delimiter).map((folder) => folder.replace(/^"(.*)"$/, '$1'));
  const folders = [...listed, ...(usual[platform] ?? [])].filter((folder) => isAbsolute(folder));
  // Not all of PATHEXT: only a shell can start a script, so a caller that has one names the ending.
  const file = platform === 'win32' && !/\.(exe|cmd|bat)$/i.test(name) ? `${name}.exe` : name;
  return isAbsolute(file) ? [resolve(file)] : folders.map((folder) => resolve(folder, file));
}

/** The path of a program that is on PATH or named in full, or null. */
export function findProgram(name: string): string | null {
  for (const path of placesOf(name, process.platform, process.env)) {
    try {
      accessSync(path, constants.X_OK);
      if (statSync(path).isFile()) return path;
    } catch {
      // Not in this directory.
    }
  }
  return null;
}

export interface Tethered {
  /** Descriptors 1 and 2 lead to this process. Except on Windows, 3 is a socket to it. */
  child: ChildProcess;
  /** Settles when it has exited and its output is read. */
  ended: Promise<void>;
  /** Signals its whole process group. */
  cut(): void;
}

function endOf(child: ChildProcess): Promise<void> {
  for (const stream of child.stdio) stream?.on('error', () => {});
  return new Promise<void>((resolve) => {
    child.once('close', () => resolve());
    child.on('error', () => resolve());
  });
}

/**
 * Node puts each child that is not detached into a job object, which Windows kills when this process ends in any way.
 * The child's own children are not in it.
 */
function spawnInJob(program: string, args: readonly string[], options: SpawnOptions): Tethered {
  // Given NUL for its input, QEMU reads it without a pause for ever.
  const child = spawn(program, args, { ...options, windowsHide: true, stdio: 'pipe' });
  return { child, ended: endOf(child), cut: () => void child.kill() };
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
  if (process.platform === 'win32') return spawnInJob(program, args, options);
  const script = `(read -r _ <&4; kill -s ${signal} 0) >/dev/null 2>&1 3>&- & exec "$@" 4>&-`;
  const child = spawn('/bin/sh', ['-c', script, 'sh', program, ...args], {
    ...options,
    detached: true,
    stdio: ['ignore', ...Array<'pipe'>(4 + (options.moreSockets ?? 0)).fill('pipe')],
  });
  const cut = (): void => void child.stdio[4]?.destroy();
  child.once('exit', () => {
    cut();
    for (const stream of child.stdio.slice(3)) stream?.destroy();
  });
  return { child, ended: endOf(child), cut };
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
