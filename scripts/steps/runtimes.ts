import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { getCacheFolder } from '../../electron/client/app-folders.ts';
import {
  captureOutputTail,
  findProgram,
  spawnTethered,
  tryRunProgram,
} from '../../electron/engine/base/child-process.ts';
import { sha256 } from '../../electron/engine/base/hash.ts';
import { packageForProgram, type SystemPackage } from './system.ts';

// The tests and the benchmark use a Podman store and a Docker daemon of their own, and never the computer's. Both lie
// beside the cache, so that the image is imported only once.

export const PODMAN_PACKAGES: SystemPackage[] = [
  packageForProgram('podman', 'podman', 'runs the containers of the tests'),
  packageForProgram('runc', 'runc', 'runs them for Podman, also where crun refuses the cgroups'),
];
export const DOCKER_PACKAGE = packageForProgram('dockerd', 'docker.io', 'is the other runtime');

const FOLDER = `${getCacheFolder()}-runtimes`;
const NOWHERE = '/nonexistent/runtime';
const START_ATTEMPTS = 600;

/** With these variables, an engine finds no runtime. */
export const NO_RUNTIMES = { GUESTHOUSE_PODMAN: NOWHERE, GUESTHOUSE_DOCKER: NOWHERE };
export const DOCKER_SOCKET = join(FOLDER, 'docker.sock');

function writeSettings(name: string, text: string): string {
  mkdirSync(FOLDER, { recursive: true });
  writeFileSync(join(FOLDER, name), text);
  return join(FOLDER, name);
}

/** Returns the variables with which an engine, or `podman` itself, uses our store. */
export function getPodmanVariables(): Record<string, string> {
  // What Podman knows of running containers must be gone after a restart.
  const state = `/dev/shm/guesthouse-podman-${sha256(FOLDER).slice(0, 8)}`;
  const storage = `[storage]\ndriver = "overlay"\ngraphroot = "${FOLDER}/podman"\nrunroot = "${state}/run"\n`;
  const engine = `[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\ntmp_dir = "${state}/tmp"\nlock_type = "file"\n`;
  return {
    ...NO_RUNTIMES,
    GUESTHOUSE_PODMAN: 'podman',
    CONTAINERS_STORAGE_CONF: writeSettings('storage.conf', storage),
    CONTAINERS_CONF: writeSettings('containers.conf', engine),
  };
}

/** Returns the variables with which an engine, or `docker` itself, uses the daemon of `startDocker`. */
export function getDockerVariables(): Record<string, string> {
  const own = { DOCKER_HOST: `unix://${DOCKER_SOCKET}`, DOCKER_CONFIG: join(FOLDER, 'docker-client') };
  return { ...NO_RUNTIMES, GUESTHOUSE_DOCKER: 'docker', ...own };
}

/** Starts a daemon that leaves the computer's network alone. It needs root, and only one can run at a time. */
export async function startDocker(): Promise<AsyncDisposable> {
  const settings = {
    ...{
      'data-root': join(FOLDER, 'docker'),
      'exec-root': '/run/guesthouse-docker',
      pidfile: '/run/guesthouse-docker.pid',
    },
    ...{ hosts: [`unix://${DOCKER_SOCKET}`], bridge: 'none', iptables: false, 'ip-forward': false, 'ip-masq': false },
    'containerd-namespace': 'guesthouse-tests',
  };
  const file = writeSettings('daemon.json', JSON.stringify(settings));
  const { child, ended } = spawnTethered(
    findProgram('dockerd') ?? '/usr/sbin/dockerd',
    ['--config-file', file],
    'TERM',
  );
  const readOutput = captureOutputTail(child);
  const env = { ...process.env, ...getDockerVariables() };
  for (let attempt = 0; (await tryRunProgram('docker', ['ps'], { env })) === null; attempt++) {
    if (child.exitCode !== null || attempt === START_ATTEMPTS)
      throw new Error(`dockerd did not start:\n${readOutput()}`);
    await sleep(100);
  }
  return {
    async [Symbol.asyncDispose]() {
      if (child.kill()) await Promise.race([once(child, 'exit'), ended]);
    },
  };
}
