import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import type { ContainerMachine } from './machines.ts';
import { OWNER_LABEL } from './names.ts';
import type { Runtime } from './runtime.ts';

/** Threads count too. */
export const MAX_PROCESSES = 4096;
const MAX_OPEN_FILES = 16_384;

/**
 * dpkg gives files to other accounts and changes them afterwards, and apt downloads as an account of its own. KILL lets
 * Stop end what runs as such an account.
 */
const CAPABILITIES = ['CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'SETUID', 'SETGID', 'KILL'];

/** Docker's client puts the proxies of its own settings, with their passwords, into each container that sets none. */
const PROXY_VARIABLES = ['http_proxy', 'https_proxy', 'ftp_proxy', 'all_proxy', 'no_proxy'].flatMap((name) => [
  name,
  name.toUpperCase(),
]);

export interface ContainerPlan {
  name: string;
  owner: string;
  /** The image's digest. */
  image: string;
  memoryMb: number;
  /** Each entry is a volume's name, a colon and its folder. */
  volumes: readonly string[];
  command: readonly [string, ...string[]];
}

/** Podman takes its defaults from containers.conf, so each of those that could open the container is overridden. */
function listPodmanArguments({ isRootless }: Pick<ContainerMachine, 'isRootless'>): string[] {
  return [
    ...['--pid', 'private', '--uts', 'private', '--systemd', 'false', '--image-volume', 'ignore', '--http-proxy=false'],
    // Red Hat's systems mount the machine's subscription keys here.
    ...['--tmpfs', '/run/secrets:notmpcopyup'],
    // As root, Podman would raise both limits to a million, which fails on a machine that is a container itself.
    ...(isRootless ? [] : ['--ulimit', `nofile=${MAX_OPEN_FILES}`, '--ulimit', `nproc=${MAX_PROCESSES}`]),
  ];
}

/** The limit on memory covers swap too. */
export function listMemoryArguments(memoryMb: number): string[] {
  return ['--memory', `${memoryMb}m`, '--memory-swap', `${memoryMb}m`];
}

/** Returns what follows `run` and its mode. Every container of ours is confined by these, helpers too. */
export function listRunArguments(machine: ContainerMachine, plan: ContainerPlan): string[] {
  const [program, ...args] = plan.command;
  return [
    ...['--name', plan.name, '--label', `${OWNER_LABEL}=${plan.owner}`, '--pull', 'never'],
    ...['--network', 'none', '--ipc', 'private', '--hostname', 'guesthouse', '--user', '0:0', '--workdir', '/'],
    ...['--cap-drop', 'ALL', ...CAPABILITIES.flatMap((name) => ['--cap-add', name])],
    ...['--security-opt', 'no-new-privileges'],
    // This lets a server listen on port 80 of the container's loopback without a capability.
    ...['--sysctl', 'net.ipv4.ip_unprivileged_port_start=0'],
    ...(machine.hasLimits ? [...listMemoryArguments(plan.memoryMb), '--pids-limit', String(MAX_PROCESSES)] : []),
    // Our own first process must be number 1, since the container ends with it.
    ...['--init=false', '--log-driver', 'none'],
    ...['--tmpfs', '/run:exec,mode=755', '--shm-size', `${plan.memoryMb >> 1}m`],
    ...PROXY_VARIABLES.flatMap((name) => ['--env', `${name}=`]),
    // Podman 5 could not change the memory of a container whose health check is switched off.
    ...(machine.runtime.target.runtime === 'podman' ? listPodmanArguments(machine) : ['--no-healthcheck']),
    ...plan.volumes.flatMap((volume) => ['--volume', volume]),
    ...['--entrypoint', program, plan.image, ...args],
  ];
}

export const Inspection = z.object({
  State: z.object({ Running: z.boolean() }),
  Config: z.object({ Env: z.array(z.string()).nullish() }),
  Mounts: z.array(z.object({ Type: z.string(), Source: z.string().optional() })).nullish(),
  NetworkSettings: z.object({ Networks: z.record(z.string(), z.unknown()).nullish() }),
  HostConfig: z.object({
    Privileged: z.boolean(),
    NetworkMode: z.string(),
    Devices: z.array(z.object({ PathOnHost: z.string() })).nullish(),
  }),
});
export type Inspection = z.infer<typeof Inspection>;

/**
 * A runtime's own settings can add to a container what no option takes away. This names such access, or returns null.
 * `ownVariables` are the engine's, of which a container must have none. vm-images/container/mounts.py finds the mounts
 * that an inspection does not show.
 */
export function findExtraAccess(inspection: Inspection, ownVariables: NodeJS.ProcessEnv): string | null {
  const { Config, Mounts, NetworkSettings, HostConfig } = inspection;
  const mount = Mounts?.find(({ Type }) => Type !== 'volume' && Type !== 'tmpfs');
  const network = [HostConfig.NetworkMode, ...Object.keys(NetworkSettings.Networks ?? {})].find(
    (name) => name !== 'none',
  );
  const [device] = HostConfig.Devices ?? [];
  if (HostConfig.Privileged) return 'privileged mode';
  if (mount) return `the folder ${mount.Source}`;
  if (network !== undefined) return `the network "${network}"`;
  if (device) return `the device ${device.PathOnHost}`;
  return Config.Env?.includes(`GUESTHOUSE_HOME=${ownVariables.GUESTHOUSE_HOME}`) ? 'your variables' : null;
}

export function extraAccessFailure({ label, target }: Runtime, access: string): Failure {
  const settings = target.runtime === 'podman' ? 'containers.conf or mounts.conf' : "Docker's settings";
  const problem = `${label} gives the container ${access}, which Guesthouse did not ask for, so it is not used.`;
  return new Failure('container_unavailable', `${problem} Take that out of ${settings}, or out of the container.`);
}
