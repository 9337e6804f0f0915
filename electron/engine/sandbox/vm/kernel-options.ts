import type { Arch } from '../image/arch.ts';

/**
 * Returns the kernel's options that suit every hypervisor. An x64 kernel panics if too few timer interrupts arrive during
 * a short test as it boots, which happens whenever the host is slow to schedule it, so that test is switched off.
 */
export function getCommonKernelOptions(arch: Arch): string {
  return `quiet cryptomgr.notests${arch === 'amd64' ? ' no_timer_check' : ''}`;
}
