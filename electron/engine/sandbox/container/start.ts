import { once } from 'node:events';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import { unlessAborted } from '../../base/abort.ts';
import { lastLines } from '../../base/child-process.ts';
import { makePrivateDirectory } from '../../base/files.ts';
import type { ContainerImage } from '../../store/tables/container-settings.ts';
import type { OnStep, Sandbox, StartOptions } from '../sandbox.ts';
import type { ContainerCleanup } from './cleanup.ts';
import { extraAccessFailure, listMemoryArguments, MAX_PROCESSES } from './confinement.ts';
import type { ContainerDisks, ReadyDisk } from './disks.ts';
import type { DiskInventory } from './inventory.ts';
import { DETACH_KEYS } from './link.ts';
import type { ContainerMachine, ContainerMachines } from './machines.ts';
import { getContainerName, newDiskId } from './names.ts';
import { readDiskRecord, writeDiskRecord } from './record.ts';
import { describeMechanism } from './report.ts';
import { LinkStartError, openContainerSandbox } from './sandbox.ts';
import type { ContainerScripts } from './scripts.ts';

const UNKNOWN_LIMIT = 0;
/** runc and crun say one of these when the agent has deleted or broken the container's Python. */
const BROKEN_PROGRAM = /exec: \\?"\/|executable file|exec container process|exec \/\S+: /;
const FOREIGN_MOUNT = /^guesthouse: foreign mount at (\S{1,200})/m;

export interface ContainerParts {
  inventory: DiskInventory;
  machines: ContainerMachines;
  disks: ContainerDisks;
  scripts: ContainerScripts;
  cleanup: ContainerCleanup;
}

/** Where and from what a sandbox is made, if it has no disk yet. The memory holds for one that has, too. */
export interface Placement {
  findMachine(): Promise<ContainerMachine>;
  findImage(machine: ContainerMachine, onProgress: OnStep): Promise<ContainerImage>;
  memoryMb: number;
}

interface OpenDisk extends ReadyDisk {
  machine: ContainerMachine;
  isNew: boolean;
}

async function openDisk(
  { inventory, machines, disks, cleanup }: ContainerParts,
  { findMachine, findImage, memoryMb }: Placement,
  options: StartOptions,
  held: DisposableStack,
): Promise<OpenDisk> {
  const { directory, signal, onProgress } = options;
  const found = readDiskRecord(directory);
  const machine = await unlessAborted(found ? machines.reach(found.target) : findMachine(), signal);
  if (!found) {
    const image = await unlessAborted(findImage(machine, onProgress), signal);
    onProgress('Starting the sandbox');
    const id = newDiskId();
    held.use(inventory.use(id, machine.runtime.target));
    return { machine, ...(await disks.create(machine, { id, image, memoryMb }, options)), isNew: true };
  }
  onProgress('Starting the sandbox');
  const record = await disks.cloneIfInherited(found, directory);
  held.use(inventory.use(record.id, machine.runtime.target));
  await unlessAborted(cleanup.settled(record.id), signal);
  return { machine, ...(await disks.reopen(machine, record, memoryMb, options)), isNew: false };
}

/** The fault is the task's only if its runtime still answers. Repair may then give up parts of the sandbox. */
async function explainFailedStart(
  { machines, disks }: ContainerParts,
  disk: OpenDisk,
  directory: string,
  error: unknown,
): Promise<unknown> {
  const { machine, record, container } = disk;
  const message = getErrorMessage(error);
  // Nothing was installed in a new container, so the chat need not report its loss if it has been removed.
  if (container !== 'kept') writeDiskRecord(directory, { ...record, memoryMb: null });
  if (!(error instanceof LinkStartError) && !BROKEN_PROGRAM.test(message)) return error;
  const mount = FOREIGN_MOUNT.exec(message)?.[1];
  if (mount) {
    // A container keeps its mounts, so another has to be made once the settings are mended.
    if (container !== 'kept') await disks.removeContainer(machine.runtime, record);
    return extraAccessFailure(machine.runtime, `a mount at ${mount}`);
  }
  machines.forget();
  await machines.reach(record.target);
  const said = lastLines(message.replace(/^.*? It said: /, ''), 3).slice(-500);
  return new Failure(
    'container_failed',
    `The container stopped as it started. Try again, or repair the sandbox. It said: ${said}`,
  );
}

/** Starts the sandbox in `options.directory`, and makes its disk first if it has none. */
export async function startContainer(
  parts: ContainerParts,
  placement: Placement,
  options: StartOptions,
): Promise<Sandbox> {
  const { inventory, disks, scripts } = parts;
  const { directory, signal } = options;
  using held = new DisposableStack();
  const disk = await openDisk(parts, placement, options, held);
  const { machine, record, container, isNew } = disk;
  await makePrivateDirectory(directory);
  writeDiskRecord(directory, record);
  signal.throwIfAborted();

  const { runtime, hasLimits } = machine;
  const { id, owner, image, target } = record;
  const name = getContainerName(id);
  const stopContainer = await disks.guard(runtime, name);
  const inUse = held.move();
  let stopping: Promise<void> | undefined;
  const stop = (): Promise<void> => {
    stopping ??= stopContainer()
      .then((isStopped) => inventory.save({ id, owner, target, mayRun: !isStopped }))
      .catch(console.error)
      .finally(() => inUse.dispose());
    return stopping;
  };
  try {
    const [network] = await Promise.all([options.network, container === 'started' || runtime.run(['start', name])]);
    if (hasLimits && record.memoryMb !== placement.memoryMb) {
      // Docker keeps an update when the container stops, and some versions of Podman do not. So from here on, no limit is
      // taken for granted.
      writeDiskRecord(directory, { ...record, memoryMb: UNKNOWN_LIMIT });
      await runtime.run(['update', ...listMemoryArguments(placement.memoryMb), name]);
    }
    const limits = hasLimits ? [] : [placement.memoryMb, MAX_PROCESSES].map(String);
    const link = [
      image.programs.python3,
      ...(await scripts.inline('unpack.py')),
      image.name ? 'project' : 'guesthouse',
    ];
    const packed = await scripts.pack(network.authorities);
    const exec = runtime.spawn(['exec', '--interactive', '--detach-keys', DETACH_KEYS, name, ...link, ...limits]);
    const opening = openContainerSandbox({
      scripts: packed,
      exec,
      ...{ image, network, stop, signal, mechanism: describeMechanism(machine), newDisk: isNew },
    });
    if (container === 'started') {
      // Podman holds a lock while it sets an exec up, and an inspection at that time would slow both.
      await Promise.race([once(exec.stdout, 'readable'), opening]);
      // If the check fails, the container is removed, and that ends the link too.
      await disks.check(runtime, name);
    }
    return await opening;
  } catch (error) {
    await stop();
    throw await explainFailedStart(parts, disk, directory, error);
  }
}
