import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { SandboxDiagnosis } from '../../../protocol/doctor.ts';
import { Failure } from '../../../protocol/failure.ts';
import type { SandboxSize } from '../../../protocol/settings.ts';
import { NEVER_ABORTED, unlessAborted } from '../../base/abort.ts';
import { createImageStore } from '../image/bundled.ts';
import type { ImageStore } from '../image/images.ts';
import { createImageKeeper } from '../image/keeper.ts';
import { copyImageReference, startOnImage } from '../image/machine-image.ts';
import type { GuestNetwork, RepairKind, Sandbox, StartOptions } from '../sandbox.ts';
import { describeImage, getRequestedAccelerator, type HypervisorBackend, type VmSettings } from '../vm/hypervisor.ts';
import { requestRepair } from '../vm/repair-request.ts';
import { DEFAULT_SANDBOX_SIZE, MAX_SANDBOX_SIZE } from '../vm/size.ts';
import { type BootOptions, bootVfkit, resumeGuest, VFKIT_MECHANISM } from './boot.ts';
import { cloneDisk, RAW_DISK } from './disk.ts';
import { PausedGuestCache } from './paused.ts';
import { findVfkit, VfkitProbes } from './probe.ts';

const PROBED_DETAIL = "Apple's hypervisor, proved by a test boot.";
const CHOSEN_DETAIL = "Apple's hypervisor, as you chose. No test boot was made.";

function requireVfkit(): string {
  const vfkit = findVfkit();
  if (vfkit instanceof Failure) throw vfkit;
  return vfkit;
}

/** Runs virtual machines on Apple's Virtualization framework, through the program vfkit. */
export class VfkitBackend implements HypervisorBackend {
  readonly label = 'vfkit';
  readonly diskFile = RAW_DISK;
  readonly #settings: VmSettings;
  readonly #images: ImageStore;
  readonly #probes: VfkitProbes;
  readonly #paused = new PausedGuestCache();
  /** The number of machines that are running or starting. */
  #activeCount = 0;

  constructor(settings: VmSettings, keeper = createImageKeeper(settings.keptImages)) {
    this.#settings = settings;
    this.#probes = new VfkitProbes(settings.cache);
    this.#images = createImageStore(
      settings.sources,
      settings.cache,
      ({ image, ...machine }) =>
        bootVfkit({ ...machine, vfkit: requireVfkit(), plan: { ...DEFAULT_SANDBOX_SIZE, image } }),
      keeper,
    );
  }

  get capacity(): number {
    return Math.floor(MAX_SANDBOX_SIZE.memoryMb / this.#size.memoryMb);
  }

  get isInstalled(): boolean {
    return !(findVfkit() instanceof Failure);
  }

  get #size(): SandboxSize {
    return this.#settings.size?.() ?? DEFAULT_SANDBOX_SIZE;
  }

  get #isChosen(): boolean {
    return getRequestedAccelerator(this.#settings) === 'vz';
  }

  /** Finding out takes a test boot, so the image is built first if it is missing. */
  async findObstacle(onProgress: (step: string) => void, signal: AbortSignal): Promise<Failure | null> {
    const vfkit = findVfkit();
    if (vfkit instanceof Failure) return vfkit;
    // The builder VM runs on vfkit too, so its failure to boot is also an obstacle.
    const image = await this.#images.ensure(onProgress, signal).catch((error: unknown) => {
      if (error instanceof Failure && error.code.startsWith('vm_boot')) return error;
      throw error;
    });
    if (image instanceof Failure) return image;
    if (this.#isChosen) return null;
    const fault = await unlessAborted(this.#probes.findFault(vfkit, image, false), signal);
    return fault ? new Failure('vm_boot_failed', fault) : null;
  }

  async prepare(onProgress: (step: string) => void, _?: Promise<GuestNetwork>, signal = NEVER_ABORTED): Promise<void> {
    const obstacle = await this.findObstacle(onProgress, signal);
    if (obstacle) throw obstacle;
  }

  async clone(from: string, to: string): Promise<void> {
    await this.#paused.powerOff(from);
    // A machine that never started has nothing to copy.
    if (!existsSync(join(from, RAW_DISK))) return;
    await cloneDisk(from, to);
    await copyImageReference(from, to);
  }

  async repair(directory: string, kind: RepairKind): Promise<void> {
    await this.#paused.powerOff(directory);
    await requestRepair(directory, kind, RAW_DISK);
  }

  async start(options: StartOptions): Promise<Sandbox> {
    const { directory, signal } = options;
    const vfkit = requireVfkit();
    return startOnImage(this.#images, options, async (image) =>
      this.#resumeOrBoot({
        vfkit,
        plan: { ...this.#size, image },
        scripts: join(this.#settings.sources, 'guest'),
        network: await options.network,
        directory,
        deadlineMs: this.#settings.bootSeconds * 1000,
        signal,
      }),
    );
  }

  async #resumeOrBoot(given: BootOptions): Promise<Sandbox> {
    const { directory } = given;
    const bootKey = JSON.stringify([given.plan, given.network]);
    const options: BootOptions = { ...given, onPaused: (guest) => this.#paused.keep(guest, directory, bootKey) };
    const release = (): void => void this.#activeCount--;
    this.#activeCount++;
    try {
      const guest = await this.#paused.take(directory, bootKey);
      // A paused machine still takes memory, so it is the first to go when capacity runs out.
      if (this.#activeCount >= this.capacity) await this.#paused.powerOff();
      const sandbox = (guest && (await resumeGuest(guest, options))) ?? (await bootVfkit(options));
      void sandbox.ended.then(release);
      return sandbox;
    } catch (error) {
      release();
      throw error;
    }
  }

  async diagnose(recheck: boolean): Promise<SandboxDiagnosis> {
    const vfkit = findVfkit();
    const image = await this.#images.current();
    const checks = [
      { name: 'vfkit', ok: typeof vfkit === 'string', detail: typeof vfkit === 'string' ? vfkit : vfkit.message },
      { name: 'image', ok: typeof image !== 'string', detail: describeImage(image) },
    ];
    if (typeof vfkit === 'string' && typeof image !== 'string') {
      const fault = this.#isChosen ? null : await this.#probes.findFault(vfkit, image, recheck);
      checks.push({
        name: 'accelerator',
        ok: !fault,
        detail: fault ?? (this.#isChosen ? CHOSEN_DETAIL : PROBED_DETAIL),
      });
    }
    const ready = checks.every(({ ok }) => ok);
    return {
      isolation: [{ name: 'vm', mechanism: VFKIT_MECHANISM, available: ready, enforced: ready, verified: false }],
      accelerator: ready ? 'vz' : null,
      checks,
    };
  }
}
