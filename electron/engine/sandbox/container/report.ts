import { RUNTIME_LABELS } from '../../../protocol/containers.ts';
import type { ContainerImage } from '../../store/tables/container-settings.ts';
import { PROXY_ONLY_LIMIT } from '../tcp-network.ts';
import type { ContainerMachine } from './machines.ts';

export const UNKNOWN_MECHANISM = 'Docker or Podman';

/** Names the runtime, whether it is rootless, and the kernel that the container shares. */
export function describeMechanism(
  { runtime, version, isRootless }: ContainerMachine,
  platform = process.platform,
): string {
  const { target } = runtime;
  const name = `${RUNTIME_LABELS[target.runtime]} ${version}, ${isRootless ? 'rootless' : 'not rootless'}`;
  if (target.isNamed) return `${name}, sharing the kernel of "${target.context}"`;
  // Docker Desktop and Podman's own machine run a Linux VM, in which all of their containers lie.
  const isInVm = platform !== 'linux' || target.context === 'desktop-linux' || target.address.startsWith('ssh:');
  return `${name}, sharing ${isInVm ? 'the kernel of its Linux VM with your other containers' : "this computer's kernel"}`;
}

/** Lists what does not work in a container on this machine, and what its boundary lacks. */
export function listLimits(machine: ContainerMachine, image: ContainerImage | null): string[] {
  return [
    !machine.isRootless &&
      'The runtime runs as root, so whatever broke out of a container could be root on its machine.',
    !machine.hasSeccomp && 'The runtime filters no system calls, so all of the kernel is open to attack.',
    !machine.hasLimits &&
      'The runtime cannot limit memory and processes there. Guesthouse measures them instead, which stops a runaway program but not a hostile one.',
    machine.runtime.target.isNamed &&
      "The self-test shows only that this computer is out of reach. It does not try that machine's own files.",
    machine.driver === 'vfs' &&
      'The storage driver is vfs, which copies the whole image for each container. Have the runtime use overlay.',
    PROXY_ONLY_LIMIT,
    "Nothing limits how much of the machine's disk a container takes.",
    ...(image?.limits ?? []),
  ].filter((limit) => limit !== false);
}
