import { expect, test } from 'vitest';
import { isOnThisComputer } from './machines.ts';
import { describeMechanism } from './report.ts';
import { explainRuntimeError } from './runtime-errors.ts';

const DOCKER = { runtime: 'docker', context: 'default', isNamed: false, label: 'Docker' };
const PODMAN = { runtime: 'podman', context: null, isNamed: false, label: 'Podman' };
const REMOTE = { runtime: 'docker', context: 'big', isNamed: true, label: 'Docker on "big"' };
const SSH_FAILED = 'error during connect: command [ssh -- big docker system dial-stdio] has exited with exit status';

test.each([
  [
    DOCKER,
    'linux',
    'permission denied while trying to connect to the Docker daemon socket',
    /refuses your account.*group docker/,
  ],
  [
    DOCKER,
    'win32',
    'error during connect: open //./pipe/docker_engine: Access is denied.',
    /refuses your account.*docker-users/,
  ],
  [
    DOCKER,
    'win32',
    'error during connect: open //./pipe/docker_engine: The system cannot find the file specified.',
    /not running. Start Docker Desktop/,
  ],
  [
    DOCKER,
    'darwin',
    'Cannot connect to the Docker daemon at unix:///x. Is the docker daemon running?',
    /not running. Start Docker Desktop/,
  ],
  [
    PODMAN,
    'darwin',
    'Error: unable to connect to Podman socket: dial tcp 127.0.0.1:50123: connection refused',
    /not running.*podman machine start/,
  ],
  [PODMAN, 'linux', 'Error: OCI runtime error: crun: cgroups in hybrid mode not supported', /Install runc/],
  [
    PODMAN,
    'linux',
    'cannot clone: Operation not permitted\nError: cannot re-exec process',
    /refuses your account.*user namespaces/,
  ],
  [PODMAN, 'linux', 'Error: writing blob: no space left on device', /disk of Podman is full/],
  [REMOTE, 'linux', `${SSH_FAILED} 255: stderr=Host key verification failed.`, /login to "big" was refused/],
  [
    REMOTE,
    'linux',
    `${SSH_FAILED} 255: stderr=ssh: connect to host big port 22: No route to host`,
    /"big" cannot be reached/,
  ],
  [
    REMOTE,
    'linux',
    `${SSH_FAILED} 1: stderr=failed to open the raw stream connection: dial unix /var/run/docker.sock: connect: no such file or directory`,
    /is not running. On that machine/,
  ],
  [
    REMOTE,
    'linux',
    `${SSH_FAILED} 1: stderr=dial unix /var/run/docker.sock: connect: permission denied`,
    /refuses your account there/,
  ],
  [REMOTE, 'linux', `${SSH_FAILED} 127: stderr=bash: line 1: docker: command not found`, /not installed on "big"/],
])('%#: what a runtime says becomes a cause and a remedy', (subject, platform, output, expected) => {
  expect(explainRuntimeError(subject, output, platform).message.split(' It said: ')[0]).toMatch(expected);
});

test.each([
  ['unix:///var/run/docker.sock', true],
  ['npipe:////./pipe/docker_engine', true],
  ['ssh://core@127.0.0.1:50123/run/user/501/podman/podman.sock', true],
  ['tcp://localhost:2375', true],
  ['ssh://localhost@big', false],
  ['tcp://127.0.0.1.example.org:2376', false],
])('%s is on this computer: %s', (address, expected) => expect(isOnThisComputer(address)).toBe(expected));

test('on Windows and macOS the shared kernel is that of the runtime, and not of this computer', () => {
  const machine = {
    runtime: { target: { ...DOCKER, address: 'npipe:////./pipe/x' } },
    version: '28',
    isRootless: false,
  };
  expect(describeMechanism(machine, 'win32')).toBe(
    'Docker 28, not rootless, sharing the kernel of its Linux VM with your other containers',
  );
});
