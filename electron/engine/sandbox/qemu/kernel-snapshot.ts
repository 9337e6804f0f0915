import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { getErrorMessage } from '../../../protocol/failure.ts';
import { settlesWithin, unlessAborted, whileAbortable } from '../../base/abort.ts';
import { captureOutputTail, lastLines } from '../../base/child-process.ts';
import { removeWithRetry } from '../../base/held-files.ts';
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
 * on from that state, which spares it the kernel's start.
 */
export async function saveKernelSnapshot(options: BootOptions, snapshotKey: string): Promise<void> {
  const { plan, directory, signal, deadlineMs } = options;
  const { launcher } = await unlessAborted(chooseConfinement(options.qemu, plan.accelerator, deadlineMs), signal);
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
    parksBeforeDisk: true,
  });
  const { kernel, initrd, root } = plan.image;
  const args = [...taskArguments(plan, { disk, seed }), ...monitorArguments(false)];
  const files = { read: [kernel, initrd, root, seed], write: [disk] };
  const { child, ended, terminate } = launchQemu(launcher, args, files, directory);
  const [link, , control] = child.stdio.slice(3) as [Duplex, Duplex, Duplex];
  // A guest parks once the host's end of the link is closed.
  link.destroy();
  const tail = captureOutputTail(child);
  const monitor = new QemuMonitor(control);
  const saving = waitUntilParked(child).then(() => saveState(monitor, ended, directory, snapshotKey));
  await whileAbortable(signal, terminate, settlesWithin(saving, deadlineMs));
  terminate();
  await ended;
  await saving.catch((error: unknown) => {
    throw new Error(`${getErrorMessage(error)}\n${lastLines(tail(), 4)}`);
  });
  await removeWithRetry(seed);
}
