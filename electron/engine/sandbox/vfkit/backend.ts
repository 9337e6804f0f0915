import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { SandboxDiagnosis } from '../../../protocol/doctor.ts';
import { Failure } from '../../../protocol/failure.ts';
import { NEVER_ABORTED, unlessAborted } from '../../base/abort.ts';
import type { BuilderMachine } from '../image/builder/builder.ts';
import { copyImageReference, startOnImage } from '../image/machine-image.ts';
import type { Image } from '../image/recipe.ts';
import type { GuestNetwork, OnStep, RepairKind, Sandbox, StartOptions } from '../sandbox.ts';
import { BaseHypervisor, getRequestedAccelerator, type HypervisorBackend } from '../vm/hypervisor.ts';
import { DEFAULT_SANDBOX_SIZE } from '../vm/size.ts';
import { type BootOptions, bootVfkit, resumeGuest, VFKIT_MECHANISM } from './boot.ts';
import { cloneDisk, RAW_DISK } from './disk.ts';
import { PausedGuestCache } from './paused.ts';
import { findVfkit, VfkitProbes } from './probe.ts';

const MIN_TEST_BOOT_SECONDS = 60;
const PROBED_DETAIL = "Apple's hypervisor, proved by a test boot.";
const CHOSEN_DETAIL = "Apple's hypervisor, as you chose. No test boot was made.";

/** Runs virtual machines on Apple's Virtualization framework, through the program vfkit. */
export class VfkitBackend extends BaseHypervisor implements HypervisorBackend {
  readonly label = 'vfkit';
  readonly diskFile = RAW_DISK;

  readonly #probes = new VfkitProbes(this.settings.cache);
  readonly #paused = new PausedGuestCache();
  /** The number of machines that are running or starting. */
  #activeCount = 0;

  protected findProgram(): string | Failure {
    return findVfkit();
  }

  protected bootBuilder({ image, ...machine }: BuilderMachine): Promise<Sandbox> {
    return bootVfkit({ ...machine, vfkit: this.requireProgram(), plan: { ...DEFAULT_SANDBOX_SIZE, image } });
  }

  get #isChosen(): boolean {
    return getRequestedAccelerator(this.settings) === 'vz';
  }

  #findFault(vfkit: string, image: Image, recheck: boolean): Promise<string | null> {
    const plan = { ...this.size, image };
    const deadlineMs = Math.max(MIN_TEST_BOOT_SECONDS, this.settings.bootSeconds) * 1000;
    return this.#probes.findFault({ vfkit, plan, scripts: this.guestScripts, deadlineMs }, recheck);
  }

  /** Finding out takes a test boot, so the image is built first if it is missing. */
  async findObstacle(onProgress: OnStep, signal: AbortSignal): Promise<Failure | null> {
    const vfkit = findVfkit();
    if (vfkit instanceof Failure) return vfkit;
    // The builder VM runs on vfkit too, so its failure to boot is also an obstacle.
    const image = await this.images.ensure(onProgress, signal).catch((error: unknown) => {
      if (error instanceof Failure && error.code.startsWith('vm_boot')) return error;
      throw error;
    });
    if (image instanceof Failure) return image;
    if (this.#isChosen) return null;
    const fault = await unlessAborted(this.#findFault(vfkit, image, false), signal);
    return fault ? new Failure('vm_boot_failed', fault) : null;
  }

  async prepare(onProgress: OnStep, _?: Promise<GuestNetwork>, signal = NEVER_ABORTED): Promise<void> {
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
    await this.repairAtNextBoot(directory, kind);
  }

  async start(options: StartOptions): Promise<Sandbox> {
    const { directory, signal } = options;
    const vfkit = this.requireProgram();
    return startOnImage(this.images, options, async (image) =>
      this.#resumeOrBoot({
        vfkit,
        plan: { ...this.size, image },
        scripts: this.guestScripts,
        network: await options.network,
        directory,
        drives: options.drives,
        listLaterDrives: options.listLaterDrives,
        deadlineMs: this.settings.bootSeconds * 1000,
        signal,
      }),
    );
  }

  async #resumeOrBoot(given: BootOptions): Promise<Sandbox> {
    const { directory } = given;
    const bootKey = JSON.stringify([given.plan, given.network, await given.drives]);
    const options: BootOptions = { ...given, onPaused: (guest) => this.#paused.keep(guest, directory, bootKey) };
    const release = (): void => void this.#activeCount--;
    this.#activeCount++;
    try {
      const guest = await this.#paused.take(directory, bootKey, given.listLaterDrives?.() ?? []);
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
    const { program: vfkit, image, checks } = await this.inspect('vfkit');
    if (vfkit && image) {
      const fault = this.#isChosen ? null : await this.#findFault(vfkit, image, recheck);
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
