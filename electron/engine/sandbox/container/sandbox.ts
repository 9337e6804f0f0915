import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { settlesWithin, whileAbortable } from '../../base/abort.ts';
import type { ContainerImage } from '../../store/tables/container-settings.ts';
import { DEFAULT_PATHS } from '../layout.ts';
import { SET_ZONE_SCRIPT } from '../link/timezone.ts';
import { GUEST_HOME, GUEST_SCRIPTS, type GuestNetwork, MODEL_PORT, PROXY_PORT, type Sandbox } from '../sandbox.ts';
import type { TimeZone } from '../timezone/zone.ts';
import { WardenConnection } from '../warden/connection.ts';
import { CommandEnvironment } from '../warden/environment.ts';
import { WardenSandbox } from '../warden/sandbox.ts';
import type { Warden } from '../warden/warden.ts';
import { ContainerLink } from './link.ts';

const SETTINGS_FOLDER = '/run/settings';
const START_DEADLINE_MS = 120_000;
const LAST_WORDS_MS = 1000;
const DEFAULT_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

export interface ContainerSandboxOptions extends Pick<Sandbox, 'mechanism' | 'newDisk'> {
  /** The process whose standard streams lead to vm-images/container/unpack.py in the container. */
  exec: ChildProcessWithoutNullStreams;
  /** What that program reads first. */
  scripts: Buffer;
  image: ContainerImage;
  network: GuestNetwork;
  /** Makes sure that the container has stopped, if its machine can be reached. It never rejects. */
  stop(): Promise<void>;
  signal: AbortSignal;
}

/** The link ended before it was ready. The message is the last output of the runtime or of the container. */
export class LinkStartError extends Error {}

function createEnvironment(link: ContainerLink, { image, network }: ContainerSandboxOptions): CommandEnvironment {
  const { TZ: _zone, PATH: path = DEFAULT_PATH, ...variables } = image.variables;
  let sent: TimeZone | null = null;
  return new CommandEnvironment({
    layout: { ...DEFAULT_PATHS, scripts: GUEST_SCRIPTS, hasOwnNamespaces: true, programs: image.programs },
    settingsFolder: {
      inside: SETTINGS_FOLDER,
      write: (name, content) => link.writeFile(`${SETTINGS_FOLDER}/${name}`, content),
    },
    prepareSystem(zone) {
      if (sent === null) link.awaitSetup();
      if (sent?.name === zone.name && sent.file.equals(zone.file)) return;
      sent = zone;
      link.writeFile(`${SETTINGS_FOLDER}/localtime`, zone.file);
      link.runShell(`${SETTINGS_FOLDER}/localtime`, ['-c', SET_ZONE_SCRIPT, 'timezone', zone.name ?? '']);
    },
    network,
    proxyPort: PROXY_PORT,
    base: {
      ...{ LANG: 'C.UTF-8', DEBIAN_FRONTEND: 'noninteractive', PIP_ROOT_USER_ACTION: 'ignore', ...variables },
      ...{
        PATH: `${GUEST_HOME}/.local/bin:${path}`,
        HOME: GUEST_HOME,
        USER: 'root',
        LOGNAME: 'root',
        SHELL: '/bin/bash',
      },
    },
  });
}

/** Turns one exec stream into a sandbox. The container is stopped when the stream ends, for whatever reason. */
export async function openContainerSandbox(options: ContainerSandboxOptions): Promise<Sandbox> {
  const { exec, image, signal } = options;
  let errors = '';
  exec.stderr.setEncoding('utf8').on('data', (text: string) => {
    errors = (errors + text).slice(-4000);
  });
  const closed = new Promise((resolve) => exec.once('close', resolve).once('error', resolve));
  exec.stdin.write(options.scripts);
  const link = new ContainerLink(exec.stdout, exec.stdin);
  let whyEnded = '';
  const ended = link.ended.then(async (reason) => {
    whyEnded = reason;
    await Promise.all([options.stop(), settlesWithin(closed, LAST_WORDS_MS)]);
    exec.kill('SIGKILL');
    exec.stderr.destroy();
  });
  const end = (): Promise<void> => {
    link.end('It was stopped.');
    return ended;
  };
  const environment = createEnvironment(link, options);
  await environment.writeSettings();
  if (!(await whileAbortable(signal, end, settlesWithin(link.ready, START_DEADLINE_MS))))
    link.end('It never got ready.');
  if (!(await link.ready)) {
    await ended;
    signal.throwIfAborted();
    throw new LinkStartError(errors.trim() || whyEnded);
  }
  const warden: Warden = {
    pid: exec.pid ?? 0,
    get isAlive() {
      return link.isAlive;
    },
    ended,
    open: (request) => new WardenConnection(link.open(), request),
    end,
  };
  const { mechanism, newDisk } = options;
  return new WardenSandbox(warden, {
    ...{ mechanism, newDisk, hasUnknownPrograms: true, environment, whyEnded: () => whyEnded },
    ...{ python: image.programs.python3, packageSources: image.sources },
    ...{ proxyPort: PROXY_PORT, modelPort: MODEL_PORT, routesProblem: null },
  });
}
