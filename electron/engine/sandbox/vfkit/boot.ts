import { existsSync } from 'node:fs';
import { rename, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Client } from 'ssh2';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import { settlesWithin, whileAbortable } from '../../base/abort.ts';
import { makePrivateDirectory } from '../../base/files.ts';
import { connectLink } from '../link/connect.ts';
import { SshSandbox } from '../link/guest.ts';
import { generateKeyPair, type KeyPair } from '../link/keys.ts';
import { writeSeed } from '../link/seed.ts';
import type { MachineBoot } from '../sandbox.ts';
import { GUEST_SCRIPTS, type Sandbox } from '../sandbox.ts';
import { bootStoppedFailure, bootTimeoutFailure, damagedDiskFailure } from '../vm/boot-failures.ts';
import { findGuestDevice } from '../vm/drives.ts';
import { clearRepairRequest, readRepairRequest } from '../vm/repair-request.ts';
import { taskArguments, type VfkitPlan } from './arguments.ts';
import { createDisk, isDiskTruncated, RAW_DISK } from './disk.ts';
import { VfkitProcess } from './process.ts';

export const VFKIT_MECHANISM = 'Apple Virtualization virtual machine (vfkit)';
const HANG_UP_DEADLINE_MS = 15_000;
const RESUME_DEADLINE_MS = 20_000;

/** A running or paused guest, with the keys to log in to it. */
export interface VfkitGuest {
  vfkit: VfkitProcess;
  hostKey: KeyPair;
  clientKey: KeyPair;
  /** The files of its drives, from the fourth on. vfkit cannot add one to a running machine. */
  drives: readonly string[];
}

export interface BootOptions extends MachineBoot {
  vfkit: string;
  plan: VfkitPlan;

  /** Takes ownership of a guest that was suspended. Without this, suspending powers the guest off. */
  onPaused?(guest: VfkitGuest): Promise<void>;
}

function explainBootFailure(inTime: boolean, cause: string, log: string, options: BootOptions): Failure {
  if (!inTime) return bootTimeoutFailure(options.deadlineMs, log);
  if (log.includes('the disk is damaged')) return damagedDiskFailure(options.directory, log);
  const remedy = log.includes('entitlement')
    ? 'This vfkit is not signed with the entitlement com.apple.security.virtualization. Install it again.'
    : 'Check that this computer has free memory and disk space, and run "guesthouse doctor --recheck".';
  return bootStoppedFailure(cause, remedy, log);
}

/** The guest's clock stands still during a pause, and Apple's machine may not set it at boot. */
function setClock(client: Client): Promise<void> {
  return new Promise((resolve, reject) => {
    client.exec(`sh ${GUEST_SCRIPTS}/clock ${(Date.now() / 1000).toFixed(3)}`, (error, channel) => {
      if (error) return reject(error);
      channel.on('error', reject).once('close', resolve).resume().stderr.resume();
    });
  });
}

async function logIn(guest: VfkitGuest, newDisk: boolean, options: BootOptions): Promise<Sandbox> {
  const { vfkit, hostKey, clientKey } = guest;
  const { onPaused } = options;
  const link = await vfkit.dial();
  const hungUp = new Promise((resolve) => link.once('close', resolve));
  const client = await connectLink(link, hostKey, clientKey, vfkit.pid);
  await setClock(client);
  if (link.destroyed) throw new Error('the link closed after the login');

  // A paused guest no longer belongs to this sandbox, and a later sandbox may resume it.
  const handedOver = Promise.withResolvers<void>();
  let state: 'running' | 'stopping' | 'paused' = 'running';
  const powerOff = (): void => {
    if (state === 'paused') return;
    state = 'stopping';
    void vfkit.stop();
  };
  const pause = async (): Promise<void> => {
    try {
      if (!(await settlesWithin(hungUp, HANG_UP_DEADLINE_MS))) throw new Error('the guest kept its link open');
      await vfkit.setState('Pause');
      if (state === 'stopping') return await vfkit.ended;
      state = 'paused';
      await onPaused?.(guest);
      handedOver.resolve();
    } catch (error) {
      console.error(`A machine could not be paused, and boots when next needed: ${getErrorMessage(error)}`);
      await vfkit.stop();
    }
  };
  return new SshSandbox(client, {
    mechanism: VFKIT_MECHANISM,
    packageSources: options.plan.image.sources,
    pid: vfkit.pid,
    newDisk,
    ended: Promise.race([vfkit.ended, handedOver.promise]),
    whyEnded: () => vfkit.whyEnded,
    powerOff,
    save: onPaused && pause,
    attachDrive: async (file) => findGuestDevice(guest.drives, 0, file),
  });
}

/** If resuming fails, this powers the guest off and returns null. */
export async function resumeGuest(guest: VfkitGuest, options: BootOptions): Promise<Sandbox | null> {
  const { vfkit } = guest;
  const resuming = vfkit.setState('Resume').then(() => logIn(guest, false, options));
  const stop = (): void => void vfkit.stop();
  if (!(await whileAbortable(options.signal, stop, settlesWithin(resuming, RESUME_DEADLINE_MS)))) stop();
  try {
    return await resuming;
  } catch (error) {
    await vfkit.stop();
    options.signal.throwIfAborted();
    console.error(`A paused machine did not resume, so it boots instead: ${getErrorMessage(error)}`);
    return null;
  }
}

/** The seed stays attached as a disk, and a guest that restarted itself would obey its order to format again. */
async function wipeSeed(seed: string): Promise<void> {
  await writeFile(seed, Buffer.alloc((await stat(seed)).size), { flag: 'r+', flush: true });
}

export async function bootVfkit(options: BootOptions): Promise<Sandbox> {
  const { plan, directory, scripts, network, signal } = options;
  const folderDrives = (await options.drives) ?? [];
  await makePrivateDirectory(directory);
  // A disk gets its final name only once it has booted, so a disk with that name is never formatted.
  const disk = join(directory, RAW_DISK);
  const newDisk = !existsSync(disk);
  const bootDisk = newDisk ? `${disk}.new` : disk;
  if (newDisk) await createDisk(bootDisk);
  else if (await isDiskTruncated(disk))
    throw explainBootFailure(true, '', 'the disk is damaged: its file is cut short', options);
  const seed = join(directory, 'seed.tar');
  const keys = { hostKey: generateKeyPair(), clientKey: generateKeyPair() };
  await using held = new AsyncDisposableStack();
  held.defer(() => rm(seed, { force: true }));
  const repair = await readRepairRequest(directory);
  await writeSeed(seed, { scripts, network, ...keys, imageDigest: plan.image.digest, newDisk, repair });

  const drives = [...folderDrives, ...(options.listLaterDrives?.() ?? [])];
  const vfkit = await VfkitProcess.start(options.vfkit, (runFolder) =>
    taskArguments(plan, runFolder, bootDisk, seed, drives),
  );
  const stop = (): void => void vfkit.stop();
  const linking = logIn({ vfkit, ...keys, drives }, newDisk, options);
  const inTime = await whileAbortable(signal, stop, settlesWithin(linking, options.deadlineMs));
  try {
    if (!inTime) stop();
    const sandbox = await linking;
    await wipeSeed(seed);
    if (newDisk) await rename(bootDisk, disk);
    if (repair) await clearRepairRequest(directory);
    return sandbox;
  } catch (error) {
    // A vfkit that is exiting gets a second to print its reason.
    await settlesWithin(vfkit.ended, 1000);
    await vfkit.stop();
    signal.throwIfAborted();
    if (error instanceof Failure) throw error;
    const cause = vfkit.status ? `vfkit's exit status was ${vfkit.status}` : getErrorMessage(error);
    throw explainBootFailure(inTime, cause, vfkit.output, options);
  }
}
