import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { SandboxDiagnosis } from '../../../protocol/doctor.ts';
import { Failure } from '../../../protocol/failure.ts';
import type { AcceleratorChoice } from '../../../protocol/settings.ts';
import { NEVER_ABORTED, unlessAborted } from '../../base/abort.ts';
import { GUEST_ARCH, HOST_ARCH } from '../image/arch.ts';
import type { ImageStore } from '../image/images.ts';
import { createImageKeeper, type ImageKeeper } from '../image/keeper.ts';
import { QemuBackend } from '../qemu/backend.ts';
import type { Backend, GuestNetwork, ImageUsage, OnStep, RepairKind, Sandbox, StartOptions } from '../sandbox.ts';
import { VfkitBackend } from '../vfkit/backend.ts';
import { getRequestedAccelerator, type HypervisorBackend, type VmSettings } from './hypervisor.ts';

export type Hypervisor = 'qemu' | 'vfkit';

/** Lists the hypervisors that a new machine may run on, the best first. Only QEMU can emulate another architecture. */
export function listHypervisors(
  platform: NodeJS.Platform = process.platform,
  setting: string | undefined = process.env.GUESTHOUSE_HYPERVISOR,
  isNative: boolean = GUEST_ARCH === HOST_ARCH,
  accelerator: AcceleratorChoice = 'auto',
): Hypervisor[] {
  if (setting === 'qemu' || setting === 'vfkit') return [setting];
  if (!setting && accelerator !== 'auto') return [accelerator === 'vz' && isNative ? 'vfkit' : 'qemu'];
  if (!setting) return platform === 'darwin' && isNative ? ['vfkit', 'qemu'] : ['qemu'];
  throw new Failure('usage', `GUESTHOUSE_HYPERVISOR must be qemu or vfkit, and is ${JSON.stringify(setting)}.`);
}

/**
 * The back end for virtual machines. It passes each call to the hypervisor that suits the machine and this computer.
 */
export class VmBackend implements Required<Omit<Backend, 'machineName' | 'findMismatch'>> {
  /** All hypervisors share the images and the size, so this one answers for them, and for machines with no disk. */
  readonly #default: QemuBackend;
  readonly #backends: Record<Hypervisor, HypervisorBackend>;
  readonly #candidates: () => Hypervisor[];
  readonly #keeper: ImageKeeper | undefined;

  constructor(settings: VmSettings, candidates?: () => Hypervisor[]) {
    this.#keeper = createImageKeeper(settings.keptImages);
    this.#default = new QemuBackend(settings, this.#keeper);
    this.#backends = { vfkit: new VfkitBackend(settings, this.#keeper), qemu: this.#default };
    this.#candidates =
      candidates ?? (() => listHypervisors(undefined, undefined, undefined, getRequestedAccelerator(settings)));
  }

  get capacity(): number {
    return this.#default.capacity;
  }

  get images(): ImageStore {
    return this.#default.images;
  }

  measureImages(directories: readonly string[], prune: boolean): Promise<ImageUsage> {
    return this.#default.measureImages(directories, prune);
  }

  async keepImages(directories: readonly string[]): Promise<void> {
    await this.#default.keepImages(directories);
    await this.#keeper?.settled();
  }

  async prepare(onProgress: OnStep, network?: Promise<GuestNetwork>, signal = NEVER_ABORTED): Promise<unknown> {
    return (await this.#choose(onProgress, signal)).prepare(onProgress, network, signal);
  }

  /** A missing image is no problem, since the first start builds it. */
  async findProblem(): Promise<string | null> {
    return this.#candidates().some((name) => this.#backends[name].isInstalled) ? null : 'No hypervisor is installed.';
  }

  hasDisk(directory: string): boolean {
    return this.#findOwner(directory) !== undefined;
  }

  clone(from: string, to: string): Promise<void> {
    return (this.#findOwner(from) ?? this.#default).clone(from, to);
  }

  repair(directory: string, kind: RepairKind): Promise<void> {
    return (this.#findOwner(directory) ?? this.#default).repair(directory, kind);
  }

  async start(options: StartOptions): Promise<Sandbox> {
    const { directory, onProgress, signal } = options;
    // The build gets no signal, so that a stopped task leaves the image's build running for the next task.
    const hypervisor =
      this.#findOwner(directory) ?? (await unlessAborted(this.#choose(onProgress, NEVER_ABORTED), signal));
    return hypervisor.start(options);
  }

  async diagnose(recheck: boolean): Promise<SandboxDiagnosis> {
    const [diagnosis, unkept = []] = await Promise.all([this.#diagnoseHypervisor(recheck), this.#keeper?.diagnose()]);
    return { ...diagnosis, checks: [...diagnosis.checks, ...unkept] };
  }

  /** No hypervisor reads another's disk, so a machine stays with the one that created it. */
  #findOwner(directory: string): HypervisorBackend | undefined {
    return Object.values(this.#backends).find(({ diskFile }) => existsSync(join(directory, diskFile)));
  }

  async #diagnoseHypervisor(recheck: boolean): Promise<SandboxDiagnosis> {
    const [first = 'qemu', second] = this.#candidates();
    const fallback = second && this.#backends[second];
    const diagnosis = await this.#backends[first].diagnose(recheck);
    const fault = diagnosis.checks.find(({ name, ok }) => !ok && name !== 'image');
    if (!fault || !fallback?.isInstalled) return diagnosis;
    const instead = await fallback.diagnose(recheck);
    const passedOver = { name: first, ok: true, detail: `${fallback.label} is used in its place. ${fault.detail}` };
    return { ...instead, checks: [passedOver, ...instead.checks] };
  }

  /** Chooses the hypervisor for a new machine. */
  async #choose(onProgress: OnStep, signal: AbortSignal): Promise<HypervisorBackend> {
    const [first = 'qemu', second] = this.#candidates();
    const [preferred, fallback] = [this.#backends[first], second && this.#backends[second]];
    const obstacle = await preferred.findObstacle?.(onProgress, signal);
    if (!obstacle) return preferred;
    if (fallback?.isInstalled) return fallback;
    if (!fallback?.fallbackAdvice) throw obstacle;
    throw new Failure(obstacle.code, `${obstacle.message} ${fallback.fallbackAdvice}`);
  }
}
