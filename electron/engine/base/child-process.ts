import { type ChildProcess, type ExecFileOptions, execFile, type SpawnOptions, spawn } from 'node:child_process';
import { accessSync, constants, realpathSync, statSync } from 'node:fs';
import { posix, win32 } from 'node:path';
import { isDeveloperStub, listStubTargets } from './developer-tools.ts';

/** Lists the paths to try for a program, in order. The current folder is never searched, as its files are untrusted. */
export function listProgramCandidates(name: string, platform: NodeJS.Platform, env: NodeJS.ProcessEnv): string[] {
  const { delimiter, isAbsolute, resolve } = platform === 'win32' ? win32 : posix;
  // QEMU's Windows installer does not add itself to PATH, and an app started from the Dock lacks Homebrew's folders.
  const usual: Partial<Record<NodeJS.Platform, string[]>> = {
    win32: [win32.join(env.ProgramFiles ?? 'C:\\Program Files', 'qemu')],
    darwin: ['/opt/homebrew/bin', '/usr/local/bin'],
  };
  const listed = (env.PATH ?? '').split(delimiter).map((folder) => folder.replace(/^"(.*)"$/, '$1'));
  const folders = [...listed, ...(usual[platform] ?? [])].filter((folder) => isAbsolute(folder));
  // PATHEXT is ignored. Only a shell can start a script, so a caller that has a shell names the extension itself.
  const file = platform === 'win32' && !/\.(exe|cmd|bat)$/i.test(name) ? `${name}.exe` : name;
  const paths = isAbsolute(file) ? [resolve(file)] : folders.map((folder) => resolve(folder, file));
  return paths.flatMap((path) => (platform === 'darwin' && isDeveloperStub(path) ? listStubTargets(path, env) : path));
}

/**
 * Finds an executable by its name on PATH, or checks one that is given by its full path. On macOS it never returns a
 * stub of the developer tools, so start git and Python by the path that this gives, and never by name.
 */
export function findProgram(name: string, env: NodeJS.ProcessEnv = process.env): string | null {
  for (const path of listProgramCandidates(name, process.platform, env)) {
    try {
      if (!statSync(path, { throwIfNoEntry: false })?.isFile()) continue;
      accessSync(path, constants.X_OK);
      if (process.platform !== 'darwin' || !isDeveloperStub(realpathSync(path))) return path;
    } catch {
      // The file cannot be run, so the next is tried.
    }
  }
  return null;
}

/** A child process that is ended when this process ends. */
export interface TetheredProcess {
  /** The child's descriptors 1 and 2 are piped to this process. Except on Windows, descriptor 3 is a socket to it. */
  child: ChildProcess;
  /** Resolves when the child has exited and its output has been read. */
  ended: Promise<void>;
  /** Signals the child's whole process group. On Windows it kills only the child. */
  terminate(): void;
}

function waitForClose(child: ChildProcess): Promise<void> {
  for (const stream of child.stdio) stream?.on('error', () => {});
  return new Promise<void>((resolve) => {
    child.once('close', () => resolve());
    child.on('error', () => resolve());
  });
}

/**
 * Node puts each child that is not detached into a job object, and Windows kills that job when this process ends in any
 * way. The child's own children are not in the job.
 */
function spawnInJob(program: string, args: readonly string[], options: SpawnOptions): TetheredProcess {
  // Standard input is a pipe, because QEMU reads NUL in a busy loop for ever.
  const child = spawn(program, args, { ...options, windowsHide: true, stdio: 'pipe' });
  return { child, ended: waitForClose(child), terminate: () => void child.kill() };
}

/**
 * Starts a program that cannot outlive this process, even after `kill -9`. A shell in the program's process group reads
 * a socket (descriptor 4) that only we hold, and signals the group when the socket closes. `moreSockets` adds that many
 * sockets to the child, from descriptor 5 on.
 */
export function spawnTethered(
  program: string,
  args: readonly string[],
  signal: 'KILL' | 'TERM',
  options: Pick<SpawnOptions, 'cwd' | 'env'> & { moreSockets?: number } = {},
): TetheredProcess {
  if (process.platform === 'win32') return spawnInJob(program, args, options);
  const script = `(read -r _ <&4; kill -s ${signal} 0) >/dev/null 2>&1 3>&- & exec "$@" 4>&-`;
  const child = spawn('/bin/sh', ['-c', script, 'sh', program, ...args], {
    ...options,
    detached: true,
    stdio: ['ignore', ...Array<'pipe'>(4 + (options.moreSockets ?? 0)).fill('pipe')],
  });
  const terminate = (): void => void child.stdio[4]?.destroy();
  child.once('exit', () => {
    terminate();
    for (const stream of child.stdio.slice(3)) stream?.destroy();
  });
  return { child, ended: waitForClose(child), terminate };
}

/** Keeps the last few kilobytes of a process's output for error messages, and returns a function that reads them. */
export function captureOutputTail(child: ChildProcess): () => string {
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

/** Runs a program to its end, and returns its output, or null if it fails. */
export function tryRunProgram(
  program: string,
  args: readonly string[],
  options: ExecFileOptions = {},
): Promise<string | null> {
  return new Promise((resolve) => {
    execFile(program, args, options, (error, stdout) => resolve(error ? null : String(stdout)));
  });
}
