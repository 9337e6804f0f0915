import * as z from 'zod';
import { ContainerRuntime, type ContainerSettings, RUNTIME_LABELS } from '../../../protocol/containers.ts';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import { findRuntimeProgram, Runtime, type Target } from './runtime.ts';
import { missingRuntimeFailure } from './runtime-errors.ts';

const ANSWER = { deadlineMs: 20_000 };

/** What a runtime says of itself and its machine. */
export interface MachineFacts {
  version: string;
  kernel: string;
  /** Debian's name for the architecture. */
  arch: string;
  isRootless: boolean;
  /** The kernel limits a container's memory and processes for this runtime. Without cgroups for both, it cannot. */
  hasLimits: boolean;
  hasSeccomp: boolean;
  /** The runtime's storage driver. */
  driver: string;
}

/** A runtime that has answered. */
export interface ContainerMachine extends MachineFacts {
  runtime: Runtime;
}

export type MachineChoice = Pick<ContainerSettings, 'runtime' | 'machine'>;

const DockerInfo = z.union([
  z.object({ ServerErrors: z.array(z.string()).min(1) }),
  z.object({
    ServerVersion: z.string(),
    KernelVersion: z.string(),
    OSType: z.string(),
    Driver: z.string(),
    Architecture: z.string(),
    MemoryLimit: z.boolean(),
    PidsLimit: z.boolean(),
    SecurityOptions: z.array(z.string()).nullish(),
  }),
]);
const PodmanInfo = z.object({
  host: z.object({
    arch: z.string(),
    kernel: z.string(),
    cgroupVersion: z.string(),
    cgroupControllers: z.array(z.string()).nullish(),
    serviceIsRemote: z.boolean(),
    security: z.object({ rootless: z.boolean(), seccompEnabled: z.boolean() }),
  }),
  store: z.object({ graphRoot: z.string(), graphDriverName: z.string() }),
  version: z.object({ Version: z.string() }),
});
const DockerContexts = z.tuple([
  z.object({ Name: z.string(), Endpoints: z.object({ docker: z.object({ Host: z.string() }) }) }),
]);
const PodmanConnections = z.array(z.object({ Name: z.string(), URI: z.string(), Default: z.boolean().optional() }));

const ARCH_NAMES: Record<string, string> = { x86_64: 'amd64', aarch64: 'arm64' };

function createClient(runtime: ContainerRuntime): Runtime {
  return new Runtime({ runtime, context: null, address: '', isNamed: false });
}

/** Docker Desktop and Podman's own machine are reached through a socket, a pipe or a port of this computer. */
export function isOnThisComputer(address: string): boolean {
  return (
    /^(unix|npipe):/.test(address) || ['127.0.0.1', 'localhost', '[::1]'].includes(URL.parse(address)?.hostname ?? '')
  );
}

/** Looks a context up in the client's own settings, or else the default one. Returns null if there is none. */
async function findContext(
  runtime: ContainerRuntime,
  name: string | null,
): Promise<{ context: string; address: string } | null> {
  const client = createClient(runtime);
  if (runtime === 'podman') {
    const all = await client.query(['system', 'connection', 'list', '--format', 'json'], PodmanConnections);
    const found = all.find((each) => (name === null ? each.Default : each.Name === name));
    return found ? { context: found.Name, address: found.URI } : null;
  }
  if (name !== null && !(await client.list(['context', 'ls', '--quiet'])).includes(name)) return null;
  const [{ Name, Endpoints }] = await client.query(
    ['context', 'inspect', ...(name === null ? [] : [name])],
    DockerContexts,
  );
  return { context: Name, address: Endpoints.docker.Host };
}

async function askDocker(runtime: Runtime): Promise<ContainerMachine> {
  const info = await runtime.query(['info', '--format', '{{json .}}'], DockerInfo, ANSWER);
  // Older clients report a daemon that does not answer in their output, and succeed.
  if ('ServerErrors' in info) throw runtime.explain(info.ServerErrors.join('\n'));
  if (info.OSType !== 'linux')
    throw new Failure(
      'container_unavailable',
      `${runtime.label} runs Windows containers. Switch it to Linux containers.`,
    );
  const security = info.SecurityOptions ?? [];
  return {
    runtime,
    version: info.ServerVersion,
    kernel: info.KernelVersion,
    driver: info.Driver,
    arch: ARCH_NAMES[info.Architecture] ?? info.Architecture,
    isRootless: security.includes('name=rootless'),
    hasLimits: info.MemoryLimit && info.PidsLimit,
    hasSeccomp: security.some((option) => option.startsWith('name=seccomp') && !option.endsWith('=unconfined')),
  };
}

async function askPodman(runtime: Runtime): Promise<ContainerMachine & { storage: string | null }> {
  const { host, store, version } = await runtime.query(['info', '--format', 'json'], PodmanInfo, ANSWER);
  const hasControllers = ['memory', 'pids'].every((name) => host.cgroupControllers?.includes(name));
  return {
    runtime,
    version: version.Version,
    kernel: host.kernel,
    driver: store.graphDriverName,
    arch: host.arch,
    isRootless: host.security.rootless,
    hasLimits: hasControllers && !(host.security.rootless && host.cgroupVersion === 'v1'),
    hasSeccomp: host.security.seccompEnabled,
    storage: host.serviceIsRemote ? null : store.graphRoot,
  };
}

function unknownMachineFailure(runtimes: readonly ContainerRuntime[], name: string): Failure {
  const kinds = { docker: 'Docker context', podman: 'Podman connection' };
  const commands = {
    docker: `"docker context create ${name} --docker host=ssh://USER@HOST"`,
    podman: `"podman system connection add ${name} ssh://USER@HOST"`,
  };
  const [kind, command] = [kinds, commands].map((texts) => runtimes.map((runtime) => texts[runtime]).join(' or '));
  return new Failure('container_unavailable', `There is no ${kind} named "${name}". Make one with ${command}.`);
}

/** Copies of the user's folders must never go to a machine just because a client's default has been pointed at it. */
function checkIsLocal({ runtime, context, address }: Target): void {
  if (isOnThisComputer(address)) return;
  const remedy =
    context === 'default'
      ? "Unset DOCKER_HOST, or make a context for it and name that as the project's machine."
      : 'Switch it back, or name that as the project\'s machine with "guesthouse containers set".';
  const problem = `${RUNTIME_LABELS[runtime]} is set to use another machine, ${address}, which this project has not chosen.`;
  throw new Failure('container_unavailable', `${problem} ${remedy}`);
}

/** Asks the runtime behind a context. Returns null if its client has no such context. */
async function connect(
  runtime: ContainerRuntime,
  name: string | null,
  isNamed: boolean,
): Promise<ContainerMachine | null> {
  if (runtime === 'podman' && name === null) {
    const { storage, ...machine } = await askPodman(createClient(runtime));
    if (storage) return { ...machine, runtime: new Runtime({ runtime, context: null, address: storage, isNamed }) };
  }
  const found = await findContext(runtime, name);
  if (!found) return null;
  const target = { runtime, ...found, isNamed };
  if (!isNamed) checkIsLocal(target);
  return (runtime === 'docker' ? askDocker : askPodman)(new Runtime(target));
}

/** Without a named runtime, the first that works is taken. Podman is tried first, since it is usually rootless. */
async function choose({ runtime, machine }: MachineChoice): Promise<ContainerMachine> {
  const candidates = runtime ? [runtime] : ContainerRuntime.options;
  const installed = candidates.filter(findRuntimeProgram);
  if (installed.length === 0) throw missingRuntimeFailure(candidates);
  const problems: string[] = [];
  for (const each of installed) {
    try {
      const found = await connect(each, machine, machine !== null);
      if (found) return found;
    } catch (error) {
      // A name that both clients know may stand for two machines, so the second is no fallback for the first.
      if (machine !== null || !(error instanceof Failure)) throw error;
      problems.push(getErrorMessage(error));
    }
  }
  if (problems.length === 0) throw unknownMachineFailure(installed, machine ?? 'default');
  throw new Failure('container_unavailable', problems.join('\n'));
}

/** Finds the machines that containers run on. An answer is remembered until `forget`, and a failure is not. */
export class ContainerMachines {
  readonly #known = new Map<string, Promise<ContainerMachine>>();

  /** Returns the machine for a new container. */
  choose(choice: MachineChoice): Promise<ContainerMachine> {
    return this.#remember(['choice', choice.runtime, choice.machine], () => choose(choice));
  }

  /** Returns the machine that a stored target's context led to when it was last asked. */
  reach({ runtime, context, isNamed }: Target): Promise<ContainerMachine> {
    return this.#remember(['target', runtime, context, isNamed], async () => {
      const found = await connect(runtime, context, isNamed);
      if (!found) throw unknownMachineFailure([runtime], context ?? 'default');
      return found;
    });
  }

  /** Returns the machine that the context leads to now, since the user can point it at another. */
  reachAnew(target: Target): Promise<ContainerMachine> {
    this.forget();
    return this.reach(target);
  }

  forget(): void {
    this.#known.clear();
  }

  #remember(parts: readonly unknown[], find: () => Promise<ContainerMachine>): Promise<ContainerMachine> {
    const key = JSON.stringify(parts);
    const machine = this.#known.get(key) ?? find();
    this.#known.set(key, machine);
    machine.catch(() => this.#known.delete(key));
    return machine;
  }
}
