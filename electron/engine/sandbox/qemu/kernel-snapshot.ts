import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { settlesWithin, whileAbortable } from '../../base/abort.ts';
import { generateKeyPair } from '../link/keys.ts';
import { writeSeed } from '../link/seed.ts';
import { monitorArguments, taskArguments } from './arguments.ts';
import { type BootOptions, waitUntilParked } from './boot.ts';
import { chooseConfinement } from './confinement/choose.ts';
import { launchQemu } from './confinement/launch.ts';
import { createDisk, QCOW2_DISK } from './disk.ts';
import { QemuMonitor } from './monitor.ts';
import { saveState } from './saved-state.ts';

/**
 * Boots a machine up to the point where it would open its disk, and saves it in `directory`. Any task's disk can boot
 * on from that state, which spares it the kernel's start. If the boot fails, no state is saved and nothing is thrown,
 * since the full boot that follows reports the cause.
 */
export async function saveKernelSnapshot(options: BootOptions, snapshotKey: string): Promise<void> {
  const { plan, directory, signal, deadlineMs } = options;
  const { launcher } = await chooseConfinement(options.qemu, plan.accelerator, deadlineMs);
  const [disk, seed] = [join(directory, QCOW2_DISK), join(directory, 'seed.tar')];
  await createDisk(disk);
  await writeSeed(seed, {
    scripts: options.scripts,
    network: { ...options.network, variables: {} },
    // These keys are never used. A machine gets its own when it wakes.
    hostKey: generateKeyPair(),
    clientKey: generateKeyPair(),
    imageDigest: plan.image.digest,
    newDisk: false,
    holdsBeforeDisk: true,
  });
  const { kernel, initrd, root } = plan.image;
  const args = [...taskArguments(plan, disk, seed), ...monitorArguments(false)];
  const files = { read: [kernel, initrd, root, seed], write: [disk] };
  const { child, ended, terminate } = launchQemu(launcher, args, files, directory);
  const [link, , control] = child.stdio.slice(3) as [Duplex, Duplex, Duplex];
  // A guest parks once the host's end of the link is closed.
  link.destroy();
  child.stderr?.resume();
  const monitor = new QemuMonitor(control);
  const saving = waitUntilParked(child).then(() => saveState(monitor, ended, directory, snapshotKey));
  await whileAbortable(signal, terminate, settlesWithin(saving, deadlineMs));
  terminate();
  await Promise.allSettled([saving, ended]);
  await rm(seed);
  signal.throwIfAborted();
}
