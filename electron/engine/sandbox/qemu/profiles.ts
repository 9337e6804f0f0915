import type { Arch } from '../image/arch.ts';

export type Accelerator = 'kvm' | 'hvf' | 'whpx' | 'tcg';

/** One way to configure an accelerator. Some computers boot the guest in only one of several. */
export interface AcceleratorProfile {
  /** The result of a test boot is cached under this name, so a changed profile needs a new one. */
  name: string;
  /** The value of QEMU's `-accel`. */
  accel: string;
  /** The value of QEMU's `-cpu`. */
  cpu: string;
  /** Whether the guest gets one processor, whatever the sandbox's size. */
  isSingleCpu: boolean;
}

export type Profiles = readonly [AcceleratorProfile, ...AcceleratorProfile[]];

/** This CPU has what x86-64-v2 programs and fast SSH need. The wider vector units of "max" only slow emulation. */
export const EMULATED_X64_CPU = 'qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+aes,+pclmulqdq,+rdrand';

/** With hvf on an Intel Mac, 1 GB pages and AVX-512 make guests unstable. Lima masks the same two features. */
const INTEL_MAC_CPU = 'host,-pdpe1gb,-avx512vl';

/**
 * The best comes first. With Windows' own interrupt controller, older QEMUs lose interrupts. With QEMU's controller
 * and several processors, some releases of QEMU 10 hang before the firmware starts. A model with many features can stop
 * the guest too, so the last resort is the plainest model.
 */
const WHPX_X64_PROFILES: Profiles = [
  { name: 'kernel-irqchip=off', accel: 'whpx,kernel-irqchip=off', cpu: EMULATED_X64_CPU, isSingleCpu: false },
  { name: "QEMU's default irqchip", accel: 'whpx', cpu: EMULATED_X64_CPU, isSingleCpu: false },
  {
    name: 'kernel-irqchip=off and one processor',
    accel: 'whpx,kernel-irqchip=off',
    cpu: EMULATED_X64_CPU,
    isSingleCpu: true,
  },
  { name: 'one plain qemu64 processor', accel: 'whpx', cpu: 'qemu64', isSingleCpu: true },
];

/** Lists the profiles to try, the best first. */
export function listProfiles(accelerator: Accelerator, arch: Arch): Profiles {
  const isX64 = arch === 'amd64';
  if (accelerator === 'whpx' && isX64) return WHPX_X64_PROFILES;
  const usual = { name: 'default', accel: accelerator, cpu: 'host', isSingleCpu: false };
  // Debian's kernel panics now and then on two emulated processors.
  if (accelerator === 'tcg') return [{ ...usual, cpu: isX64 ? EMULATED_X64_CPU : 'cortex-a72', isSingleCpu: true }];
  return [accelerator === 'hvf' && isX64 ? { ...usual, cpu: INTEL_MAC_CPU } : usual];
}
