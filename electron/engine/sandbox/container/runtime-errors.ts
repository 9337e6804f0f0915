import { type ContainerRuntime, RUNTIME_LABELS } from '../../../protocol/containers.ts';
import { Failure } from '../../../protocol/failure.ts';
import { lastLines } from '../../base/child-process.ts';

interface Subject {
  runtime: ContainerRuntime;
  context: string | null;
  isNamed: boolean;
  label: string;
}

const INSTALL_ADVICE: Partial<Record<NodeJS.Platform, string>> = {
  linux: 'Install the package podman or docker.io.',
  darwin: 'Install Docker Desktop or Podman Desktop, and start it.',
  win32: 'Install Docker Desktop or Podman Desktop, and start it.',
};

const LOGIN_REFUSED = /Permission denied \(|unable to authenticate|Host key verification failed|knownhosts|passphrase/i;
const ACCESS_REFUSED = /permission denied|access is denied|cannot clone|newuidmap/i;
const NOT_REACHED =
  /ssh: |no route to host|no such host|could not resolve|timed? ?out|no answer within|connection reset/i;
const NOT_RUNNING = /cannot connect|failed to connect|unable to connect|error during connect|connection refused/i;

export function missingRuntimeFailure(runtimes: readonly ContainerRuntime[]): Failure {
  const names = runtimes.map((runtime) => RUNTIME_LABELS[runtime]);
  const problem = names.length > 1 ? `Neither ${names.join(' nor ')} is installed.` : `${names[0]} is not installed.`;
  const advice = names.length > 1 ? INSTALL_ADVICE[process.platform] : 'Install it, or choose the other runtime.';
  return new Failure('container_unavailable', `${problem} ${advice ?? ''}`.trim());
}

function describeStart(runtime: ContainerRuntime, platform: NodeJS.Platform): string {
  if (runtime === 'podman') return 'Run "podman machine start".';
  return platform === 'linux' ? 'Run "sudo systemctl start docker", or start Docker Desktop.' : 'Start Docker Desktop.';
}

function describeAccess(runtime: ContainerRuntime, platform: NodeJS.Platform): string {
  if (runtime === 'podman')
    return 'It needs user namespaces, the package uidmap, and your account in /etc/subuid and /etc/subgid.';
  if (platform === 'win32') return 'Have your account added to the group docker-users, and sign in again.';
  return 'Set up rootless Docker, or have your account added to the group docker and log in again.';
}

function describeRemoteProblem({ runtime, context, label }: Subject, output: string): string | null {
  const check = `"${runtime} ${runtime === 'docker' ? '--context' : '--connection'} ${context} info"`;
  if (LOGIN_REFUSED.test(output))
    return `The login to "${context}" was refused. Guesthouse cannot answer a prompt, so make ${check} work without one: accept the host's key, and put your own key in the SSH agent.`;
  if (ACCESS_REFUSED.test(output)) return `${label} refuses your account there. Ask that machine's owner for access.`;
  if (/exit status 127/.test(output)) return `Docker is not installed on "${context}", or is not on its PATH there.`;
  // ssh itself fails with 255. Any other status comes from the other machine.
  if (/daemon running\?|ssh: rejected|exit status 1\b/.test(output))
    return `${label} is not running. On that machine, start ${runtime === 'docker' ? "Docker's daemon" : 'podman.socket'}.`;
  if (NOT_REACHED.test(output) || NOT_RUNNING.test(output))
    return `The machine "${context}" cannot be reached. Check that it is on and that you are connected, with ${check}.`;
  return null;
}

function describeProblem(subject: Subject, output: string, platform: NodeJS.Platform): string {
  const { runtime, label, isNamed } = subject;
  if (/cgroups in hybrid mode/.test(output))
    return `${label} uses crun, which refuses that machine's cgroups. Install runc, and set runtime = "runc" under [engine] in containers.conf.`;
  if (/no space left on device/i.test(output)) return `The disk of ${label} is full. Free some space there.`;
  if (isNamed) return describeRemoteProblem(subject, output) ?? `${label} failed.`;
  if (ACCESS_REFUSED.test(output)) return `${label} refuses your account. ${describeAccess(runtime, platform)}`;
  if (NOT_RUNNING.test(output)) return `${label} is not running. ${describeStart(runtime, platform)}`;
  return `${label} failed.`;
}

/** The failure's code tells Repair that the fault is not the task's, so that it gives up nothing. */
export function explainRuntimeError(subject: Subject, output: string, platform = process.platform): Failure {
  const said = lastLines(output.trim(), 2).replaceAll(/\s+/g, ' ').slice(-500);
  return new Failure(
    'container_unavailable',
    `${describeProblem(subject, output, platform)}${said && ` It said: ${said}`}`,
  );
}
