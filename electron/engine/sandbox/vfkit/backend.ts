import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { SandboxSize } from '../../../protocol/desk.ts';
import { Failure } from '../../../protocol/failure.ts';
import type { Diagnosis } from '../../../protocol/machine.ts';
import { NEVER_ABORTED, unlessAborted } from '../../base/abort.ts';
import { imagesFor } from '../image/carried.ts';
import type { Images } from '../image/images.ts';
import { keeperOf } from '../image/keeper.ts';
import { passImageOn, startOnImage } from '../image/kept.ts';
import { orderMending } from '../mending.ts';
import type { GuestNetwork, Mending, Sandbox, StartOptions } from '../sandbox.ts';
import { LARGEST_SIZE, USUAL_SIZE } from '../size.ts';
import { describeImage, type HypervisorBackend, type QemuSettings, wantedAccelerator } from '../vm/hypervisor.ts';
import { type BootOptions, boot, MECHANISM, resume } from './boot.ts';
import { cloneDisk, RAW_DISK } from './disk.ts';
import { PausedGuest } from './paused.ts';
import { findVfkit, Probes } from './probe.ts';

const PROVED = "Apple's hypervisor, proved by a test boot.";
const CHOSEN = "Apple's hypervisor, as you chose. No test boot was made.";

function needVfkit(): string {
  const vfkit = findVfkit();
  if (vfkit instanceof Failure) throw vfkit;
  return vfkit;
}

/** Runs virtual machines on Apple's Virtualization framework, through the program vfkit. */
export class VfkitBackend implements HypervisorBackend {
  readonly label = 'vfkit';
  readonly diskFile = RAW_DISK;
  readonly #settings: QemuSettings;
  readonly #images: Images;
  readonly #probes: Probes;
  readonly #paused = new PausedGuest();
  /** The number of machines that are running or starting. */
  #busy = 0;

  constructor(settings: QemuSettings, keeper = keeperOf(settings.keptImages)) {
    this.#settings = settings;
    this.#probes = new Probes(settings.cache);
    this.#images = imagesFor(
      settings.sources,
      settings.cache,
      ({ image, ...machine }) => boot({ ...machine, vfkit: needVfkit(), plan: { ...USUAL_SIZE, image } }),
      keeper,
    );
  }

  get capacity(): number {
    return Math.floor(LARGEST_SIZE.memoryMb / this.#size.memoryMb);
  }

  get isInstalled(): boolean {
    return !(findVfkit() instanceof Failure);
  }

  get #size(): SandboxSize {
    return this.#settings.size?.() ?? USUAL_SIZE;
  }

  get #isChosen(): boolean {
    return wantedAccelerator(this.#settings) === 'vz';
  }

  /** Finding out takes a test boot, so the image is built first if it is missing. */
  async obstacle(onProgress: (step: string) => void, signal: AbortSignal): Promise<Failure | null> {
    const vfkit = findVfkit();
    if (vfkit instanceof Failure) return vfkit;
    // The builder VM runs on vfkit too, so its failure to boot is also an obstacle.
    const image = await this.#images.ensure(onProgress, signal).catch((error: unknown) => {
      if (error instanceof Failure && error.code.startsWith('vm_boot')) return error;
      throw error;
    });
    if (image instanceof Failure) return image;
    if (this.#isChosen) return null;
    const fault = await unlessAborted(this.#probes.fault(vfkit, image, false), signal);
    return fault ? new Failure('vm_boot_failed', fault) : null;
  }

  async prepare(onProgress: (step: string) => void, _?: Promise<GuestNetwork>, signal = NEVER_ABORTED): Promise<void> {
    const obstacle = await this.obstacle(onProgress, signal);
    if (obstacle) throw obstacle;
  }

  async clone(from: string, to: string): Promise<void> {
    await this.#paused.drop(from);
    // A machine that never started has nothing to copy.
    if (!existsSync(join(from, RAW_DISK))) return;
    await cloneDisk(from, to);
    await passImageOn(from, to);
  }

  async mend(directory: string, mending: Mending): Promise<void> {
    await this.#paused.drop(directory);
    await orderMending(directory, mending, RAW_DISK);
  }

  async start(options: StartOptions): Promise<Sandbox> {
    const { directory, signal } = options;
    const vfkit = needVfkit();
    return startOnImage(this.#images, options, async (image) =>
      this.#run({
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

  async #run(given: BootOptions): Promise<Sandbox> {
    const { directory } = given;
    const fit = JSON.stringify([given.plan, given.network]);
    const options: BootOptions = { ...given, onPaused: (guest) => this.#paused.keep(guest, directory, fit) };
    const leave = (): void => void this.#busy--;
    this.#busy++;
    try {
      const guest = await this.#paused.take(directory, fit);
      // A paused machine still takes memory, so it is the first to go when capacity runs out.
      if (this.#busy >= this.capacity) await this.#paused.drop();
      const sandbox = (guest && (await resume(guest, options))) ?? (await boot(options));
      void sandbox.ended.then(leave);
      return sandbox;
    } catch (error) {
      leave();
      throw error;
    }
  }

  async diagnose(recheck: boolean): Promise<Diagnosis> {
    const vfkit = findVfkit();
    const image = await this.#images.current();
    const checks = [
      { name: 'vfkit', ok: typeof vfkit === 'string', detail: typeof vfkit === 'string' ? vfkit : vfkit.message },
      { name: 'image', ok: typeof image !== 'string', detail: describeImage(image) },
    ];
    if (typeof vfkit === 'string' && typeof image !== 'string') {
      const fault = this.#isChosen ? null : await this.#probes.fault(vfkit, image, recheck);
      checks.push({ name: 'accelerator', ok: !fault, detail: fault ?? (this.#isChosen ? CHOSEN : PROVED) });
    }
    const ready = checks.every(({ ok }) => ok);
    return {
      isolation: [{ name: 'vm', mechanism: MECHANISM, available: ready, enforced: ready, verified: false }],
      accelerator: ready ? 'vz' : null,
      checks,
    };
  }
}
