import type { Image } from '../image/recipe.ts';
import { MAX_DRIVES } from '../sandbox.ts';
import { getCommonKernelOptions } from '../vm/kernel-options.ts';
import { type Accelerator, type AcceleratorProfile, listProfiles } from './profiles.ts';

export interface MachinePlan {
  arch: 'amd64' | 'arm64';
  accelerator: Accelerator;
  profile: AcceleratorProfile;
  cpus: number;
  memoryMb: number;
  image: Image;
}

/** QEMU reads a doubled comma in an option's value as a literal comma. */
function escapeCommas(value: string): string {
  return value.replaceAll(',', ',,');
}

/**
 * The emulator caches translated code by address, so address randomisation doubles the cost of starting a program. The
 * kernel's other hardening costs about a tenth. None of it protects anything here, as the agent is root in the guest.
 */
export const EMULATED_KERNEL_OPTIONS =
  'norandmaps mitigations=off init_on_alloc=0 hardened_usercopy=off randomize_kstack_offset=off';

function boardArguments(arch: MachinePlan['arch'], { accel, cpu }: AcceleratorProfile): string[] {
  return [
    // Without default devices there is no network card, display or monitor.
    ...['-nodefaults', '-no-user-config', '-nic', 'none', '-display', 'none'],
    // The "microvm" machine is avoided, because it boots unreliably under emulation.
    ...['-machine', arch === 'amd64' ? 'q35' : 'virt', '-accel', accel, '-cpu', cpu],
  ];
}

function machineArguments(plan: MachinePlan): string[] {
  const { arch, accelerator, profile, image } = plan;
  const commandLine = [
    `console=${arch === 'amd64' ? 'ttyS0' : 'ttyAMA0'} panic=-1`,
    getCommonKernelOptions(arch),
    accelerator === 'tcg' && EMULATED_KERNEL_OPTIONS,
  ];
  return [
    ...boardArguments(arch, profile),
    ...['-smp', String(profile.isSingleCpu ? 1 : plan.cpus), '-m', String(plan.memoryMb)],
    ...['-kernel', image.kernel, '-initrd', image.initrd],
    // With "panic=-1" and -no-reboot, a kernel panic ends QEMU and does not hang it.
    ...['-no-reboot', '-append', commandLine.filter(Boolean).join(' ')],
    ...['-serial', 'stdio'],
  ];
}

export interface MachineFiles {
  disk: string;
  /** A guest that wakes from a saved state has already read its seed, so this is null and it gets an empty drive. */
  seed: string | null;
  drives?: readonly string[];
  /** These begin at `SPARE_PLACE`. Only a machine that is never saved may have any. */
  laterDrives?: readonly string[];
}

/** A guest keeps the size that a drive had when it booted, and may wake with a real one in an empty one's place. */
const EMPTY_DRIVE_BYTES = 2 ** 40;

/** The drive after those of the folder image, which a running machine can be given a file for. */
export const SPARE_PLACE = MAX_DRIVES;

export function toDriveName(place: number): string {
  return `drive${place}`;
}

/** By default the link is descriptor 3, a socket pair with the engine, so nothing listens on the host. */
export function taskArguments(plan: MachinePlan, files: MachineFiles, link = 'fd=3'): string[] {
  const { disk, seed, drives = [], laterDrives = [] } = files;
  const drive = (file: string | null, options: string): string[] => [
    '-drive',
    `if=virtio,${options},file.driver=${file === null ? `null-co,file.size=${EMPTY_DRIVE_BYTES},file.read-zeroes=on` : `file,file.filename=${escapeCommas(file)}`}`,
  ];
  return [
    ...machineArguments(plan),
    ...drive(plan.image.root, 'format=raw,readonly=on'),
    // Without auto-read-only=off, QEMU reopens the file to save a state, by a name that a new disk no longer has.
    ...drive(disk, 'format=qcow2,discard=unmap,auto-read-only=off'),
    ...drive(seed, 'format=raw,readonly=on'),
    // A saved state fits only the same devices, so every machine has them all.
    ...Array.from({ length: SPARE_PLACE + Math.max(1, laterDrives.length) }, (_, at) =>
      drive(drives[at] ?? laterDrives[at - SPARE_PLACE] ?? null, `format=raw,readonly=on,node-name=${toDriveName(at)}`),
    ).flat(),
    // The balloon device lets the guest report its free memory, which the host takes back.
    ...(process.platform === 'win32' ? [] : ['-device', 'virtio-balloon-pci,free-page-reporting=on']),
    ...['-device', 'virtio-rng-pci', '-device', 'virtio-serial-pci'],
    ...['-chardev', `socket,id=link,${link}`, '-device', 'virtserialport,chardev=link,name=guesthouse.link'],
  ];
}

/** The monitor is descriptor 5. A waking machine reads its state from 6, and stays paused until that is verified. */
export function monitorArguments(waking: boolean): string[] {
  return [
    // QEMU 11.1 deprecates -mon, and older releases lack the object that replaces it. All of them take -qmp.
    ...['-chardev', 'socket,id=monitor,fd=5', '-qmp', 'chardev:monitor'],
    ...(waking ? ['-S', '-incoming', 'fd:6'] : []),
  ];
}

/** Describes a machine that loads its firmware and accelerator and stays paused, to show what QEMU can reach. */
export function trialArguments(arch: MachinePlan['arch'], accelerator: Accelerator): string[] {
  return [...boardArguments(arch, listProfiles(accelerator, arch)[0]), '-m', '32', '-S', ...monitorArguments(false)];
}
