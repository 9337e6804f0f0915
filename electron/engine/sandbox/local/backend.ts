import { once } from 'node:events';
import { realpath } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import type { SandboxDiagnosis } from '../../../protocol/doctor.ts';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import { isFailure } from '../../base/errors.ts';
import { makePrivateDirectory, replaceFileSync } from '../../base/files.ts';
import { listenOnLoopback } from '../../base/listen.ts';
import { getSandboxRoot } from '../layout.ts';
import type { ImageUsage } from '../sandbox.ts';
import {
  type Backend,
  MODEL_PORT,
  PROXY_PORT,
  type Sandbox,
  type SandboxPaths,
  type StartOptions,
} from '../sandbox.ts';
import { recordFenceRelayProblem } from '../tcp-network.ts';
import { CommandEnvironment, type EnvironmentOptions } from '../warden/environment.ts';
import { WardenSandbox } from '../warden/sandbox.ts';
import { PYTHON_FLAGS } from '../warden/warden.ts';
import { launchWarden, WardenLaunchError } from './launch.ts';
import { type HostPrograms, readDefaultPackageSources } from './programs.ts';
import { cloneSandboxRoot, createSandboxRoot } from './sandbox-root.ts';

const NO_ROUTES_MESSAGE = 'On this system credential routes work only in a virtual machine.';

export interface Quota {
  memoryMb: number;
  /** Threads count too. */
  processes: number;
}

/** Describes how to enclose one sandbox. Its paths are those that the sandbox's commands see. */
interface EnclosurePlan {
  paths: SandboxPaths;
  /** `scripts` and `warden` are the folders vm-images/guest and vm-images/warden. */
  scripts: string;
  warden: string;
  /** The folder `run` of the sandbox root. */
  settingsFolder: string;
  baseVariables: EnvironmentOptions['base'];
  /** Returns the command line that goes before the warden's own. */
  wrapper(socket: string): readonly string[];
  filter?: Buffer;
  /** The warden keeps all commands together within this quota. */
  quota?: Quota;
}

/** What an enclosure found on this computer, once it is known to work here. */
interface EnclosureSupport {
  programs: HostPrograms;
  /** The version of whatever does the confining. */
  version: string;
  /** Sentences for the user on what does not work in this enclosure. */
  limits: readonly string[];
  /** `ports` are those on the loopback that the engine serves. */
  plan(root: string, ports: readonly number[], onNotice: (text: string) => void): Promise<EnclosurePlan>;
}

/** What surrounds a sandbox that runs on the host's own kernel: bubblewrap, Seatbelt, or nothing (full access). */
export interface Enclosure {
  name: 'fence' | 'none';
  /** Names the enclosure at the start of a sentence. */
  label: string;
  mechanism: string;
  /** Whether the project has tested that this enclosure confines. */
  isProven: boolean;
  hasOwnLoopback: boolean;
  /** Rejects with `isolation_unavailable` and the remedy if the enclosure cannot work on this computer. */
  inspect(): Promise<EnclosureSupport>;
}

async function findTwoFreePorts(): Promise<[number, number]> {
  const [first, second] = [createServer(), createServer()];
  const ports = await Promise.all([listenOnLoopback(first), listenOnLoopback(second)]);
  await Promise.all([first, second].map((server) => once(server.close(), 'close')));
  return ports;
}

/** The back end for the fence and for full access. It runs a warden (vm-images/warden) inside an enclosure. */
export class LocalBackend implements Backend {
  /** An idle local sandbox takes only a few megabytes. `Isolations` gives the fences of tasks another limit. */
  readonly capacity = 64;
  readonly enclosure: Enclosure;
  readonly #sources: string;

  /** `sources` is the `vm-images` folder. */
  constructor(enclosure: Enclosure, sources: string) {
    this.enclosure = enclosure;
    this.#sources = sources;
  }

  async start(options: StartOptions): Promise<Sandbox> {
    try {
      return await this.#start(options);
    } catch (error) {
      if (!(error instanceof WardenLaunchError || isFailure(error, 'isolation_unavailable'))) throw error;
      throw new Failure('isolation_unavailable', `${this.enclosure.label} could not start. ${error.message}`);
    }
  }

  clone(from: string, to: string): Promise<void> {
    return cloneSandboxRoot(from, to);
  }

  prepare(): Promise<unknown> {
    return this.enclosure.inspect();
  }

  async measureImages(): Promise<ImageUsage> {
    return { images: 0, oldImages: 0 };
  }

  async diagnose(): Promise<SandboxDiagnosis> {
    const { name, mechanism, isProven } = this.enclosure;
    const found = await this.enclosure.inspect().catch(getErrorMessage);
    const available = typeof found !== 'string';
    const details = available ? { limits: [...found.limits, ...found.programs.limits] } : { problem: found };
    return {
      isolation: [{ name, mechanism, available, enforced: available && isProven, verified: false, ...details }],
      accelerator: null,
      checks: available ? [{ name: 'version', ok: true, detail: found.version }] : [],
    };
  }

  async #start({ directory, network, signal, onNotice }: StartOptions): Promise<Sandbox> {
    const { mechanism, hasOwnLoopback } = this.enclosure;
    const support = await this.enclosure.inspect();
    const { found } = support.programs;
    const python = found.python3;
    const packageSources = readDefaultPackageSources(python);
    await makePrivateDirectory(directory);
    const root = getSandboxRoot(await realpath(directory));
    const newDisk = await createSandboxRoot(root);
    const settings = await network;
    const [proxyPort, modelPort] = hasOwnLoopback ? [PROXY_PORT, MODEL_PORT] : await findTwoFreePorts();
    const plan = await support.plan(root, [proxyPort, modelPort], onNotice);
    const environment = new CommandEnvironment({
      layout: { ...plan.paths, scripts: plan.scripts, hasOwnNamespaces: hasOwnLoopback, programs: found },
      settingsFolder: {
        inside: plan.settingsFolder,
        write: (name, content) => replaceFileSync(join(root, 'run', name), content),
      },
      network: settings,
      proxyPort,
      base: plan.baseVariables,
    });
    await environment.writeSettings();
    const quota = plan.quota ? [plan.quota.memoryMb, plan.quota.processes].map(String) : [];
    const wardenCommand = [python, ...PYTHON_FLAGS, plan.warden, hasOwnLoopback ? 'own' : 'shared', ...quota];
    const warden = await launchWarden({
      python,
      sources: join(this.#sources, 'warden'),
      directory,
      argv: (socket) => [...plan.wrapper(socket), ...wardenCommand],
      filter: plan.filter,
      signal,
    });
    if (hasOwnLoopback) recordFenceRelayProblem(warden.relayProblem);
    // Only on Linux can the warden tell a command's connection from that of another account.
    const routesProblem = process.platform === 'linux' ? null : NO_ROUTES_MESSAGE;
    const sandbox = new WardenSandbox(warden, {
      mechanism,
      newDisk,
      environment,
      python,
      proxyPort,
      modelPort,
      routesProblem,
      packageSources: await packageSources,
    });
    try {
      // Seatbelt lets commands connect to this port, so no other program of the host may ever be given it.
      if (!hasOwnLoopback) await sandbox.reservePort(modelPort);
      return sandbox;
    } catch (error) {
      await sandbox.kill();
      throw error;
    }
  }
}
