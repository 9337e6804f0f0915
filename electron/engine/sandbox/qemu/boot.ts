import type { ChildProcess } from 'node:child_process';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import { settlesWithin, unlessAborted, whileAbortable } from '../../base/abort.ts';
import { captureOutputTail, lastLines } from '../../base/child-process.ts';
import { makePrivateDirectory } from '../../base/files.ts';
import { removeWithRetry, renameWithRetry } from '../../base/held-files.ts';
import { USE_WINDOWS_FALLBACKS } from '../../base/windows.ts';
import { awaitGreeting, connectLink } from '../link/connect.ts';
import { SshSandbox } from '../link/guest.ts';
import { generateKeyPair } from '../link/keys.ts';
import { buildWakeMessage, writeSeed } from '../link/seed.ts';
import type { MachineBoot, Sandbox } from '../sandbox.ts';
import { bootStoppedFailure, bootTimeoutFailure, damagedDiskFailure, formatLogExcerpt } from '../vm/boot-failures.ts';
import { findGuestDevice } from '../vm/drives.ts';
import { describeVmExit } from '../vm/exit-reason.ts';
import { clearRepairRequest, readRepairRequest } from '../vm/repair-request.ts';
import { type MachinePlan, monitorArguments, SPARE_PLACE, taskArguments } from './arguments.ts';
import { chooseConfinement, clearConfinementCache, WRAPPER_FAILED } from './confinement/choose.ts';
import { type ExitStatus, launchQemu } from './confinement/launch.ts';
import { createDisk, listLayers, QCOW2_DISK } from './disk.ts';
import { createDriveAttacher, insertDrives, warmUpUntil } from './insert-drives.ts';
import { QemuMonitor } from './monitor.ts';
import { deleteSavedState, type SavedState, saveState } from './saved-state.ts';
import { isDiskTruncated } from './truncation.ts';
import {
  createMarkedDisk,
  hasBootedDisk,
  listenForQemu,
  toQemuImagePaths,
  toQemuPath,
  tryUnlink,
  unmarkDisk,
} from './windows.ts';

const PARKED_MESSAGE = 'guesthouse: parked';
const KILLED_MESSAGE =
  'The virtual machine was killed while it started, as happens when memory runs out. Close other heavy programs, then try again.';
const SAVE_DEADLINE_MS = 90_000;
/** QEMU begins each error about a drive with the drive's arguments, so a match on the file's name proves nothing. */
const DISK_DAMAGED_PATTERN =
  /the disk is damaged|not in qcow2 format|backing file.*No such file|(?<!\.)qcow2: |Could not read (qcow2|L1)/i;
const DISK_UNREACHABLE_PATTERN =
  /Failed to get "[^"]+" lock|Could not open '.*': (Permission denied|Read-only|Too many open)/;

export interface BootOptions extends MachineBoot {
  qemu: string;
  plan: MachinePlan;

  /** Identifies everything that a saved state depends on. It is null if no state can be saved. */
  snapshotKey: string | null;
  /** Encrypts the saved state. Only the shared snapshots, which hold nothing of the user's, are saved without a key. */
  encryptionKey?: Buffer;
  onSaved?(): Promise<void>;
}

export interface WakeOptions {
  state: SavedState;
  /**
   * The machine's `own` state and a `base` snapshot must match the disk in the machine's directory. A `kernel` snapshot
   * has not opened a disk yet, and goes with any.
   */
  kind: 'own' | 'base' | 'kernel';
}

export function describeMechanism(plan: Pick<MachinePlan, 'accelerator'>): string {
  const how = plan.accelerator === 'tcg' ? 'software emulation' : `hardware acceleration (${plan.accelerator})`;
  return `QEMU virtual machine, ${how}`;
}

function describeExitCause({ exitCode, signalCode }: ExitStatus, error: unknown): string {
  if (exitCode !== null) return `QEMU's exit status was ${exitCode}`;
  return signalCode && signalCode !== 'SIGKILL' ? `QEMU ended with ${signalCode}` : getErrorMessage(error);
}

function explainBootFailure(inTime: boolean, cause: string, log: string, options: BootOptions): Failure {
  if (!inTime) return bootTimeoutFailure(options.deadlineMs, log);
  if (WRAPPER_FAILED.test(log) || cause.includes('SIGSYS')) {
    clearConfinementCache();
    const remedy =
      'Its confinement failed. Try again, and see what "guesthouse doctor" says of that. GUESTHOUSE_CONFINEMENT chooses a weaker one.';
    return bootStoppedFailure(cause, remedy, log);
  }
  if (DISK_UNREACHABLE_PATTERN.test(log)) {
    return new Failure(
      'vm_disk_unreachable',
      `The sandbox's disk in ${options.directory} could not be opened. Close any program that has it open, and check that you may write to it. ${formatLogExcerpt(log)}`,
    );
  }
  if (DISK_DAMAGED_PATTERN.test(log)) return damagedDiskFailure(options.directory, log);
  const { accelerator } = options.plan;
  let remedy = 'Check that this computer has free memory and disk space, and run "guesthouse doctor".';
  if (accelerator !== 'tcg' && log.toLowerCase().includes(accelerator))
    remedy = `The accelerator (${accelerator}) was refused. Quit other virtual machines, run "guesthouse doctor --recheck", or choose emulation with "guesthouse accelerator tcg".`;
  return bootStoppedFailure(cause, remedy, log);
}

export function waitUntilParked(child: ChildProcess): Promise<void> {
  return new Promise((resolve, reject) => {
    let output = '';
    child.stdout?.on('data', (text: string) => {
      output = output.slice(-PARKED_MESSAGE.length) + text;
      if (output.includes(PARKED_MESSAGE)) resolve();
    });
    child.once('close', () => reject(new Error('the guest powered off')));
  });
}

/**
 * Starts the machine in `directory` from the saved state if one is given. Otherwise it boots from its disk, which is
 * created if there is none.
 */
export async function bootQemu(options: BootOptions, waking?: WakeOptions): Promise<Sandbox> {
  const { plan, directory, signal, network, snapshotKey } = options;
  // A new machine wakes while its drives are being written. Any other must have them from the start.
  const takesDrivesLater = waking?.kind === 'base';
  const drives = takesDrivesLater ? [] : ((await options.drives) ?? []);
  const { launcher } = await unlessAborted(
    chooseConfinement(options.qemu, plan.accelerator, options.deadlineMs),
    signal,
  );
  await makePrivateDirectory(directory);
  // The disk is about to change, which makes any saved state invalid.
  await deleteSavedState(directory);
  // A disk gets its final name only once it has booted, so a disk with that name is never formatted.
  const disk = join(directory, QCOW2_DISK);
  const needsFormat = !waking && !hasBootedDisk(directory);
  const bootDisk = needsFormat && !USE_WINDOWS_FALLBACKS ? `${disk}.new` : disk;
  const newDisk = needsFormat || waking?.kind === 'base';
  const mountsDisk = !waking || waking.kind === 'kernel';
  if (newDisk) for (const name of await listLayers(directory)) await removeWithRetry(join(directory, name));
  if (needsFormat) await (USE_WINDOWS_FALLBACKS ? createMarkedDisk : createDisk)(bootDisk);
  else if (mountsDisk && (await isDiskTruncated(directory)))
    throw explainBootFailure(true, '', 'guesthouse: the disk is damaged: its file is cut short', options);
  const repair = await readRepairRequest(directory);
  const seed = waking ? null : join(directory, 'seed.tar');
  const keys = { hostKey: generateKeyPair(), clientKey: generateKeyPair() };
  if (seed)
    await writeSeed(seed, {
      scripts: options.scripts,
      network,
      ...keys,
      imageDigest: plan.image.digest,
      newDisk,
      repair,
    });

  const tcpLink = USE_WINDOWS_FALLBACKS && !waking ? await listenForQemu() : null;
  const toPath = (file: string): string => toQemuPath(directory, file);
  // A machine that can be saved has a monitor, through which it takes these when they are needed.
  const laterDrives = snapshotKey ? [] : (options.listLaterDrives?.() ?? []);
  const args = [
    ...taskArguments(
      { ...plan, image: toQemuImagePaths(directory, plan.image) },
      {
        disk: toPath(bootDisk),
        seed: seed && toPath(seed),
        drives: drives.map(toPath),
        laterDrives: laterDrives.map(toPath),
      },
      tcpLink?.address,
    ),
    ...(snapshotKey ? monitorArguments(Boolean(waking)) : []),
  ];
  const { kernel, initrd, root } = plan.image;
  const layers = (await listLayers(directory)).map((name) => join(directory, name));
  const read = [kernel, initrd, root, ...layers, ...drives, ...laterDrives, ...(seed ? [seed] : [])];
  const files = { read, write: [bootDisk] };
  const { child, ended, terminate, pid, status } = launchQemu(launcher, args, files, directory);
  const tail = captureOutputTail(child);
  const [link, , control, incoming] = child.stdio.slice(3) as [Duplex, Duplex, Duplex, Duplex];
  const monitor = snapshotKey ? new QemuMonitor(control) : null;
  const linking = (async () => {
    if (waking && monitor) {
      await Promise.all([waking.state.writeTo(incoming), monitor.waitForMigration()]);
      await monitor.execute('cont');
      link.write(buildWakeMessage({ ...keys, network }));
      // A kernel snapshot greets when it wakes, and again when its boot has reached sshd.
      if (mountsDisk) await awaitGreeting(link);
    }
    return connectLink((await tcpLink?.accept(ended)) ?? link, keys.hostKey, keys.clientKey, await pid);
  })();

  const save = async (): Promise<void> => {
    if (!monitor || !snapshotKey) return;
    const saving = waitUntilParked(child).then(() =>
      saveState(monitor, ended, directory, snapshotKey, options.encryptionKey),
    );
    if (!(await settlesWithin(saving, SAVE_DEADLINE_MS))) terminate();
    await saving.then(options.onSaved).catch(async (error: unknown) => {
      console.error(
        `A machine could not be suspended, and boots when next needed: ${getErrorMessage(error)}\n${lastLines(tail(), 4)}`,
      );
      terminate();
      await ended;
      await deleteSavedState(directory);
    });
  };

  const inTime = await whileAbortable(signal, terminate, settlesWithin(linking, options.deadlineMs));
  try {
    if (!inTime) terminate();
    const client = await linking;
    if (needsFormat && bootDisk !== disk) await renameWithRetry(bootDisk, disk);
    await unmarkDisk(disk);
    if (repair) await clearRepairRequest(directory);
    const sandbox = new SshSandbox(client, {
      mechanism: describeMechanism(plan),
      packageSources: plan.image.sources,
      pid: await pid,
      newDisk,
      ended,
      whyEnded: () => describeVmExit(status(), tail()),
      powerOff: terminate,
      save: monitor ? save : undefined,
      attachDrive: monitor
        ? createDriveAttacher(monitor)
        : async (file) => findGuestDevice(laterDrives, SPARE_PLACE, file),
    });
    if (takesDrivesLater && monitor && options.drives)
      await insertDrives(monitor, await warmUpUntil(sandbox, options.drives));
    return sandbox;
  } catch (error) {
    // A QEMU that is exiting gets a second to print its reason.
    const wasKilled =
      (await settlesWithin(ended, signal.aborted ? 0 : 1000)) && inTime && status().signalCode === 'SIGKILL';
    terminate();
    await ended;
    signal.throwIfAborted();
    if (error instanceof Failure) throw error;
    if (wasKilled) throw new Failure('sandbox_lost', KILLED_MESSAGE);
    throw explainBootFailure(inTime, describeExitCause(status(), error), tail(), options);
  } finally {
    // Windows cannot delete a file that QEMU has open.
    if (seed) await rm(seed, { force: true }).catch(() => void child.once('exit', () => tryUnlink(seed)));
  }
}
