import type { Image } from '../image/images.ts';

export type Accelerator = 'kvm' | 'hvf' | 'whpx' | 'tcg';

export interface MachinePlan {
  arch: 'amd64' | 'arm64';
  accelerator: Accelerator;
  cpus: number;
  memoryMb: number;
  image: Image;
}

/** In an option's value a comma is written twice. */
function escaped(value: string): string {
  return value.replaceAll(',', ',,');
}

/** What x86-64-v2 programs and fast SSH need. The wider vector units of "max" only make emulation slower. */
const EMULATED_X64 = 'qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+aes,+pclmulqdq,+rdrand';
/**
 * The emulator keeps translated code by address, so random addresses double the cost of starting a program. The
 * kernel's other hardening costs about a tenth. None of it protects anything here: the agent is root in the guest anyway.
 */
const EMULATED_KERNEL = 'norandmaps mitigations=off init_on_alloc=0 hardened_usercopy=off randomize_kstack_offset=off';

function boardArguments(arch: MachinePlan['arch'], accelerator: Accelerator): string[] {
  const emulated = accelerator === 'tcg';
  const emulatedCpu = arch === 'amd64' ? EMULATED_X64 : 'cortex-a72';
  const isWindowsX64 = accelerator === 'whpx' && arch === 'amd64';
  const cpu = emulated || isWindowsX64 ? emulatedCpu : 'host';
  // With Windows' own interrupt controller, a Linux guest can hang as it boots. On arm64 there is no other.
  const accel = isWindowsX64 ? 'whpx,kernel-irqchip=off' : accelerator;
  return [
    // No default devices means no network card, display or monitor.
    ...['-nodefaults', '-no-user-config', '-nic', 'none', '-display', 'none'],
    // "microvm" boots unreliably under emulation.
    ...['-machine', arch === 'amd64' ? 'q35' : 'virt', '-accel', accel, '-cpu', cpu],
  ];
}

function machineArguments(plan: MachinePlan, extraCommandLine: string): string[] {
  const { arch, accelerator, image } = plan;
  const emulated = accelerator === 'tcg';
  const console = arch === 'amd64' ? 'ttyS0' : 'ttyAMA0';
  const commandLine = [
    `console=${console} quiet panic=-1 cryptomgr.notests`,
    emulated && EMULATED_KERNEL,
    extraCommandLine,
  ];
  return [
    ...boardArguments(arch, accelerator),
    // Debian's kernel panics now and then on two emulated processors.
    ...['-smp', String(emulated ? 1 : plan.cpus), '-m', String(plan.memoryMb)],
    ...['-kernel', image.kernel, '-initrd', image.initrd],
    // With "panic=-1", a kernel panic ends the process and does not hang it.
    ...['-no-reboot', '-append', commandLine.filter(Boolean).join(' ')],
    ...['-serial', 'stdio'],
  ];
}

/** A boot that only shows whether the accelerator works. */
export function probeArguments(plan: MachinePlan): string[] {
  return machineArguments(plan, 'guesthouse.probe');
}

/**
 * The usual link is descriptor 3, a socket pair with the engine: nothing listens on the host. A guest that wakes has
 * read its seed, and gets an empty drive in its place.
 */
export function taskArguments(plan: MachinePlan, disk: string, seed: string | null, link = 'fd=3'): string[] {
  const drive = (file: string | null, options: string): string[] => [
    '-drive',
    `if=virtio,${options},file.driver=${file === null ? 'null-co' : `file,file.filename=${escaped(file)}`}`,
  ];
  return [
    ...machineArguments(plan, ''),
    ...drive(plan.image.root, 'format=raw,readonly=on'),
    // Otherwise QEMU opens the file again when it saves a state, by a name that a new disk no longer has.
    ...drive(disk, 'format=qcow2,discard=unmap,auto-read-only=off'),
    ...drive(seed, 'format=raw,readonly=on'),
    // The guest tells which of its memory is free, and the host takes that back.
    ...(process.platform === 'win32' ? [] : ['-device', 'virtio-balloon-pci,free-page-reporting=on']),
    ...['-device', 'virtio-rng-pci', '-device', 'virtio-serial-pci'],
    ...['-chardev', `socket,id=link,${link}`, '-device', 'virtserialport,chardev=link,name=guesthouse.link'],
  ];
}

/** The monitor is descriptor 5, and a state to start from comes by 6. It stays paused until the state is checked. */
export function savingArguments(waking: boolean): string[] {
  return [
    ...['-chardev', 'socket,id=monitor,fd=5', '-mon', 'chardev=monitor,mode=control'],
    ...(waking ? ['-S', '-incoming', 'fd:6'] : []),
  ];
}

/** A machine that loads its firmware and its accelerator, and stays paused. It only shows what QEMU can reach. */
export function trialArguments(arch: MachinePlan['arch'], accelerator: Accelerator): string[] {
  return [...boardArguments(arch, accelerator), '-m', '32', '-S', ...savingArguments(false)];
}
