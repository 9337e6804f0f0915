import { join } from 'node:path';
import type { ContainerSettings } from '../../../protocol/containers.ts';
import type { SandboxDiagnosis } from '../../../protocol/doctor.ts';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import type { IsolationReport } from '../../../protocol/isolation.ts';
import type { Database } from '../../store/database.ts';
import {
  type ContainerImage,
  readContainerSettings,
  type StoredContainerSettings,
} from '../../store/tables/container-settings.ts';
import type { ImageStore } from '../image/images.ts';
import type { Backend, OnStep, RepairKind, SandboxSelector } from '../sandbox.ts';
import { readSandboxSize } from '../vm/size.ts';
import { type CleanupOptions, ContainerCleanup } from './cleanup.ts';
import { ContainerDisks } from './disks.ts';
import { DiskInventory } from './inventory.ts';
import { type ContainerMachine, ContainerMachines } from './machines.ts';
import { findMachineName, findProjectImage } from './placement.ts';
import { pinProjectImage } from './project-image.ts';
import { findArchMismatch, hasImage, RecipeImages } from './recipe-image.ts';
import { findDiskRecord, readDiskRecord, writeDiskRecord } from './record.ts';
import { describeMechanism, listLimits, UNKNOWN_MECHANISM } from './report.ts';
import { ContainerScripts } from './scripts.ts';
import { type ContainerParts, type Placement, startContainer } from './start.ts';
import { Stopper } from './stopper.ts';

/** A container's memory is a limit, and nothing is set aside for it. */
const CAPACITY = 64;

export interface ContainersOptions {
  db: Database;
  /** The VM's images, from which the containers' own is made. */
  images: ImageStore;
  /** Holds dist/ and vm-images/. */
  appRoot: string;
  cache: string;
  /** The folders whose subfolders are the directories of sandboxes. */
  roots: readonly string[];
  listExpected: CleanupOptions['listExpected'];
}

/**
 * The back end for containers. Unlike the others it depends on whose sandbox is meant: one that exists stays on its
 * machine and its image, and a new one is placed by its project's settings.
 */
export class Containers {
  readonly #options: ContainersOptions;
  readonly #parts: ContainerParts;
  readonly #images: RecipeImages;

  constructor(options: ContainersOptions) {
    const { db, appRoot, cache, roots, listExpected } = options;
    const inventory = new DiskInventory(join(db.directory, 'containers'));
    const machines = new ContainerMachines();
    const images = new RecipeImages(options.images, cache);
    const scripts = new ContainerScripts(join(appRoot, 'vm-images'));
    const stopper = new Stopper(join(appRoot, 'dist', 'stopper-main.js'), join(inventory.folder, 'stopper.lock'));
    const disks = new ContainerDisks({ inventory, machines, images, scripts, stopper });
    const cleanup = new ContainerCleanup({ inventory, machines, images, roots, listExpected });
    this.#options = options;
    this.#images = images;
    this.#parts = { inventory, machines, disks, scripts, cleanup };
  }

  /** Whether a clean-up is under way. */
  get isBusy(): boolean {
    return this.#parts.cleanup.isBusy;
  }

  /** A reader of documents needs the programs of Guesthouse's image, so it has that wherever that can run. */
  getBackend(selector: SandboxSelector, purpose: 'task' | 'reader' = 'task'): Backend {
    const { db } = this.#options;
    return {
      capacity: CAPACITY,
      get machineName() {
        return findMachineName(db, selector);
      },
      findProblem: () =>
        this.#place(selector, purpose)
          .findMachine()
          .then(() => null, getErrorMessage),
      start: (options) =>
        this.#forgetMachinesOnFailure(startContainer(this.#parts, this.#place(selector, purpose), options)),
      clone: (from, to) => this.#forgetMachinesOnFailure(this.#clone(from, to)),
      repair: (directory, kind) => this.#repair(directory, kind),
      findMismatch: (directory) => this.#findMismatch(selector, directory),
      prepare: (onProgress) => this.prepare(selector, onProgress),
      measureImages: async () => ({ images: 0, oldImages: 0 }),
      diagnose: () => this.#diagnose(selector),
    };
  }

  /** Returns the sandbox's image, once its machine has it. */
  async prepare(selector: SandboxSelector, onProgress: OnStep): Promise<ContainerImage> {
    const machine = await this.#place(selector, 'task').findMachine();
    return findProjectImage(this.#options.db, selector) ?? this.#images.ensure(machine, onProgress);
  }

  /** Returns a project's settings with these changes, or throws if no sandbox could start with them. It saves nothing. */
  async tryChanges(project: string | undefined, changes: Partial<ContainerSettings>): Promise<StoredContainerSettings> {
    const { machines, disks } = this.#parts;
    const { image: name, ...rest } = changes;
    const before = readContainerSettings(this.#options.db, project);
    const settings = { ...before, ...(name === null && { image: null }), ...rest };
    // A runtime that was only found for the earlier machine is no choice of the user's.
    if (rest.runtime === undefined && settings.machine !== before.machine && before.machine !== null)
      settings.runtime = null;
    // Going back to the defaults must work even where no runtime does.
    if (!name && !settings.image && !settings.machine && !settings.runtime) return settings;
    machines.forget();
    const machine = await machines.choose(settings);
    const { runtime } = machine;
    if (name) {
      const current = await this.#options.images.current();
      const sources = typeof current === 'string' ? [] : current.sources;
      settings.image = await pinProjectImage(machine, name, sources, (digest, command) =>
        disks.runInImage(machine, digest, command),
      );
    }
    const problem = await this.#findImageProblem(machine, settings.image);
    if (problem) throw new Failure('container_unavailable', problem);
    // A machine's name and an image's digest each belong to one runtime.
    return settings.machine || settings.image ? { ...settings, runtime: runtime.target.runtime } : settings;
  }

  /** Stops and removes what is left over. It never rejects, and returns a warning for each machine where that failed. */
  cleanUp(thorough = false): Promise<string[]> {
    return this.#parts.cleanup.run(thorough);
  }

  cleanUpSoon(): void {
    void this.cleanUp().then((warnings) => {
      for (const warning of warnings) console.error(warning);
    });
  }

  #place(selector: SandboxSelector, purpose: 'task' | 'reader'): Placement {
    const { db } = this.#options;
    const { machines } = this.#parts;
    const settings = readContainerSettings(db, selector.project);
    const [target, own] = [findDiskRecord(selector.directory)?.target, findProjectImage(this.#options.db, selector)];
    return {
      memoryMb: settings.memoryMb ?? readSandboxSize(db).memoryMb,
      findMachine: () => (target ? machines.reach(target) : machines.choose(settings)),
      findImage: async (machine, onProgress) => {
        if (own && (purpose === 'task' || findArchMismatch(machine))) return own;
        return this.#images.recall(machine, onProgress);
      },
    };
  }

  async #forgetMachinesOnFailure<T>(work: Promise<T>): Promise<T> {
    try {
      return await work;
    } catch (error) {
      this.#parts.machines.forget();
      this.cleanUpSoon();
      throw error;
    }
  }

  async #clone(from: string, to: string): Promise<void> {
    const record = readDiskRecord(from);
    // A sandbox that never started has nothing to copy.
    if (record) await this.#parts.disks.clone(record, to);
  }

  /** A container has no file system of its own to check. */
  async #repair(directory: string, kind: RepairKind): Promise<void> {
    const { disks } = this.#parts;
    const found = kind === 'system' ? readDiskRecord(directory) : null;
    if (!found) return;
    const record = await disks.cloneIfInherited(found, directory);
    writeDiskRecord(directory, await disks.resetSystem(record));
  }

  #findMismatch({ project }: SandboxSelector, directory: string): string | null {
    const record = findDiskRecord(directory);
    if (!record) return null;
    const { runtime, machine, image } = readContainerSettings(this.#options.db, project);
    const isSameMachine =
      machine === findMachineName(this.#options.db, { directory }) &&
      (runtime ?? record.target.runtime) === record.target.runtime;
    if (!isSameMachine) return 'it was made on another machine or runtime';
    return image?.digest === findProjectImage(this.#options.db, { directory })?.digest
      ? null
      : 'it was made from another image';
  }

  async #findImageProblem(machine: ContainerMachine, own: ContainerImage | null): Promise<string | null> {
    if (!own) return findArchMismatch(machine);
    if (await hasImage(machine.runtime, own.digest)) return null;
    return `${machine.runtime.label} does not have the image ${own.name} as it was pinned (${own.digest}). Put it there, or name the image again to pin what has that name now.`;
  }

  async #diagnose(selector: SandboxSelector): Promise<SandboxDiagnosis> {
    const report: IsolationReport = {
      name: 'container',
      mechanism: UNKNOWN_MECHANISM,
      available: false,
      enforced: false,
      verified: false,
    };
    try {
      this.#parts.machines.forget();
      const machine = await this.#place(selector, 'task').findMachine();
      const own = findProjectImage(this.#options.db, selector);
      const image = own ?? (await this.#images.find(machine));
      const problem = await this.#findImageProblem(machine, own);
      const needsImage = image === null;
      // The project has run containers only on Linux and x64.
      const enforced = !problem && process.platform === 'linux' && machine.arch === 'amd64';
      const found = { mechanism: describeMechanism(machine), available: !problem, problem, enforced, needsImage };
      const { kernel, runtime, hasLimits, hasSeccomp } = machine;
      const version = JSON.stringify([runtime.target, kernel, hasLimits, hasSeccomp, image?.digest]);
      return {
        isolation: [{ ...report, ...found, limits: listLimits(machine, image) }],
        accelerator: null,
        checks: [{ name: 'version', ok: true, detail: version }],
      };
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      return { isolation: [{ ...report, problem: getErrorMessage(error) }], accelerator: null, checks: [] };
    }
  }
}
