import { dirname } from 'node:path';
import pLimit from 'p-limit';
import type { SandboxDiagnosis } from '../../../protocol/doctor.ts';
import { Failure } from '../../../protocol/failure.ts';
import type { SandboxSize } from '../../../protocol/settings.ts';
import { NEVER_ABORTED, unlessAborted } from '../../base/abort.ts';
import { findProgram } from '../../base/child-process.ts';
import { USE_WINDOWS_FALLBACKS } from '../../base/windows.ts';
import { GUEST_ARCH } from '../image/arch.ts';
import type { BuilderMachine } from '../image/builder/builder.ts';
import { copyImageReference, startOnImage } from '../image/machine-image.ts';
import type { Image } from '../image/recipe.ts';
import { findImageReferences } from '../image/references.ts';
import { getQemuInstallAdvice } from '../install-advice.ts';
import type { Backend, GuestNetwork, ImageUsage, OnStep, RepairKind, Sandbox, StartOptions } from '../sandbox.ts';
import { BaseHypervisor, getRequestedAccelerator, type HypervisorBackend } from '../vm/hypervisor.ts';
import { DEFAULT_SANDBOX_SIZE } from '../vm/size.ts';
import { runTestBoot } from '../vm/test-boot.ts';
import { chooseAccelerator } from './accelerator.ts';
import type { MachinePlan } from './arguments.ts';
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
import { listSetupSteps } from './windows-setup.ts';

const QEMU_PROGRAM = GUEST_ARCH === 'arm64' ? 'qemu-system-aarch64' : 'qemu-system-x86_64';
const QEMU_PACKAGE = GUEST_ARCH === 'arm64' ? 'qemu-system-arm' : 'qemu-system-x86';
/** MacPorts installs here, which is not on the PATH of an app that was started from the Dock. */
const MACPORTS_QEMU = `/opt/local/bin/${QEMU_PROGRAM}`;

export function findQemu(): string | Failure {
  const name = process.env.GUESTHOUSE_QEMU || QEMU_PROGRAM;
  return (
    findProgram(name) ??
    (process.platform === 'darwin' && name === QEMU_PROGRAM ? findProgram(MACPORTS_QEMU) : null) ??
    new Failure(
      'qemu_missing',
      `QEMU, which runs the sandbox, was not found (${name}). ${getQemuInstallAdvice(QEMU_PACKAGE)}, ` +
        'then try again. Nothing was run on this computer instead.',
    )
  );
}

interface PlanOptions {
  recheck?: boolean;
  size?: SandboxSize;
  /** The folder of the guest's scripts, which must suit the image. */
  scripts?: string;
}

interface PlannedMachine {
  plan: MachinePlan;
  /** Says which accelerator the plan has, and why. */
  detail: string;
}

export class QemuBackend extends BaseHypervisor implements Backend, HypervisorBackend {
  readonly label = 'QEMU';
  readonly diskFile = QCOW2_DISK;
  readonly fallbackAdvice = `QEMU can take its place. ${getQemuInstallAdvice(QEMU_PACKAGE)}.`;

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

  async prepare(onProgress: OnStep, network?: Promise<GuestNetwork>, signal = NEVER_ABORTED): Promise<void> {
    const qemu = this.requireProgram();
    const image = await this.images.ensure(onProgress, signal);
    const { plan } = await this.#planMachine(qemu, image);
    if (!network) return;
    onProgress('Readying the sandbox for quick starts');
    const options = await this.#buildBootOptions(qemu, plan, await network, signal);
    if (options.snapshotKey) await ensureBaseSnapshot(options, options.snapshotKey, this.#snapshots);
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

  /** The test boots and the returned plan differ in nothing, so a machine boots exactly as the one that passed. */
  async #planMachine(
    qemu: string,
    image: Image,
    { recheck = false, size = this.size, scripts = this.guestScripts }: PlanOptions = {},
  ): Promise<PlannedMachine> {
    const hardware = { arch: GUEST_ARCH, ...size, image };
    const { detail, ...chosen } = await chooseAccelerator({
      qemu,
      cache: this.settings.cache,
      wanted: getRequestedAccelerator(this.settings),
      recheck,
      imageDigest: image.digest,
      size,
      testBoot: (accelerator, profile, deadlineMs) => {
        const plan = { ...hardware, accelerator, profile };
        return runTestBoot((machine) => bootQemu({ ...machine, qemu, plan, snapshotKey: null }), scripts, deadlineMs);
      },
    });
    return { plan: { ...hardware, ...chosen }, detail };
  }

  protected async bootBuilder({ image, ...machine }: BuilderMachine): Promise<Sandbox> {
    const qemu = this.requireProgram();
    const { plan } = await this.#planMachine(qemu, image, { size: DEFAULT_SANDBOX_SIZE, scripts: machine.scripts });
    return bootQemu({ ...machine, qemu, plan, snapshotKey: null });
  }

  async #buildBootOptions(
    qemu: string,
    plan: MachinePlan,
    network: GuestNetwork,
    signal: AbortSignal,
  ): Promise<Omit<BootOptions, 'directory'>> {
    const machine = { qemu, plan, scripts: this.guestScripts, network };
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
      const { plan } = await unlessAborted(this.#planMachine(qemu, image), signal);
      const bootOptions = await this.#buildBootOptions(qemu, plan, await options.network, signal);
      return startMachine({ ...bootOptions, directory, drives, listLaterDrives }, this.#snapshots);
    });
  }

  async diagnose(recheck: boolean): Promise<SandboxDiagnosis> {
    const { program: qemu, image, checks } = await this.inspect('qemu');
    if (qemu) checks.push(await checkQemuVersion(qemu));
    const ready = qemu !== null && image !== null;
    if (recheck) clearConfinementCache();
    const choice = ready ? await this.#planMachine(qemu, image, { recheck }) : null;
    if (choice) checks.push({ name: 'accelerator', ok: true, detail: choice.detail });
    const confinement =
      ready && choice ? checkConfinement(await chooseConfinement(qemu, choice.plan.accelerator)) : null;
    if (confinement) checks.push(confinement);
    const accelerator = choice?.plan.accelerator ?? null;
    const setupSteps = USE_WINDOWS_FALLBACKS
      ? await listSetupSteps({
          hasQemu: qemu !== null,
          accelerator,
          wantsEmulation: getRequestedAccelerator(this.settings) === 'tcg',
        })
      : [];
    return {
      // `verified` stays false here. Only the self-test, which tries the boundary from inside, can set it.
      isolation: [
        {
          name: 'vm',
          mechanism: choice ? describeMechanism(choice.plan) : 'QEMU virtual machine',
          available: ready,
          enforced: ready,
          verified: false,
          ...(confinement && { confinement: { detail: confinement.detail, isWhole: !confinement.warning } }),
        },
      ],
      accelerator,
      checks,
      ...(setupSteps.length > 0 && { setupSteps }),
    };
  }
}
