import { readlink, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { settlesWithin } from '../../../base/abort.ts';
import { captureOutputTail, lastLines } from '../../../base/child-process.ts';
import { succeeds } from '../../../base/errors.ts';
import { readTextOr } from '../../../base/files.ts';
import { listenOnLoopback } from '../../../base/listen.ts';
import { makeScratchDirectory } from '../../../store/scratch.ts';
import { GUEST_ARCH } from '../../image/arch.ts';
import { describeVmExit } from '../../vm/exit-reason.ts';
import { trialArguments } from '../arguments.ts';
import { QemuMonitor } from '../monitor.ts';
import { type LaunchConfig, launchQemu } from './launch.ts';

/** What a trial observed of a running QEMU. Each member is true if that limit held. */
export interface ObservedLimits {
  /** QEMU's own system call filter is in force. */
  filter: boolean;
  /** QEMU could neither open a file that it was not given, nor write to a read-only one. */
  files: boolean;
  /** QEMU could not connect to a listener on the loopback. */
  network: boolean;
  /** QEMU has a process namespace of its own. */
  processes: boolean;
}

export type TrialResult = { observed: ObservedLimits } | { failure: string; timedOut: boolean };

async function hasOwnPidNamespace(pid: number): Promise<boolean> {
  const [own, its] = await Promise.all(['self', pid].map((id) => readlink(`/proc/${id}/ns/pid`).catch(() => null)));
  return Boolean(own && its) && own !== its;
}

async function hasSeccompFilter(pid: number): Promise<boolean> {
  return /^Seccomp:\s+2$/m.test(await readTextOr(`/proc/${pid}/status`, ''));
}

async function probeLimits(monitor: QemuMonitor, folder: string): Promise<Pick<ObservedLimits, 'files' | 'network'>> {
  const open = (name: string, mode: 'read' | 'write'): Promise<unknown> =>
    monitor.execute('blockdev-add', {
      driver: 'file',
      'node-name': `${mode}-${name}`,
      filename: join(folder, name),
      'read-only': mode === 'read',
    });
  const isRefused = async (attempt: Promise<unknown>): Promise<boolean> => !(await succeeds(attempt));
  await open('disk', 'write');
  await open('image', 'read');
  const files = (await isRefused(open('other', 'read'))) && (await isRefused(open('image', 'write')));

  await using server = createServer((socket) => socket.destroy());
  const port = String(await listenOnLoopback(server));
  const addr = { type: 'inet', data: { host: '127.0.0.1', port } };
  const backend = { type: 'socket', data: { addr, server: false } };
  const network = await isRefused(monitor.execute('chardev-add', { id: 'trial', backend }));
  // This confirms that QEMU is still alive, since a dead QEMU would seem to have been refused everything.
  await monitor.execute('query-status');
  return { files, network };
}

/** Starts QEMU with a machine that never runs, and has it try to reach files and a listener made for the trial. */
export async function runConfinementTrial(launcher: LaunchConfig, deadlineMs: number): Promise<TrialResult> {
  const folder = makeScratchDirectory();
  try {
    for (const name of ['disk', 'image', 'other']) await writeFile(join(folder, name), name);
    const files = { read: [join(folder, 'image')], write: [join(folder, 'disk')] };
    const { child, ended, terminate, pid, status } = launchQemu(
      launcher,
      trialArguments(GUEST_ARCH, launcher.accelerator),
      files,
      folder,
    );
    const tail = captureOutputTail(child);
    const [, , control] = child.stdio.slice(3) as [Duplex, Duplex, Duplex];
    const observing = probeLimits(new QemuMonitor(control), folder).then(
      async (limits): Promise<ObservedLimits> => ({
        ...limits,
        filter: launcher.filtered && (await hasSeccompFilter(await pid)),
        processes: await hasOwnPidNamespace(await pid),
      }),
    );
    const inTime = await settlesWithin(observing, deadlineMs);
    try {
      if (!inTime) return { failure: `QEMU did not answer in ${deadlineMs / 1000} seconds.`, timedOut: true };
      return { observed: await observing };
    } catch (error) {
      // A QEMU that is exiting gets a second to print its reason.
      const why = (await settlesWithin(ended, 1000)) ? describeVmExit(status(), '') : (error as Error).message;
      return { failure: lastLines(tail(), 2) || why, timedOut: false };
    } finally {
      terminate();
      await ended;
    }
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
