import { join } from 'node:path';
import type { DoctorCheck } from '../../../protocol/doctor.ts';
import { Failure } from '../../../protocol/failure.ts';
import type { AcceleratorChoice, SandboxSize } from '../../../protocol/settings.ts';
import type { BuilderMachine } from '../image/builder/builder.ts';
import { createImageStore } from '../image/bundled.ts';
import { ignoreEarlierImageChecks } from '../image/digest.ts';
import type { ImageStore } from '../image/images.ts';
import { createImageKeeper } from '../image/keeper.ts';
import type { Image } from '../image/recipe.ts';
import { getMissingImageAdvice } from '../install-advice.ts';
import type { Backend, OnStep, RepairKind, Sandbox } from '../sandbox.ts';
import { readAcceleratorVariable } from './accelerator-setting.ts';
import { requestRepair } from './repair-request.ts';
import { DEFAULT_SANDBOX_SIZE, MAX_SANDBOX_SIZE } from './size.ts';

export interface VmSettings {
  /** The `vm-images` folder. */
  sources: string;
  cache: string;
  /** The folder for the images that tasks need. It must lie directly in the data folder. */
  keptImages?: string;
  bootSeconds: number;
  size?(): SandboxSize;
  /** Returns the user's saved setting. */
  accelerator?(): AcceleratorChoice;
}

export function getRequestedAccelerator(settings: VmSettings): AcceleratorChoice {
  return readAcceleratorVariable() ?? settings.accelerator?.() ?? 'auto';
}

function describeImage(image: Image | 'missing' | 'damaged'): string {
  if (typeof image !== 'string') return `Checked against its digest, ${image.digest}.`;
  return `The sandbox image is ${image}. ${getMissingImageAdvice()}`;
}

/** What the back ends of all hypervisors have in common: a program to find, the images and a machine's size. */
export abstract class BaseHypervisor {
  /** The name of the disk in a machine's directory, which shows which hypervisor created the machine. */
  abstract readonly diskFile: string;
  protected readonly settings: VmSettings;
  readonly images: ImageStore;

  constructor(settings: VmSettings, keeper = createImageKeeper(settings.keptImages)) {
    this.settings = settings;
    this.images = createImageStore(settings.sources, settings.cache, (machine) => this.bootBuilder(machine), keeper);
  }

  protected abstract findProgram(): string | Failure;

  /** Boots the machine that builds an image. */
  protected abstract bootBuilder(machine: BuilderMachine): Promise<Sandbox>;

  get capacity(): number {
    return Math.floor(MAX_SANDBOX_SIZE.memoryMb / this.size.memoryMb);
  }

  get isInstalled(): boolean {
    return !(this.findProgram() instanceof Failure);
  }

  protected get size(): SandboxSize {
    return this.settings.size?.() ?? DEFAULT_SANDBOX_SIZE;
  }

  protected get guestScripts(): string {
    return join(this.settings.sources, 'guest');
  }

  protected requireProgram(): string {
    const program = this.findProgram();
    if (program instanceof Failure) throw program;
    return program;
  }

  protected async repairAtNextBoot(directory: string, kind: RepairKind): Promise<void> {
    // The image's programs check the disk, so a damaged image could pass for a damaged disk.
    ignoreEarlierImageChecks();
    await requestRepair(directory, kind, this.diskFile);
  }

  /** Looks for the program and the image, and returns the doctor's checks of them. What is lacking is null. */
  protected async inspect(
    name: string,
  ): Promise<{ program: string | null; image: Image | null; checks: DoctorCheck[] }> {
    const [found, current] = [this.findProgram(), await this.images.current()];
    const program = found instanceof Failure ? null : found;
    const image = typeof current === 'string' ? null : current;
    const checks = [
      { name, ok: program !== null, detail: found instanceof Failure ? found.message : found },
      { name: 'image', ok: image !== null, detail: describeImage(current) },
    ];
    return { program, image, checks };
  }
}

/** The back end of one hypervisor, with what VmBackend needs in order to choose between them. */
export interface HypervisorBackend
  extends BaseHypervisor,
    Required<Pick<Backend, 'start' | 'clone' | 'repair' | 'prepare' | 'diagnose'>> {
  readonly label: string;
  /** A sentence that suggests installing this hypervisor when the preferred one does not work. */
  readonly fallbackAdvice?: string;
  /** Returns why the hypervisor cannot start a machine, or null. One without this method is used untested. */
  findObstacle?(onProgress: OnStep, signal: AbortSignal): Promise<Failure | null>;
}
