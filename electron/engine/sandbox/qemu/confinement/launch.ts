import type { ChildProcess } from 'node:child_process';
import { readdirSync, readFileSync, realpathSync } from 'node:fs';
import { constants } from 'node:os';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { spawnTethered, type TetheredProcess } from '../../../base/child-process.ts';
import { readFileStart } from '../../../base/files.ts';
import type { Architecture } from '../../fence/seccomp.ts';
import type { Accelerator } from '../profiles.ts';
import { type AllowedPaths, type FileAccess, listAllowedPaths } from './files.ts';
import { buildQemuSeccompFilter } from './filter.ts';
import {
  bubblewrapArguments,
  FILTER_DESCRIPTOR,
  INFO_DESCRIPTOR,
  landlockArguments,
  seatbeltArguments,
} from './wrappers.ts';

const QEMU_SANDBOX_OPTIONS = 'on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny';

const EXIT_DEADLINE_MS = 30_000;

export interface Wrapper {
  name: 'bubblewrap' | 'landlock' | 'seatbelt';
  program: string;
}

/** Describes how one QEMU, with one accelerator, is started on this computer. */
export interface LaunchConfig {
  qemu: string;
  accelerator: Accelerator;
  /** The files of QEMU's installation that may lie outside the system's folders. */
  installation: readonly string[];
  wrapper: Wrapper | null;
  /** Whether QEMU's own system call filter is switched on. */
  filtered: boolean;
}

export type ExitStatus = Pick<ChildProcess, 'exitCode' | 'signalCode'>;

export interface QemuProcess extends TetheredProcess {
  /** The id of QEMU's own process. Under bubblewrap, `child` is bubblewrap and has a different id. */
  pid: Promise<number>;
  status(): ExitStatus;
}

/** Like a shell, bubblewrap reports a signal that ended its child as the exit code 128 plus the signal's number. */
function decodeBubblewrapStatus({ exitCode, signalCode }: ExitStatus): ExitStatus {
  const [name] = Object.entries(constants.signals).find(([, number]) => number + 128 === exitCode) ?? [];
  return name ? { exitCode: null, signalCode: name as NodeJS.Signals } : { exitCode, signalCode };
}

/**
 * A script that starts the real QEMU must not be linked as /proc/self/exe. Without that link, QEMU finds its folder
 * from the path by which it was started.
 */
function isScript(path: string): boolean {
  return readFileStart(path, 2).toString('latin1') === '#!';
}

function readChildPid(info: Duplex, { child, ended }: TetheredProcess): Promise<number> {
  return new Promise((resolve) => {
    let text = '';
    info.on('data', (data) => {
      text += data;
      const [, pid] = /"child-pid": *(\d+)\D/.exec(text) ?? [];
      if (pid) resolve(Number(pid));
    });
    void ended.then(() => resolve(child.pid ?? 0));
  });
}

/** A killed process reads as a zombie while its other threads still hold its files. */
function isRunning(pid: number): boolean {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8')) || readdirSync(`/proc/${pid}/task`).length > 1;
  } catch {
    return false;
  }
}

/** When both are killed, bubblewrap exits before QEMU has released its disk, which the next start needs. */
async function waitUntilGone(pid: number): Promise<void> {
  const deadline = performance.now() + EXIT_DEADLINE_MS;
  while (isRunning(pid) && performance.now() < deadline) await sleep(5);
}

function spawnWithoutUserVariables(program: string, args: string[], cwd: string, moreSockets = 2): QemuProcess {
  // Windows finds a program's libraries by PATH.
  const env = { PATH: process.platform === 'win32' ? process.env.PATH : '/usr/bin:/bin' };
  const tethered = spawnTethered(program, args, 'KILL', { cwd, env, moreSockets });
  return { ...tethered, pid: Promise.resolve(tethered.child.pid ?? 0), status: () => tethered.child };
}

type WrappedLaunch = (
  wrapper: string,
  view: AllowedPaths,
  command: [string, ...string[]],
  directory: string,
) => QemuProcess;

const buildFilter = (): Buffer => buildQemuSeccompFilter(process.arch as Architecture);

const LAUNCH_UNDER: Record<Wrapper['name'], WrappedLaunch> = {
  seatbelt: (wrapper, view, command, directory) =>
    spawnWithoutUserVariables(wrapper, [...seatbeltArguments(view), ...command], directory),
  landlock: (wrapper, view, command, directory) =>
    spawnWithoutUserVariables(wrapper, [...landlockArguments(view, buildFilter()), ...command], directory),
  bubblewrap(wrapper, view, command, directory) {
    const [qemu] = command;
    const args = [...bubblewrapArguments(view, isScript(qemu) ? null : qemu, directory), ...command];
    const bubblewrap = spawnWithoutUserVariables(wrapper, args, directory, 4);
    const sockets: readonly unknown[] = bubblewrap.child.stdio;
    (sockets[FILTER_DESCRIPTOR] as Duplex).end(buildFilter());
    const pid = readChildPid(sockets[INFO_DESCRIPTOR] as Duplex, bubblewrap);
    const ended = bubblewrap.ended.then(() => pid).then(waitUntilGone);
    return { ...bubblewrap, ended, pid, status: () => decodeBubblewrapStatus(bubblewrap.child) };
  },
};

/** Starts QEMU in `directory`, with none of the user's variables. Its descriptors 3, 5 and 6 are sockets to us. */
export function launchQemu(
  launcher: LaunchConfig,
  given: readonly string[],
  files: FileAccess,
  directory: string,
): QemuProcess {
  const { qemu, wrapper, filtered } = launcher;
  const args = [...given, ...(filtered ? ['-sandbox', QEMU_SANDBOX_OPTIONS] : [])];
  if (!wrapper) return spawnWithoutUserVariables(qemu, args, directory);
  const view = listAllowedPaths(launcher.installation, files, launcher.accelerator);
  return LAUNCH_UNDER[wrapper.name](wrapper.program, view, [realpathSync(qemu), ...args], directory);
}
