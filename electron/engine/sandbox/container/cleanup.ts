import { lstatSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { getErrorMessage } from '../../../protocol/failure.ts';
import { succeeds } from '../../base/errors.ts';
import type { DiskInventory, InventoryEntry } from './inventory.ts';
import type { ContainerMachines } from './machines.ts';
import { getContainerName, getVolumeName, OWNER_LABEL, parseDiskId, VOLUME_KINDS } from './names.ts';
import type { RecipeImages } from './recipe-image.ts';
import { type DiskRecord, readDiskRecord } from './record.ts';
import { REMOVE_CONTAINER, type Runtime, STOP_AT_ONCE, type Target } from './runtime.ts';

const REMOVAL_DEADLINE_MS = 10 * 60_000;

/** The containers come first, since a runtime removes no volume or image that one still has. */
const KINDS = [
  { list: ['ps', '--all', '--format', '{{.Names}}'], remove: REMOVE_CONTAINER },
  { list: ['volume', 'ls', '--quiet'], remove: ['volume', 'rm'] },
  { list: ['images', '--format', '{{.Repository}}:{{.Tag}}'], remove: ['rmi'] },
];

export interface CleanupOptions {
  inventory: DiskInventory;
  machines: ContainerMachines;
  images: RecipeImages;
  /** The folders whose subfolders are the directories of sandboxes. */
  roots: readonly string[];
  /** Lists the directories that must exist, since the database knows that a container's disk was made for them. */
  listExpected(): string[];
}

/** Throws for a link to nowhere, such as one to a disk that is not plugged in. */
function isPresent(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false }) !== undefined && statSync(path) !== undefined;
}

/**
 * Reads the records from the files, since a sandbox that the database does not know may still hold someone's work. It
 * throws if any directory cannot be read or has been taken away, because a record there would be missed.
 */
function readAllRecords({ roots, listExpected }: CleanupOptions): DiskRecord[] {
  const missing = listExpected().find((directory) => !isPresent(directory));
  if (missing) throw new Error(`Nothing is removed while ${missing} is missing.`);
  const paths = roots.filter(isPresent).flatMap((root) => readdirSync(root).map((name) => join(root, name)));
  return paths.flatMap((path) => (isPresent(path) && readDiskRecord(path)) || []);
}

/** Stops the containers that an earlier engine left running, and removes the disks that no sandbox has any more. */
export class ContainerCleanup {
  readonly #options: CleanupOptions;
  readonly #queue = pLimit(1);
  /** The clean-up's commands that are under way, by the disk that they work on. */
  readonly #working = new Map<string, Promise<unknown>>();

  constructor(options: CleanupOptions) {
    this.#options = options;
  }

  get isBusy(): boolean {
    return this.#queue.activeCount > 0;
  }

  /**
   * Returns a warning for each machine where something is left. The next run tries again: at the latest the hourly sweep
   * of the trash, or the engine's end or start. Only a `thorough` run contacts machines that seem to have nothing to do,
   * and removes old images.
   */
  run(thorough = false): Promise<string[]> {
    return this.#queue(async () => {
      const { inventory } = this.#options;
      const entries = inventory.list();
      if (entries.length === 0) return [];
      const kept = new Set(readAllRecords(this.#options).map(({ id }) => id));
      const isDue = ({ id, owner, mayRun }: InventoryEntry): boolean =>
        owner === inventory.owner && !inventory.isInUse(id) && (mayRun || !kept.has(id));
      const byMachine = Map.groupBy(entries, ({ target }) => JSON.stringify(target));
      const due = [...byMachine.values()].filter((group) => thorough || group.some(isDue));
      const results = await Promise.allSettled(due.map((group) => this.#cleanMachine(group, thorough)));
      return results.flatMap((result) => (result.status === 'rejected' ? [result.reason] : []));
    }).then(
      (errors) => errors.map(describeWarning),
      (error) => [describeWarning(error)],
    );
  }

  /** Resolves when no command of the clean-up works on this disk. Mark the disk as in use first. */
  async settled(id: string): Promise<void> {
    await this.#working.get(id);
  }

  async #cleanMachine(entries: readonly InventoryEntry[], thorough: boolean): Promise<void> {
    const { inventory, machines, images } = this.#options;
    const [{ target }] = entries as [InventoryEntry];
    const { runtime } = await machines.reach(target);
    const filter = ['--filter', `label=${OWNER_LABEL}=${inventory.owner}`];
    const idle = entries.filter(({ id, owner }) => owner === inventory.owner && !inventory.isInUse(id));
    const listIdle = async (list: readonly string[]): Promise<string[]> =>
      (await runtime.list([...list, ...filter])).filter((name) => idle.some(({ id }) => id === parseDiskId(name)));
    const running = await listIdle(['ps', '--format', '{{.Names}}']);
    const found = await Promise.all(KINDS.map(({ list }) => listIdle(list)));
    const failed = new Set<string>();
    for (const name of running) if (!(await this.#work(runtime, STOP_AT_ONCE, name))) failed.add(name);
    // A new disk is protected first by being in use, and then by its record. With an await between these two checks,
    // both could miss it.
    const records = readAllRecords(this.#options);
    const kept = new Set(records.map(({ id }) => id));
    const isLeftover = (id: string | null): boolean => id !== null && !kept.has(id) && !inventory.isInUse(id);
    const leftovers = found.map((names) => names.filter((name) => isLeftover(parseDiskId(name))));
    const gone = idle.filter(({ id }) => isLeftover(id));
    for (const [index, { remove }] of KINDS.entries())
      for (const name of leftovers[index] ?? []) if (!(await this.#work(runtime, remove, name))) failed.add(name);
    const failedIds = new Set([...failed].map(parseDiskId));
    const accounted = await this.#listAccountedFor(idle, found.flat(), target);
    for (const entry of accounted.filter(({ id }) => !failedIds.has(id) && !inventory.isInUse(id))) {
      if (gone.includes(entry)) inventory.delete(entry.id);
      else if (entry.mayRun) inventory.save({ ...entry, mayRun: false });
    }
    if (thorough) await images.removeOld(runtime, new Set(records.map(({ image }) => image.digest)));
    if (failed.size > 0) throw new Error(`${runtime.label} did not stop or remove ${[...failed].join(', ')}.`);
    const inherited = entries.filter(({ id, owner }) => owner !== inventory.owner && !kept.has(id));
    if (thorough) await this.#reportInherited(runtime, inherited);
  }

  /** A disk that was not found counts as absent only if the context still leads to the machine that it was made on. */
  async #listAccountedFor(
    entries: readonly InventoryEntry[],
    names: readonly string[],
    target: Target,
  ): Promise<readonly InventoryEntry[]> {
    const ids = new Set(names.map(parseDiskId));
    const found = entries.filter(({ id }) => ids.has(id));
    if (found.length === entries.length) return entries;
    const { runtime } = await this.#options.machines.reachAnew(target);
    return runtime.target.address === target.address ? entries : found;
  }

  /** These disks were made before the data folder was copied. The original may need them, so they are only named. */
  async #reportInherited(runtime: Runtime, entries: readonly InventoryEntry[]): Promise<void> {
    if (entries.length === 0) return;
    const present = (await runtime.list(['volume', 'ls', '--quiet'])).map(parseDiskId);
    const left = entries.filter(({ id }) => present.includes(id));
    for (const { id } of entries) if (!present.includes(id)) this.#options.inventory.delete(id);
    if (left.length === 0) return;
    const commands = [
      runtime.describeCommand('rm', ...left.map(({ id }) => getContainerName(id))),
      runtime.describeCommand(
        'volume',
        'rm',
        ...left.flatMap(({ id }) => VOLUME_KINDS.map((kind) => getVolumeName(id, kind))),
      ),
    ];
    throw new Error(
      `${runtime.label} has sandboxes from before this data folder was copied or restored. If no other copy needs them, run "${commands.join('" and "')}".`,
    );
  }

  /** Returns false if the command fails. It leaves alone what is not ours, or has come into use. */
  async #work(runtime: Runtime, command: readonly string[], name: string): Promise<boolean> {
    const id = parseDiskId(name);
    if (id === null || this.#options.inventory.isInUse(id)) return true;
    const work = succeeds(runtime.run([...command, name], { deadlineMs: REMOVAL_DEADLINE_MS }));
    this.#working.set(id, work);
    return work.finally(() => this.#working.delete(id));
  }
}

function describeWarning(error: unknown): string {
  return `Containers that are no longer needed may be left. ${getErrorMessage(error)}`;
}
