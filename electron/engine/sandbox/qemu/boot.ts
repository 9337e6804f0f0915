import type { ChildProcess } from 'node:child_process';
import { mkdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { Failure, messageOf } from '../../../protocol/failure.ts';
import { settlesWithin, unlessAborted, whileAbortable } from '../../base/abort.ts';
import { keepTail, lastLines } from '../lifeline.ts';
import { connectLink } from '../link/connect.ts';
import { LinkedGuest } from '../link/guest.ts';
import { generateKeyPair } from '../link/keys.ts';
import { wakeMessage, writeSeed } from '../link/seed.ts';
import { forgetMending, orderedMending } from '../mending.ts';
import type { GuestNetwork, Sandbox } from '../sandbox.ts';
import { bootStopped, bootTimedOut, diskDamaged, excerptOf } from '../unbooted.ts';
import { WINDOWS_WAYS } from '../windows.ts';
import { type MachinePlan, savingArguments, taskArguments } from './arguments.ts';
import { confinementOf, forgetConfinements, WRAPPER_FAILED } from './confinement/choose.ts';
import { launch, type Status } from './confinement/launch.ts';
import { createDisk, DISK, layersIn } from './disk.ts';
import { whyEnded } from './ending.ts';
import { Monitor } from './monitor.ts';
import { dropState, type SavedState, saveState } from './state.ts';
import { isDiskCutShort } from './truncation.ts';
import { createMarkedDisk, discard, hasBootedDisk, imageFrom, listenForQemu, pathFrom, unmarkDisk } from './windows.ts';

const PARKED = 'guesthouse: parked';
const KILLED =
  'The virtual machine was killed while it started, as happens when memory runs out. Close other heavy programs, then try again.';
const SAVE_DEADLINE_MS = 90_000;
/** QEMU begins each error about a drive with the drive's arguments, so a match on the file's name proves nothing. */
const DAMAGE =
  /the disk is damaged|not in qcow2 format|backing file.*No such file|(?<!\.)qcow2: |Could not read (qcow2|L1)/i;
const OUT_OF_REACH = /Failed to get "[^"]+" lock|Could not open '.*': (Permission denied|Read-only|Too many open)/;

export interface BootOptions {
  qemu: string;
  plan: MachinePlan;
  scripts: string;
  network: GuestNetwork;
  directory: string;
  deadlineMs: number;
  signal: AbortSignal;
  /** Identifies everything that a saved state depends on. It is null if no state can be saved. */
  fit: string | null;
  /** Encrypts the saved state. Only a base snapshot, which holds nothing of the user's, is saved without a key. */
  stateKey?: Buffer;
  onSaved?(): Promise<void>;
}

/** The saved memory to start from, which must match the disk in the machine's directory. */
export interface Waking {
  state: SavedState;
  newDisk: boolean;
}

export function mechanismOf(plan: Pick<MachinePlan, 'accelerator'>): string {
  const how = plan.accelerator === 'tcg' ? 'software emulation' : `hardware acceleration (${plan.accelerator})`;
  return `QEMU virtual machine, ${how}`;
}

function causeOf({ exitCode, signalCode }: Status, error: unknown): string {
  if (exitCode !== null) return `QEMU's exit status was ${exitCode}`;
  return signalCode && signalCode !== 'SIGKILL' ? `QEMU ended with ${signalCode}` : messageOf(error);
}

function bootFailure(inTime: boolean, cause: string, log: string, options: BootOptions): Failure {
  if (!inTime) return bootTimedOut(options.deadlineMs, log);
  if (WRAPPER_FAILED.test(log) || cause.includes('SIGSYS')) {
    forgetConfinements();
    const remedy =
      'Its confinement failed. Try again, and see what "guesthouse doctor" says of that. GUESTHOUSE_CONFINEMENT chooses a weaker one.';
    return bootStopped(cause, remedy, log);
  }
  if (OUT_OF_REACH.test(log)) {
    return new Failure(
      'vm_disk_unreachable',
      `The sandbox's disk in ${options.directory} could not be opened. Close any program that has it open, and check that you may write to it. ${excerptOf(log)}`,
    );
  }
  if (DAMAGE.test(log)) return diskDamaged(options.directory, log);
  const { accelerator } = options.plan;
  let remedy = 'Check that this computer has free memory and disk space, and run "guesthouse doctor".';
  if (accelerator !== 'tcg' && log.toLowerCase().includes(accelerator))
    remedy = `The accelerator (${accelerator}) was refused. Quit other virtual machines, run "guesthouse doctor --recheck", or choose emulation with "guesthouse accelerator tcg".`;
  return bootStopped(cause, remedy, log);
}

function untilParked(child: ChildProcess): Promise<void> {
  return new Promise((resolve, reject) => {
    let said = '';
    child.stdout?.on('data', (text: string) => {
      said = said.slice(-PARKED.length) + text;
      if (said.includes(PARKED)) resolve();
    });
    child.once('close', () => reject(new Error('the guest powered off')));
  });
}

/**
 * Starts the machine in `directory` from the saved state if one is given. Otherwise it boots from its disk, which is
 * created if there is none.
 */
export async function boot(options: BootOptions, waking?: Waking): Promise<Sandbox> {
  const { plan, directory, signal, network, fit } = options;
  const { launcher } = await unlessAborted(confinementOf(options.qemu, plan.accelerator, options.deadlineMs), signal);
  await mkdir(directory, { recursive: true, mode: 0o700 });
  // The disk is about to change, which makes any saved state invalid.
  await dropState(directory);
  // A disk gets its final name only once it has booted, so a disk with that name is never formatted.
  const disk = join(directory, DISK);
  const format = !waking && !hasBootedDisk(directory);
  const bootDisk = format && !WINDOWS_WAYS ? `${disk}.new` : disk;
  const newDisk = waking?.newDisk ?? format;
  if (newDisk) for (const name of await layersIn(directory)) await rm(join(directory, name));
  if (format) await (WINDOWS_WAYS ? createMarkedDisk : createDisk)(bootDisk);
  else if (!waking && (await isDiskCutShort(directory)))
    throw bootFailure(true, '', 'guesthouse: the disk is damaged: its file is cut short', options);
  const mending = await orderedMending(directory);
  const seed = waking ? null : join(directory, 'seed.tar');
  const keys = { hostKey: generateKeyPair(), clientKey: generateKeyPair() };
  if (seed)
    await writeSeed(seed, {
      scripts: options.scripts,
      network,
      ...keys,
      imageDigest: plan.image.digest,
      newDisk,
      mending,
    });

  const dialled = WINDOWS_WAYS && !waking ? await listenForQemu() : null;
  const args = [
    ...taskArguments(
      { ...plan, image: imageFrom(directory, plan.image) },
      pathFrom(directory, bootDisk),
      seed && pathFrom(directory, seed),
      dialled?.address,
    ),
    ...(fit ? savingArguments(Boolean(waking)) : []),
  ];
  const { kernel, initrd, root } = plan.image;
  const layers = (await layersIn(directory)).map((name) => join(directory, name));
  const files = { read: [kernel, initrd, root, ...layers, ...(seed ? [seed] : [])], write: [bootDisk] };
  const { child, ended, cut, pid, status } = launch(launcher, args, files, directory);
  const tail = keepTail(child);
  const [link, , control, incoming] = child.stdio.slice(3) as [Duplex, Duplex, Duplex, Duplex];
  const monitor = fit ? new Monitor(control) : null;
  const linking = (async () => {
    if (waking && monitor) {
      await Promise.all([waking.state.pourInto(incoming), monitor.migrated()]);
      await monitor.ask('cont');
      link.write(wakeMessage({ ...keys, network }));
    }
    return connectLink((await dialled?.accept(ended)) ?? link, keys.hostKey, keys.clientKey, await pid);
  })();

  const save = async (): Promise<void> => {
    if (!monitor || !fit) return;
    const saving = untilParked(child).then(() => saveState(monitor, ended, directory, fit, options.stateKey));
    if (!(await settlesWithin(saving, SAVE_DEADLINE_MS))) cut();
    await saving.then(options.onSaved).catch(async (error: unknown) => {
      console.error(
        `A machine could not be suspended, and boots when next needed: ${messageOf(error)}\n${lastLines(tail(), 4)}`,
      );
      cut();
      await ended;
      await dropState(directory);
    });
  };

  const inTime = await whileAbortable(signal, cut, settlesWithin(linking, options.deadlineMs));
  try {
    if (!inTime) cut();
    const client = await linking;
    if (format && bootDisk !== disk) await rename(bootDisk, disk);
    await unmarkDisk(disk);
    if (mending) await forgetMending(directory);
    return new LinkedGuest(client, {
      mechanism: mechanismOf(plan),
      packageSources: plan.image.sources,
      pid: await pid,
      newDisk,
      ended,
      whyEnded: () => whyEnded(status(), tail()),
      powerOff: cut,
      save: monitor ? save : undefined,
    });
  } catch (error) {
    // A QEMU that is exiting gets a second to print its reason.
    const wasKilled = (await settlesWithin(ended, 1000)) && inTime && status().signalCode === 'SIGKILL';
    cut();
    await ended;
    signal.throwIfAborted();
    if (error instanceof Failure) throw error;
    if (wasKilled) throw new Failure('sandbox_lost', KILLED);
    throw bootFailure(inTime, causeOf(status(), error), tail(), options);
  } finally {
    // Windows cannot delete a file that QEMU has open.
    if (seed) await rm(seed, { force: true }).catch(() => void child.once('exit', () => discard(seed)));
  }
}
