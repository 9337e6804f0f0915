import { once } from 'node:events';
import { mkdir, realpath } from 'node:fs/promises';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import type { DiskUse } from '../../../protocol/desk.ts';
import { Failure, messageOf } from '../../../protocol/failure.ts';
import type { Diagnosis } from '../../../protocol/machine.ts';
import { roomIn } from '../layout.ts';
import { type Backend, type Places, PROXY_PORT, type Sandbox, type StartOptions } from '../sandbox.ts';
import { type Programs, usualPackageSources } from './programs.ts';
import { cloneRoom, makeRoom } from './room.ts';
import { LocalSandbox } from './sandbox.ts';
import { Setup, type SetupOptions } from './setup.ts';
import { LaunchFailure, launchWarden, PYTHON_FLAGS } from './warden.ts';

const NO_ROUTES = 'On this system credential routes work only in a virtual machine.';

export interface Quota {
  memoryMb: number;
  /** Threads count too. */
  processes: number;
}

/** How one sandbox is to be enclosed. Paths are as its commands name them. */
export interface Plan {
  places: Places;
  /** vm-images/guest and vm-images/warden. */
  scripts: string;
  warden: string;
  /** The room's folder `run`. */
  run: string;
  base: SetupOptions['base'];
  /** What goes before the warden's own command. */
  wrapper(socket: string): readonly string[];
  filter?: Buffer;
  /** What the warden keeps all commands together within. */
  quota?: Quota;
}

/** An enclosure that this computer can build. */
export interface Builder {
  programs: Programs;
  /** Of whatever does the confining. */
  version: string;
  /** What does not work in it. */
  limits: readonly string[];
  plan(room: string, proxyPort: number, onNotice: (text: string) => void): Promise<Plan>;
}

/** What stands around a sandbox on the host's own kernel. */
export interface Enclosure {
  name: 'fence' | 'none';
  mechanism: string;
  /** The project has seen it confine. */
  isProven: boolean;
  hasOwnLoopback: boolean;
  /** Fails with `isolation_unavailable`, and the remedy. */
  inspect(): Promise<Builder>;
}

async function freePort(): Promise<number> {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

export class LocalBackend implements Backend {
  /** An idle one takes a few megabytes. */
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
      if (!(error instanceof LaunchFailure || (error instanceof Failure && error.code === 'isolation_unavailable')))
        throw error;
      const what = this.enclosure.name === 'fence' ? 'The fence' : 'Full access';
      throw new Failure('isolation_unavailable', `${what} could not start. ${error.message}`);
    }
  }

  clone(from: string, to: string): Promise<void> {
    return cloneRoom(from, to);
  }

  prepare(): Promise<unknown> {
    return this.enclosure.inspect();
  }

  async imageUse(): Promise<Omit<DiskUse, 'tasks'>> {
    return { images: 0, oldImages: 0 };
  }

  async diagnose(): Promise<Diagnosis> {
    const { name, mechanism, isProven } = this.enclosure;
    const found = await this.enclosure.inspect().catch(messageOf);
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
    const builder = await this.enclosure.inspect();
    const { found } = builder.programs;
    const python = found.python3;
    const packageSources = usualPackageSources(python);
    await mkdir(directory, { recursive: true, mode: 0o700 });
    const room = roomIn(await realpath(directory));
    const newDisk = await makeRoom(room);
    const settings = await network;
    const proxyPort = hasOwnLoopback ? PROXY_PORT : await freePort();
    const plan = await builder.plan(room, proxyPort, onNotice);
    const setup = new Setup({
      layout: { ...plan.places, scripts: plan.scripts, hasOwnView: hasOwnLoopback, programs: found },
      run: { host: join(room, 'run'), inside: plan.run },
      network: settings,
      proxyPort,
      base: plan.base,
    });
    await setup.write();
    const quota = plan.quota ? [plan.quota.memoryMb, plan.quota.processes].map(String) : [];
    const own = [python, ...PYTHON_FLAGS, plan.warden, hasOwnLoopback ? 'own' : 'shared', ...quota];
    const warden = await launchWarden({
      python,
      sources: join(this.#sources, 'warden'),
      directory,
      argv: (socket) => [...plan.wrapper(socket), ...own],
      filter: plan.filter,
      signal,
    });
    // Only on Linux can the warden tell a command's connection from that of another account.
    const withoutRoutes = process.platform === 'linux' ? null : NO_ROUTES;
    const facts = { mechanism, newDisk, setup, python, proxyPort, withoutRoutes };
    return new LocalSandbox(warden, { ...facts, packageSources: await packageSources });
  }
}
