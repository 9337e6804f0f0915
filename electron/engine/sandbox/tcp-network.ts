import { closeSync, openSync } from 'node:fs';
import { ISOLATIONS } from '../../protocol/isolation.ts';
import type { Isolation } from '../../protocol/task.ts';

// The relay (vm-images/guest/relay) takes the connections of programs that ignore proxies to the gate. Every VM has one.
// A fence has one if this computer lets it have a TUN device. A container has none, since that would take a capability.

export const PROXY_ONLY_LIMIT = 'Programs that ignore proxies, such as ssh and database clients, have no network.';
const TUN_DEVICE = '/dev/net/tun';

let latestFenceProblem: string | null = null;
/** The result of the latest try. */
let canOpenDevice: boolean | undefined;

/** Notes why the latest Linux fence got no device, or that it got one. Only a real start shows some causes. */
export function recordFenceRelayProblem(problem: string | null): void {
  latestFenceProblem = problem;
}

function findDeviceProblem(): string | null {
  try {
    closeSync(openSync(TUN_DEVICE, 'r+'));
    return null;
  } catch (error) {
    return `They need ${TUN_DEVICE}, which you cannot open (${(error as NodeJS.ErrnoException).code}).`;
  }
}

/** Tries the device. Returns a sentence for the user if a Linux fence on this computer has no relay, and otherwise null. */
export function findFenceRelayLimit(): string | null {
  const deviceProblem = findDeviceProblem();
  canOpenDevice = deviceProblem === null;
  if (deviceProblem) return `${PROXY_ONLY_LIMIT} ${deviceProblem}`;
  return latestFenceProblem && `${PROXY_ONLY_LIMIT} Their network device could not be made: ${latestFenceProblem}.`;
}

/**
 * Whether every TCP program reaches hosts through the gate, and not only those that use the proxy. With full access
 * this is false, since the other programs go round the gate.
 */
export function relaysEveryTcpProgram(isolation: Isolation): boolean {
  const { hasOwnKernel, hasOwnSystem, confinesCommands } = ISOLATIONS[isolation];
  if (hasOwnKernel) return true;
  if (hasOwnSystem || !confinesCommands || process.platform !== 'linux') return false;
  canOpenDevice ??= findDeviceProblem() === null;
  return canOpenDevice && latestFenceProblem === null;
}
