import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { succeeds } from '../../base/errors.ts';
import { makePrivateDirectory } from '../../base/files.ts';
import type { ContainerImage } from '../../store/tables/container-settings.ts';
import type { StartOptions } from '../sandbox.ts';
import {
  type ContainerPlan,
  extraAccessFailure,
  findExtraAccess,
  Inspection,
  listRunArguments,
} from './confinement.ts';
import type { DiskInventory } from './inventory.ts';
import type { ContainerMachine, ContainerMachines } from './machines.ts';
import {
  getCloneTag,
  getContainerName,
  getHelperName,
  getVolumeName,
  newDiskId,
  OWNER_LABEL,
  toDigest,
  VOLUME_FOLDERS,
  VOLUME_KINDS,
  type VolumeKind,
} from './names.ts';
import { hasImage, type RecipeImages } from './recipe-image.ts';
import { type DiskRecord, writeDiskRecord } from './record.ts';
import { REMOVE_CONTAINER, type RunOptions, type Runtime, STOP_AT_ONCE } from './runtime.ts';
import type { ContainerScripts } from './scripts.ts';
import type { Stopper } from './stopper.ts';

const STOP = { deadlineMs: 15_000 };
/** The storage driver vfs copies the whole image. */
const CREATE = { deadlineMs: 600_000 };
const UNLIMITED = { deadlineMs: null };
const HELPER_MEMORY_MB = 1024;

export interface DiskOptions {
  inventory: DiskInventory;
  machines: ContainerMachines;
  images: RecipeImages;
  scripts: ContainerScripts;
  stopper: Stopper;
}

type Listeners = Pick<StartOptions, 'onProgress' | 'onNotice'>;
type Plan = Omit<ContainerPlan, 'owner'>;

function listStopArguments(name: string): string[] {
  return [...STOP_AT_ONCE, name];
}

function listMounts(id: string, prefix = '', suffix = ''): string[] {
  return VOLUME_KINDS.map((kind) => `${getVolumeName(id, kind)}:${prefix}${VOLUME_FOLDERS[kind]}${suffix}`);
}

/** A listing is used, since only its success tells a missing container from a runtime that does not answer. */
async function hasContainer(runtime: Runtime, name: string): Promise<boolean> {
  return (await runtime.list(['ps', '--all', '--format', '{{.Names}}', '--filter', `name=${name}`])).includes(name);
}

async function listMissingVolumes(runtime: Runtime, id: string): Promise<VolumeKind[]> {
  const found = await runtime.list(['volume', 'ls', '--quiet', '--filter', `name=${getContainerName(id)}`]);
  return VOLUME_KINDS.filter((kind) => !found.includes(getVolumeName(id, kind)));
}

async function inspect(runtime: Runtime, name: string): Promise<Inspection> {
  return (await runtime.query(['container', 'inspect', name], z.tuple([Inspection])))[0];
}

function checkIsClosed(runtime: Runtime, inspection: Inspection): void {
  const access = findExtraAccess(inspection, process.env);
  if (access) throw extraAccessFailure(runtime, access);
}

/** A disk whose container is ready for a start. */
export interface ReadyDisk {
  record: DiskRecord;
  /**
   * A container is `kept` from an earlier start, or `new`. A new one of Guesthouse's own image is `started` already, to save
   * time, since only our first process runs in it. The caller must then `check` it before any command.
   */
  container: 'kept' | 'new' | 'started';
}

/** Makes, clones and mends the disks of containers. Whoever calls it has marked the disk as in use. */
export class ContainerDisks {
  readonly #options: DiskOptions;

  constructor(options: DiskOptions) {
    this.#options = options;
  }

  async create(
    machine: ContainerMachine,
    { id, image, memoryMb }: { id: string; image: ContainerImage; memoryMb: number },
    listeners: Listeners,
  ): Promise<ReadyDisk> {
    const { owner } = this.#options.inventory;
    await this.#createVolumes(machine.runtime, id, VOLUME_KINDS);
    const record = { id, owner, target: machine.runtime.target, image, cloneImage: null, memoryMb: null };
    return this.#createContainer(machine, record, memoryMb, listeners);
  }

  /** Makes a disk's container ready to start, and replaces whatever part of the disk the user has removed. */
  async reopen(
    machine: ContainerMachine,
    record: DiskRecord,
    memoryMb: number,
    listeners: Listeners,
  ): Promise<ReadyDisk> {
    const { runtime } = machine;
    const name = getContainerName(record.id);
    const reopened = { ...record, target: runtime.target };
    const inspection = await inspect(runtime, name).catch(async (error) => {
      if (await hasContainer(runtime, name)) throw error;
    });
    if (inspection) {
      // After a dropped connection, the commands of the last start may still be running.
      if (inspection.State.Running) await runtime.run(listStopArguments(name), STOP);
      checkIsClosed(runtime, inspection);
      return { record: reopened, container: 'kept' };
    }
    const missing = await listMissingVolumes(runtime, record.id);
    if (missing.length > 0) {
      await this.#checkIsSameMachine(record);
      await this.#createVolumes(runtime, record.id, missing);
      listeners.onNotice(
        `This sandbox's files had been removed from ${runtime.label}, so installed programs, ignored files and its home folder may be gone. The collected changes are kept.`,
      );
    } else if (record.memoryMb !== null) {
      listeners.onNotice(
        `This sandbox's container had been removed from ${runtime.label}, so installed programs may be gone. The copies of your folders and its home folder are kept.`,
      );
    }
    return this.#createContainer(machine, reopened, memoryMb, listeners);
  }

  /** Makes a disk like `from` on the same machine, and writes its record in `directory`. */
  async clone(from: DiskRecord, directory: string): Promise<DiskRecord> {
    const { inventory, machines, scripts } = this.#options;
    const machine = await machines.reach(from.target);
    const { runtime } = machine;
    const [id, source] = [newDiskId(), getContainerName(from.id)];
    using _inUse = inventory.use(id, runtime.target);
    // A runtime would make up a volume that is missing, and the clone would pass for a copy.
    if ((await listMissingVolumes(runtime, from.id)).length > 0) {
      await this.#checkIsSameMachine(from);
      throw new Failure('sync_failed', `The sandbox's files have been removed from ${runtime.label}.`);
    }
    let { cloneImage } = from;
    if (await hasContainer(runtime, source)) {
      // Another data folder's container is not ours to stop.
      if (from.owner === inventory.owner) await runtime.run(listStopArguments(source), STOP);
      const label = `LABEL ${OWNER_LABEL}=${inventory.owner}`;
      const output = await runtime.run(['commit', '--change', label, source, getCloneTag(id)], UNLIMITED);
      cloneImage = toDigest(output.split('\n').at(-1) ?? '');
    } else if (cloneImage && (await hasImage(runtime, cloneImage))) {
      // The image would otherwise go with the disk that it was made for.
      await runtime.run(['tag', cloneImage, getCloneTag(id)]);
    }
    await this.#createVolumes(runtime, id, VOLUME_KINDS);
    const command: Plan['command'] = [from.image.programs.python3, ...(await scripts.inline('copy_volumes.py'))];
    const volumes = [...listMounts(from.id, '/from', ':ro'), ...listMounts(id, '/to')];
    // The plain image is used, since the agent may have broken the programs of its own.
    await this.#runHelper(machine, id, { image: from.image.digest, volumes, command }, { input: 'open', ...UNLIMITED });
    const record = { ...from, id, owner: inventory.owner, target: runtime.target, cloneImage, memoryMb: null };
    await makePrivateDirectory(directory);
    writeDiskRecord(directory, record);
    return record;
  }

  /**
   * Returns a disk that this data folder may change. If the folder is a copy, the original may still need the recorded
   * disk, so the task goes on in a clone.
   */
  async cloneIfInherited(record: DiskRecord, directory: string): Promise<DiskRecord> {
    return record.owner === this.#options.inventory.owner ? record : this.clone(record, directory);
  }

  /** Removes what was installed on a disk since it was made or cloned, and returns its record. */
  async removeContainer(runtime: Runtime, record: DiskRecord): Promise<DiskRecord> {
    const name = getContainerName(record.id);
    if (await hasContainer(runtime, name)) await runtime.run([...REMOVE_CONTAINER, name], UNLIMITED);
    return { ...record, memoryMb: null };
  }

  /** Removes all of a disk but the copies, and returns its record. */
  async resetSystem(record: DiskRecord): Promise<DiskRecord> {
    const { runtime } = await this.#options.machines.reach(record.target);
    const emptied = await this.removeContainer(runtime, record);
    if (!(await listMissingVolumes(runtime, record.id)).includes('home')) {
      await runtime.run(['volume', 'rm', getVolumeName(record.id, 'home')], UNLIMITED);
      await this.#createVolumes(runtime, record.id, ['home']);
    }
    return { ...emptied, cloneImage: null };
  }

  /** Runs a command in a throwaway container of an image, and returns what it prints. */
  async runInImage(machine: ContainerMachine, image: string, command: Plan['command']): Promise<string> {
    const id = newDiskId();
    using _inUse = this.#options.inventory.use(id, machine.runtime.target);
    return await this.#runHelper(machine, id, { image, volumes: [], command }, {});
  }

  /** Reads a new container's settings back, and removes it if the runtime has given it more than was asked for. */
  async check(runtime: Runtime, name: string): Promise<void> {
    try {
      checkIsClosed(runtime, await inspect(runtime, name));
    } catch (error) {
      await succeeds(runtime.run(listStopArguments(name), STOP));
      await succeeds(runtime.run([...REMOVE_CONTAINER, name]));
      throw error;
    }
  }

  /** Has the container stopped if the engine dies. The result stops it now, and resolves to whether that is certain. */
  async guard(runtime: Runtime, name: string): Promise<() => Promise<boolean>> {
    const watch = await this.#options.stopper.watch(runtime.buildCommand(listStopArguments(name)));
    return async () => {
      const isStopped = await succeeds(runtime.run(listStopArguments(name), STOP));
      watch[Symbol.dispose]();
      return isStopped;
    };
  }

  async #runHelper(
    machine: ContainerMachine,
    id: string,
    plan: Omit<Plan, 'name' | 'memoryMb'>,
    options: RunOptions,
  ): Promise<string> {
    const { runtime } = machine;
    const name = getHelperName(id);
    await this.#make(machine, ['create', '--interactive'], { ...plan, name, memoryMb: HELPER_MEMORY_MB });
    await this.check(runtime, name);
    const stop = await this.guard(runtime, name);
    try {
      return await runtime.run(['start', '--attach', '--interactive', name], options);
    } finally {
      await stop();
      await succeeds(runtime.run([...REMOVE_CONTAINER, name]));
    }
  }

  async #createVolumes(runtime: Runtime, id: string, kinds: readonly VolumeKind[]): Promise<void> {
    const create = ['volume', 'create', '--label', `${OWNER_LABEL}=${this.#options.inventory.owner}`];
    await Promise.all(kinds.map((kind) => runtime.run([...create, getVolumeName(id, kind)])));
  }

  async #make(machine: ContainerMachine, command: readonly string[], plan: Plan): Promise<void> {
    const { owner } = this.#options.inventory;
    await machine.runtime.run([...command, ...listRunArguments(machine, { ...plan, owner })], CREATE);
  }

  async #createContainer(
    machine: ContainerMachine,
    record: DiskRecord,
    memoryMb: number,
    listeners: Listeners,
  ): Promise<ReadyDisk> {
    const { id, image, cloneImage } = record;
    const digest = cloneImage ?? image.digest;
    const command: Plan['command'] = [image.programs.python3, ...(await this.#options.scripts.inline('init.py'))];
    const plan = { name: getContainerName(id), image: digest, memoryMb, volumes: listMounts(id), command };
    const isTrusted = cloneImage === null && image.name === null;
    try {
      await this.#make(machine, isTrusted ? ['run', '--detach'] : ['create'], plan);
      if (!isTrusted) await this.check(machine.runtime, plan.name);
      return { record: { ...record, memoryMb }, container: isTrusted ? 'started' : 'new' };
    } catch (error) {
      if (await hasImage(machine.runtime, digest).catch(() => true)) throw error;
      const replaced = await this.#replaceImage(machine, record, listeners);
      if ((replaced.cloneImage ?? replaced.image.digest) === digest && !(await hasImage(machine.runtime, digest)))
        throw error;
      return this.#createContainer(machine, replaced, memoryMb, listeners);
    }
  }

  /** Finds another image for a disk whose image the user has removed. A project's own is never replaced by its tag. */
  async #replaceImage(machine: ContainerMachine, record: DiskRecord, listeners: Listeners): Promise<DiskRecord> {
    const { label } = machine.runtime;
    const { name, digest } = record.image;
    if (record.cloneImage) {
      listeners.onNotice(`This sandbox's image had been removed from ${label}, so installed programs are gone.`);
      return { ...record, cloneImage: null };
    }
    if (name === null) return { ...record, image: await this.#options.images.ensure(machine, listeners.onProgress) };
    throw new Failure(
      'container_unavailable',
      `${label} no longer has the image ${name} as it was pinned (${digest}). Put it back, or pin what has that name now with "guesthouse containers set TASK --image ${name}" and reset the sandbox.`,
    );
  }

  /** A disk that is not found counts as lost only if the search was made on its own machine. */
  async #checkIsSameMachine({ target }: DiskRecord): Promise<void> {
    const { runtime } = await this.#options.machines.reachAnew(target);
    if (runtime.target.address === target.address) return;
    throw new Failure(
      'container_unavailable',
      `This sandbox is at ${target.address}, but ${runtime.label} now leads to ${runtime.target.address}. Point it back, or reset the sandbox.`,
    );
  }
}
