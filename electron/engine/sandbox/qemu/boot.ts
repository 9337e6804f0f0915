import { existsSync } from 'node:fs';
import { mkdir, open, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { Failure, messageOf } from '../../../protocol/failure.ts';
import { settlesWithin, whileAbortable } from '../deadline.ts';
import { keepTail, lastLines, spawnTethered } from '../lifeline.ts';
import { connectLink } from '../link/connect.ts';
import { LinkedGuest } from '../link/guest.ts';
import { generateKeyPair } from '../link/keys.ts';
import { writeSeed } from '../link/seed.ts';
import type { GuestNetwork, Sandbox } from '../sandbox.ts';
import { type MachinePlan, taskArguments } from './arguments.ts';

/** Sparse: it takes only the room that is used. */
const DISK_BYTES = 64 * 1024 ** 3;

export interface BootOptions {
  qemu: string;
  plan: MachinePlan;
  scripts: string;
  network: GuestNetwork;
  directory: string;
  deadlineMs: number;
  signal: AbortSignal;
}

export function mechanismOf(plan: Pick<MachinePlan, 'accelerator'>): string {
  const how = plan.accelerator === 'tcg' ? 'software emulation' : `hardware acceleration (${plan.accelerator})`;
  return `QEMU virtual machine, ${how}`;
}

function bootFailure(inTime: boolean, cause: string, log: string, options: BootOptions): Failure {
  const excerpt = `Its last output:\n${lastLines(log, 8) || '(none)'}`;
  if (!inTime) {
    return new Failure(
      'vm_boot_timeout',
      `The virtual machine did not finish starting in ${options.deadlineMs / 1000} seconds. Close other heavy ` +
        `programs and try again, or allow more time with GUESTHOUSE_BOOT_SECONDS. ${excerpt}`,
    );
  }
  const { accelerator } = options.plan;
  let remedy = 'Check that this computer has free memory and disk space, and run "guesthouse doctor".';
  if (log.includes('the disk is damaged')) {
    remedy = `Its disk is damaged. Delete ${join(options.directory, 'disk.img')} to get a new one: the chat and the collected changes are kept.`;
  } else if (accelerator !== 'tcg' && log.toLowerCase().includes(accelerator)) {
    remedy = `The accelerator (${accelerator}) was refused. Quit other virtual machines, or run "guesthouse doctor --recheck".`;
  }
  return new Failure('vm_boot_failed', `The virtual machine stopped while starting (${cause}). ${remedy} ${excerpt}`);
}

export async function boot(options: BootOptions): Promise<Sandbox> {
  const { plan, directory, signal } = options;
  await mkdir(directory, { recursive: true, mode: 0o700 });
  // A disk gets its name only once it has booted, so a disk of that name is never formatted.
  const disk = join(directory, 'disk.img');
  const newDisk = !existsSync(disk);
  const bootDisk = newDisk ? `${disk}.new` : disk;
  if (newDisk) {
    await using file = await open(bootDisk, 'w', 0o600);
    await file.truncate(DISK_BYTES);
  }
  const seed = join(directory, 'seed.tar');
  const [hostKey, clientKey] = [generateKeyPair(), generateKeyPair()];
  await writeSeed(seed, {
    scripts: options.scripts,
    network: options.network,
    hostKey,
    clientKey,
    imageDigest: plan.image.digest,
    newDisk,
  });

  const { child, ended, cut } = spawnTethered(options.qemu, taskArguments(plan, bootDisk, seed), 'KILL', {
    env: { PATH: process.env.PATH },
  });
  const tail = keepTail(child);
  const linking = connectLink(child.stdio[3] as Duplex, hostKey, clientKey, child.pid ?? 0);
  const inTime = await whileAbortable(signal, cut, settlesWithin(linking, options.deadlineMs));
  try {
    if (!inTime) cut();
    const client = await linking;
    if (newDisk) await rename(bootDisk, disk);
    return new LinkedGuest(client, {
      mechanism: mechanismOf(plan),
      packageSources: plan.image.sources,
      pid: child.pid ?? 0,
      newDisk,
      ended,
      powerOff: cut,
    });
  } catch (error) {
    // A QEMU that is on its way out still has its reason to print.
    await settlesWithin(ended, 1000);
    cut();
    await ended;
    signal.throwIfAborted();
    if (error instanceof Failure) throw error;
    const cause = child.exitCode === null ? messageOf(error) : `QEMU's exit status was ${child.exitCode}`;
    throw bootFailure(inTime, cause, tail(), options);
  } finally {
    await rm(seed, { force: true });
  }
}
