import { dirname, join } from 'node:path';
import pLimit from 'p-limit';
import type { DiskUse, SandboxSize } from '../../../protocol/desk.ts';
import { Failure } from '../../../protocol/failure.ts';
import type { Check, Diagnosis } from '../../../protocol/machine.ts';
import { NEVER_ABORTED, unlessAborted } from '../../base/abort.ts';
import { GUEST_ARCH } from '../image/arch.ts';
import type { BuilderMachine } from '../image/builder/builder.ts';
import { imagesFor } from '../image/carried.ts';
import type { Images } from '../image/images.ts';
import { keeperOf } from '../image/keeper.ts';
import { passImageOn, startOnImage } from '../image/kept.ts';
import type { Image } from '../image/recipe.ts';
import { referencesIn } from '../image/references.ts';
import { qemuAdvice } from '../install.ts';
import { findProgram } from '../lifeline.ts';
import { orderMending } from '../mending.ts';
import type { Backend, GuestNetwork, Mending, Sandbox, StartOptions } from '../sandbox.ts';
import { LARGEST_SIZE, USUAL_SIZE } from '../size.ts';
import { describeImage, type HypervisorBackend, type QemuSettings, wantedAccelerator } from '../vm/hypervisor.ts';
import { type Choice, chooseAccelerator } from './accelerator.ts';
import { Blanks } from './blanks.ts';
import { type BootOptions, boot, mechanismOf } from './boot.ts';
import { confinementOf, forgetConfinements } from './confinement/choose.ts';
import { checkConfinement } from './confinement/describe.ts';
import { branchDisk, DISK } from './disk.ts';
import { fitOf, startMachine } from './start.ts';
import { dropState, sharingState } from './state.ts';
import { stateKeyIn } from './state-key.ts';
import { checkQemuVersion } from './version.ts';
import { hasBootedDisk } from './windows.ts';

const PROGRAM = GUEST_ARCH === 'arm64' ? 'qemu-system-aarch64' : 'qemu-system-x86_64';

export function findQemu(): string | Failure {
  const name = process.env.GUESTHOUSE_QEMU || PROGRAM;
  const debianPackage = GUEST_ARCH === 'arm64' ? 'qemu-system-arm' : 'qemu-system-x86';
  return (
    findProgram(name) ??
    new Failure(
      'qemu_missing',
      `QEMU, which runs the sandbox, was not found (${name}). ${qemuAdvice(debianPackage)}, ` +
        'then try again. Nothing was run on this computer instead.',
    )
  );
}

function requireQemu(): string {
  const qemu = findQemu();
  if (qemu instanceof Failure) throw qemu;
  return qemu;
}

export class QemuBackend implements Backend, HypervisorBackend {
  readonly label = 'QEMU';
  readonly diskFile = DISK;
  readonly fallbackAdvice = 'QEMU can take its place, as it must on an Intel Mac: "brew install qemu".';
  readonly #settings: QemuSettings;
  readonly #images: Images;
  readonly #blanks: Blanks;
  readonly #cloning = pLimit(1);

  constructor(settings: QemuSettings, keeper = keeperOf(settings.keptImages)) {
    this.#settings = settings;
    this.#images = imagesFor(settings.sources, settings.cache, (it) => this.#bootBuilder(it), keeper);
    this.#blanks = new Blanks(settings.cache);
  }

  get capacity(): number {
    return Math.floor(LARGEST_SIZE.memoryMb / this.#size.memoryMb);
  }

  get isInstalled(): boolean {
    return !(findQemu() instanceof Failure);
  }

  get #size(): SandboxSize {
    return this.#settings.size?.() ?? USUAL_SIZE;
  }

  async imageUse(directories: readonly string[], prune: boolean): Promise<Omit<DiskUse, 'tasks'>> {
    const { keptImages } = this.#settings;
    const { digests, isComplete } = await referencesIn(
      keptImages ? [...directories, dirname(keptImages)] : directories,
    );
    const use = await this.#images.use(isComplete ? digests : 'all', prune);
    return { ...use, images: use.images + (await this.#blanks.bytes()) };
  }

  async keepImages(directories: readonly string[]): Promise<void> {
    const { digests } = await referencesIn(directories);
    await Promise.all(digests.map((digest) => this.#images.keep(digest)));
  }

  async prepare(
    onProgress: (step: string) => void,
    network?: Promise<GuestNetwork>,
    signal = NEVER_ABORTED,
  ): Promise<Choice> {
    const qemu = requireQemu();
    const image = await this.#images.ensure(onProgress, signal);
    const choice = await this.#accelerator(qemu, image);
    if (!network) return choice;
    onProgress('Readying the sandbox for quick starts');
    const options = await this.#bootOptions(qemu, image, choice, await network, signal);
    if (options.fit) await this.#blanks.ensure(options, options.fit);
    return choice;
  }

  clone(from: string, to: string): Promise<void> {
    return this.#cloning(async () => {
      // A machine that never started has nothing to copy.
      if (!hasBootedDisk(from)) return;
      await sharingState(from, to, () => branchDisk(from, to));
      await passImageOn(from, to);
    });
  }

  async mend(directory: string, mending: Mending): Promise<void> {
    await dropState(directory);
    await orderMending(directory, mending, DISK);
  }

  #accelerator(qemu: string, image: Image, recheck = false): Promise<Choice> {
    return chooseAccelerator(qemu, image, this.#settings.cache, recheck, wantedAccelerator(this.#settings));
  }

  async #bootBuilder({ image, ...machine }: BuilderMachine): Promise<Sandbox> {
    const qemu = requireQemu();
    const { accelerator } = await this.#accelerator(qemu, image);
    return boot({ ...machine, qemu, plan: { arch: GUEST_ARCH, accelerator, ...USUAL_SIZE, image }, fit: null });
  }

  async #bootOptions(
    qemu: string,
    image: Image,
    { accelerator }: Choice,
    network: GuestNetwork,
    signal: AbortSignal,
  ): Promise<Omit<BootOptions, 'directory'>> {
    const scripts = join(this.#settings.sources, 'guest');
    const machine = { qemu, plan: { arch: GUEST_ARCH, accelerator, ...this.#size, image }, scripts, network } as const;
    const stateKey = await stateKeyIn(this.#settings.cache);
    // Without a key nothing is saved, since a task's memory must not be stored in the clear.
    const fit = stateKey && (await fitOf(machine));
    return { ...machine, fit, stateKey: stateKey ?? undefined, deadlineMs: this.#settings.bootSeconds * 1000, signal };
  }

  async start(options: StartOptions): Promise<Sandbox> {
    const { directory, signal } = options;
    const qemu = requireQemu();
    return startOnImage(this.#images, options, async (image) => {
      const choice = await unlessAborted(this.#accelerator(qemu, image), signal);
      const bootOptions = await this.#bootOptions(qemu, image, choice, await options.network, signal);
      return startMachine({ ...bootOptions, directory }, this.#blanks);
    });
  }

  async diagnose(recheck: boolean): Promise<Diagnosis> {
    const qemu = findQemu();
    const image = await this.#images.current();
    const checks: Check[] = [
      { name: 'qemu', ok: typeof qemu === 'string', detail: typeof qemu === 'string' ? qemu : qemu.message },
      { name: 'image', ok: typeof image !== 'string', detail: describeImage(image) },
    ];
    if (typeof qemu === 'string') checks.push(await checkQemuVersion(qemu));
    const ready = typeof qemu === 'string' && typeof image !== 'string';
    if (recheck) forgetConfinements();
    const choice = ready ? await this.#accelerator(qemu, image, recheck) : null;
    if (choice) checks.push({ name: 'accelerator', ok: true, detail: choice.detail });
    const confinement = ready && choice ? checkConfinement(await confinementOf(qemu, choice.accelerator)) : null;
    if (confinement) checks.push(confinement);
    return {
      // `verified` stays false here. Only the self-test, which tries the boundary from inside, can set it.
      isolation: [
        {
          name: 'vm',
          mechanism: choice ? mechanismOf(choice) : 'QEMU virtual machine',
          available: ready,
          enforced: ready,
          verified: false,
          ...(confinement && { confinement: { detail: confinement.detail, isWhole: !confinement.warning } }),
        },
      ],
      accelerator: choice?.accelerator ?? null,
      checks,
    };
  }
}
