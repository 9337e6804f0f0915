import { dirname, join } from 'node:path';
import pLimit from 'p-limit';
import type { SandboxDiagnosis } from '../../../protocol/doctor.ts';
import { Failure } from '../../../protocol/failure.ts';
import { NEVER_ABORTED, unlessAborted } from '../../base/abort.ts';
import { findProgram } from '../../base/child-process.ts';
import { GUEST_ARCH } from '../image/arch.ts';
import type { BuilderMachine } from '../image/builder/builder.ts';
import { copyImageReference, startOnImage } from '../image/machine-image.ts';
import type { Image } from '../image/recipe.ts';
import { findImageReferences } from '../image/references.ts';
import { getQemuInstallAdvice } from '../install-advice.ts';
import type { Backend, GuestNetwork, ImageUsage, OnStep, RepairKind, Sandbox, StartOptions } from '../sandbox.ts';
import { BaseHypervisor, getRequestedAccelerator, type HypervisorBackend } from '../vm/hypervisor.ts';
import { DEFAULT_SANDBOX_SIZE } from '../vm/size.ts';
import { type AcceleratorDecision, chooseAccelerator } from './accelerator.ts';
import { type BootOptions, bootQemu, describeMechanism } from './boot.ts';
import { chooseConfinement, clearConfinementCache } from './confinement/choose.ts';
import { checkConfinement } from './confinement/describe.ts';
import { QCOW2_DISK } from './disk.ts';
import { loadEncryptionKey } from './encryption-key.ts';
import { branchDisk, deleteUnusedLayers } from './layer-chain.ts';
import { branchWithState, deleteSavedState } from './saved-state.ts';
import { SnapshotCache } from './snapshot-cache.ts';
import { computeSnapshotKey, ensureBaseSnapshot, startMachine } from './start.ts';
import { checkQemuVersion } from './version.ts';
import { hasBootedDisk } from './windows.ts';

const QEMU_PROGRAM = GUEST_ARCH === 'arm64' ? 'qemu-system-aarch64' : 'qemu-system-x86_64';

export function findQemu(): string | Failure {
  const name = process.env.GUESTHOUSE_QEMU || QEMU_PROGRAM;
  const debianPackage = GUEST_ARCH === 'arm64' ? 'qemu-system-arm' : 'qemu-system-x86';
  return (
    findProgram(name) ??
    new Failure(
      'qemu_missing',
      `QEMU, which runs the sandbox, was not found (${name}). ${getQemuInstallAdvice(debianPackage)}, ` +
        'then try again. Nothing was run on this computer instead.',
    )
  );
}

export class QemuBackend extends BaseHypervisor implements Backend, HypervisorBackend {
  readonly label = 'QEMU';
  readonly diskFile = QCOW2_DISK;
  readonly fallbackAdvice = 'QEMU can take its place, as it must on an Intel Mac: "brew install qemu".';

  readonly #snapshots = new SnapshotCache(this.settings.cache);
  readonly #cloneQueue = pLimit(1);

  protected findProgram(): string | Failure {
    return findQemu();
  }

  async measureImages(directories: readonly string[], prune: boolean): Promise<ImageUsage> {
    const { keptImages } = this.settings;
    const { digests, isComplete } = await findImageReferences(
      keptImages ? [...directories, dirname(keptImages)] : directories,
    );
    const use = await this.images.measure(isComplete ? digests : 'all', prune);
    return { ...use, images: use.images + (await this.#snapshots.measure()) };
  }

  async keepImages(directories: readonly string[]): Promise<void> {
    const { digests } = await findImageReferences(directories);
    await Promise.all(digests.map((digest) => this.images.keep(digest)));
  }

  async prepare(
    onProgress: OnStep,
    network?: Promise<GuestNetwork>,
    signal = NEVER_ABORTED,
  ): Promise<AcceleratorDecision> {
    const qemu = this.requireProgram();
    const image = await this.images.ensure(onProgress, signal);
    const choice = await this.#chooseAccelerator(qemu, image);
    if (!network) return choice;
    onProgress('Readying the sandbox for quick starts');
    const options = await this.#buildBootOptions(qemu, image, choice, await network, signal);
    if (options.snapshotKey) await ensureBaseSnapshot(options, options.snapshotKey, this.#snapshots);
    return choice;
  }

  clone(from: string, to: string): Promise<void> {
    return this.#cloneQueue(async () => {
      // A machine that never started has nothing to copy.
      if (!hasBootedDisk(from)) return;
      await branchWithState(from, to, () => branchDisk(from, to));
      await copyImageReference(from, to);
    });
  }

  async repair(directory: string, kind: RepairKind): Promise<void> {
    await deleteSavedState(directory);
    await this.repairAtNextBoot(directory, kind);
  }

  #chooseAccelerator(qemu: string, image: Image, recheck = false): Promise<AcceleratorDecision> {
    return chooseAccelerator(qemu, image, this.settings.cache, recheck, getRequestedAccelerator(this.settings));
  }

  protected async bootBuilder({ image, ...machine }: BuilderMachine): Promise<Sandbox> {
    const qemu = this.requireProgram();
    const { accelerator } = await this.#chooseAccelerator(qemu, image);
    return bootQemu({
      ...machine,
      qemu,
      plan: { arch: GUEST_ARCH, accelerator, ...DEFAULT_SANDBOX_SIZE, image },
      snapshotKey: null,
    });
  }

  async #buildBootOptions(
    qemu: string,
    image: Image,
    { accelerator }: AcceleratorDecision,
    network: GuestNetwork,
    signal: AbortSignal,
  ): Promise<Omit<BootOptions, 'directory'>> {
    const scripts = join(this.settings.sources, 'guest');
    const machine = { qemu, plan: { arch: GUEST_ARCH, accelerator, ...this.size, image }, scripts, network } as const;
    const encryptionKey = await loadEncryptionKey(this.settings.cache);
    // Without a key nothing is saved, since a task's memory must not be stored in the clear.
    const snapshotKey = encryptionKey && (await computeSnapshotKey(machine));
    return {
      ...machine,
      snapshotKey,
      encryptionKey: encryptionKey ?? undefined,
      deadlineMs: this.settings.bootSeconds * 1000,
      signal,
    };
  }

  async start(options: StartOptions): Promise<Sandbox> {
    const { directory, drives, listLaterDrives, signal } = options;
    const qemu = this.requireProgram();
    await deleteUnusedLayers(directory);
    return startOnImage(this.images, options, async (image) => {
      const choice = await unlessAborted(this.#chooseAccelerator(qemu, image), signal);
      const bootOptions = await this.#buildBootOptions(qemu, image, choice, await options.network, signal);
      return startMachine({ ...bootOptions, directory, drives, listLaterDrives }, this.#snapshots);
    });
  }

  async diagnose(recheck: boolean): Promise<SandboxDiagnosis> {
    const { program: qemu, image, checks } = await this.inspect('qemu');
    if (qemu) checks.push(await checkQemuVersion(qemu));
    const ready = qemu !== null && image !== null;
    if (recheck) clearConfinementCache();
    const choice = ready ? await this.#chooseAccelerator(qemu, image, recheck) : null;
    if (choice) checks.push({ name: 'accelerator', ok: true, detail: choice.detail });
    const confinement = ready && choice ? checkConfinement(await chooseConfinement(qemu, choice.accelerator)) : null;
    if (confinement) checks.push(confinement);
    return {
      // `verified` stays false here. Only the self-test, which tries the boundary from inside, can set it.
      isolation: [
        {
          name: 'vm',
          mechanism: choice ? describeMechanism(choice) : 'QEMU virtual machine',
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
