import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { AcceleratorChoice, DiskUse } from '../../protocol/desk.ts';
import { Failure } from '../../protocol/failure.ts';
import type { Diagnosis } from '../../protocol/machine.ts';
import { NEVER_ABORTED, unlessAborted } from '../base/abort.ts';
import { GUEST_ARCH, HOST_ARCH } from './image/arch.ts';
import { type ImageKeeper, keeperOf } from './image/keeper.ts';
import { findQemu, QemuBackend, type QemuSettings, wantedAccelerator } from './qemu/backend.ts';
import { DISK } from './qemu/disk.ts';
import type { Backend, GuestNetwork, Mending, Sandbox, StartOptions } from './sandbox.ts';
import { VfkitBackend } from './vfkit/backend.ts';
import { RAW_DISK } from './vfkit/disk.ts';

export type Hypervisor = 'qemu' | 'vfkit';

/** Lists the hypervisors that a new machine may run on, the best first. Only QEMU can emulate another architecture. */
export function hypervisorsFor(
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

/** Neither hypervisor reads the other's disk, so a machine stays with the one that made it. */
export function makerOf(directory: string): Hypervisor | null {
  if (existsSync(join(directory, RAW_DISK))) return 'vfkit';
  return existsSync(join(directory, DISK)) ? 'qemu' : null;
}

/**
 * The back end for virtual machines. It passes each call to the hypervisor that suits the machine and this computer.
 */
export class VmBackend implements Required<Backend> {
  readonly #backends: { qemu: QemuBackend; vfkit: VfkitBackend };
  readonly #candidates: () => Hypervisor[];
  readonly #keeper: ImageKeeper | undefined;

  constructor(settings: QemuSettings, candidates?: () => Hypervisor[]) {
    this.#keeper = keeperOf(settings.keptImages);
    this.#backends = { qemu: new QemuBackend(settings, this.#keeper), vfkit: new VfkitBackend(settings, this.#keeper) };
    this.#candidates =
      candidates ?? (() => hypervisorsFor(undefined, undefined, undefined, wantedAccelerator(settings)));
  }

  get capacity(): number {
    return this.#backends.qemu.capacity;
  }

  /** All hypervisors use the same images, so any of them can answer. */
  imageUse(directories: readonly string[], prune: boolean): Promise<Omit<DiskUse, 'tasks'>> {
    return this.#backends.qemu.imageUse(directories, prune);
  }

  async keepImages(directories: readonly string[]): Promise<void> {
    await this.#backends.qemu.keepImages(directories);
    await this.#keeper?.settled();
  }

  async prepare(
    onProgress: (step: string) => void,
    network?: Promise<GuestNetwork>,
    signal = NEVER_ABORTED,
  ): Promise<unknown> {
    return this.#backends[await this.#choose(onProgress, signal)].prepare(onProgress, network, signal);
  }

  clone(from: string, to: string): Promise<void> {
    return this.#backends[makerOf(from) ?? 'qemu'].clone(from, to);
  }

  mend(directory: string, mending: Mending): Promise<void> {
    return this.#backends[makerOf(directory) ?? 'qemu'].mend(directory, mending);
  }

  async start(options: StartOptions): Promise<Sandbox> {
    const { directory, onProgress, signal } = options;
    // The build gets no signal, so that a stopped task leaves the image's build running for the next task.
    const hypervisor = makerOf(directory) ?? (await unlessAborted(this.#choose(onProgress, NEVER_ABORTED), signal));
    return this.#backends[hypervisor].start(options);
  }

  async diagnose(recheck: boolean): Promise<Diagnosis> {
    const [diagnosis, unkept = []] = await Promise.all([this.#diagnoseHypervisor(recheck), this.#keeper?.diagnose()]);
    return { ...diagnosis, checks: [...diagnosis.checks, ...unkept] };
  }

  async #diagnoseHypervisor(recheck: boolean): Promise<Diagnosis> {
    const [first = 'qemu', second] = this.#candidates();
    const diagnosis = await this.#backends[first].diagnose(recheck);
    const fault = diagnosis.checks.find(({ name, ok }) => !ok && name !== 'image');
    if (!fault || !second || findQemu() instanceof Failure) return diagnosis;
    const instead = await this.#backends[second].diagnose(recheck);
    const passedOver = { name: first, ok: true, detail: `QEMU is used in its place. ${fault.detail}` };
    return { ...instead, checks: [passedOver, ...instead.checks] };
  }

  async #choose(onProgress: (step: string) => void, signal: AbortSignal): Promise<Hypervisor> {
    const [first = 'qemu', second] = this.#candidates();
    const obstacle = first === 'vfkit' && (await this.#backends.vfkit.obstacle(onProgress, signal));
    if (!obstacle) return first;
    if (!second) throw obstacle;
    if (findQemu() instanceof Failure)
      throw new Failure(
        obstacle.code,
        `${obstacle.message} QEMU can take its place, as it must on an Intel Mac: "brew install qemu".`,
      );
    return second;
  }
}
