import { randomBytes } from 'node:crypto';
import { Duplex, Readable, Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { settlesWithin } from '../../base/abort.ts';
import { labelUsersCommand } from '../command-labels.ts';
import { sandboxLostFailure } from '../link/exit.ts';
import {
  type GuestProcess,
  type GuestScript,
  PROXY_PORT,
  type Sandbox,
  type SandboxLayout,
  type TerminalSize,
} from '../sandbox.ts';
import { WardenCommand } from './command.ts';
import type { WardenConnection } from './connection.ts';
import type { CommandEnvironment } from './environment.ts';
import { PYTHON_FLAGS, type Warden } from './warden.ts';

const STOP_DEADLINE_MS = 10_000;
const ANSWER_DEADLINE_MS = 30_000;
const PORTS_INTERVAL_MS = 1000;
const RETRY_MS = 200;

const SCRIPT_VARIABLES = { PAGER: 'cat', GIT_PAGER: 'cat', PYTHONUNBUFFERED: '1' };
const TERMINAL_VARIABLES = { TERM: 'xterm-256color', COLORTERM: 'truecolor' };

const Port = z.int().min(0).max(65_535);
const RunningCommands = z.record(z.string(), z.array(z.string().max(64)).max(8));

export interface WardenSandboxOptions
  extends Pick<Sandbox, 'mechanism' | 'newDisk' | 'hasUnknownPrograms' | 'packageSources' | 'modelPort' | 'whyEnded'> {
  environment: CommandEnvironment;
  python: string;
  /** The real port behind PROXY_PORT. Sandboxes that share the host's loopback each need a different one. */
  proxyPort: number;
  /** The reason why only the ports of the proxy and the model can be listened on, or null if credential routes work. */
  routesProblem: string | null;
}

type WardenRequest = Parameters<Warden['open']>[0];

/** A sandbox without a kernel of its own: a fence, a container or full access. The engine reaches it through its warden. */
export class WardenSandbox implements Sandbox {
  readonly mechanism: string;
  readonly pid: number;
  readonly newDisk: boolean;
  readonly packageSources: readonly string[];
  readonly ended: Promise<void>;
  readonly layout: SandboxLayout;
  readonly modelPort?: number;
  readonly hasUnknownPrograms?: boolean;
  readonly whyEnded?: () => string;
  readonly #warden: Warden;
  readonly #options: WardenSandboxOptions;
  readonly #commands = new Map<string, { label: string; started: Promise<WardenCommand> }>();
  readonly #listening = new Set<number>();
  #reservedPort: number | null = null;

  constructor(warden: Warden, options: WardenSandboxOptions) {
    this.#warden = warden;
    this.#options = options;
    this.layout = options.environment.layout;
    ({ modelPort: this.modelPort, hasUnknownPrograms: this.hasUnknownPrograms, whyEnded: this.whyEnded } = options);
    ({ pid: this.pid, ended: this.ended } = warden);
    ({ mechanism: this.mechanism, newDisk: this.newDisk, packageSources: this.packageSources } = options);
  }

  get isAlive(): boolean {
    return this.#warden.isAlive;
  }

  async spawn(argv: readonly string[], cwd: string, terminal?: TerminalSize, label?: string): Promise<GuestProcess> {
    const name = label ?? labelUsersCommand(argv, terminal !== undefined);
    const [id, command] = await this.#run(name, argv, terminal ? TERMINAL_VARIABLES : {}, { cwd, terminal });
    const { stdin, stdout, stderr, exit } = command;
    const stop = async (): Promise<void> => {
      await this.#stop(id);
      for (const stream of [stdout, stderr]) stream.resume();
    };
    return { id, stdin, stdout, stderr, exit, resize: (size) => command.resize(size), stop };
  }

  async runScript(
    script: string,
    cwd: string,
    onOutput: (data: Buffer) => void,
    onLater: (data: Buffer) => void = () => {},
    label: string = script,
  ): Promise<GuestScript> {
    const [id, command] = await this.#run(
      label,
      ['bash', '-c', script],
      SCRIPT_VARIABLES,
      { cwd, merged: true },
      (data, isLate) => (isLate ? onLater : onOutput)(data),
    );
    command.stdin.end();
    return { id, outcome: command.outcome, stop: () => this.#stop(id) };
  }

  async listRunning(): Promise<Map<string, string[]> | null> {
    const running = await this.#request({ operation: 'running' }, RunningCommands);
    return running && new Map(Object.entries(running));
  }

  async listen(wanted: number, listener: (stream: Duplex, from: number) => void): Promise<Disposable> {
    const { proxyPort, routesProblem } = this.#options;
    if (wanted !== PROXY_PORT && wanted !== this.modelPort && routesProblem)
      throw new Failure('isolation_unavailable', routesProblem);
    const port = wanted === PROXY_PORT ? proxyPort : wanted;
    if (port !== this.#reservedPort) await this.#bind(port);
    let waiting: WardenConnection | null = null;
    let isOpen = true;
    const serve = async (): Promise<void> => {
      while (isOpen && this.isAlive) {
        waiting = this.#warden.open({ operation: 'accept', port });
        const from = await waiting.readAnswer(Port);
        if (from !== null && isOpen) listener(waiting.toStream(), from);
        else {
          waiting.close();
          await sleep(RETRY_MS, undefined, { ref: false });
        }
      }
    };
    void serve();
    return {
      [Symbol.dispose]: () => {
        if (!isOpen) return;
        isOpen = false;
        waiting?.close();
        if (port === this.#reservedPort) return;
        this.#listening.delete(port);
        void this.#request({ operation: 'unlisten', port }, z.boolean());
      },
    };
  }

  /** Keeps a port bound until the sandbox ends, whether or not anybody listens on it. */
  async reservePort(port: number): Promise<void> {
    await this.#bind(port);
    this.#reservedPort = port;
  }

  async dial(port: number): Promise<Duplex | null> {
    if (!this.isAlive) throw sandboxLostFailure();
    const connection = this.#warden.open({ operation: 'dial', port });
    if (await connection.readAnswer(z.boolean())) return connection.toStream();
    connection.close();
    return null;
  }

  async findCommandByPort(port: number): Promise<string | null> {
    const id = await this.#request({ operation: 'owner', port, ours: [...this.#listening] }, z.string());
    return this.#commands.get(id ?? '')?.label ?? null;
  }

  async openFileService(): Promise<Duplex> {
    const { scripts, work, scratch } = this.layout;
    const connection = await this.#startProcess({
      operation: 'service',
      argv: [this.#options.python, ...PYTHON_FLAGS, `${scripts}/files`],
      env: { GUESTHOUSE_WORK: work, GUESTHOUSE_RUN: scratch },
    });
    return connection.toStream();
  }

  async openPortWatch(): Promise<Duplex> {
    if (!this.isAlive) throw sandboxLostFailure();
    return Duplex.from({ readable: Readable.from(this.#pollPorts()), writable: new Writable() });
  }

  stopAll(): Promise<void> {
    return this.#stop(null);
  }

  /** There is nothing to give back, since the sandbox has no disk image and no memory set aside. */
  async reclaim(): Promise<null> {
    return null;
  }

  /** No state is saved, since every start is quick. */
  suspend(): Promise<void> {
    return this.kill();
  }

  shutDown(): Promise<void> {
    return this.kill();
  }

  async kill(): Promise<void> {
    const ending = this.#warden.end();
    await this.#releaseBackpressure(null);
    await ending;
  }

  async #bind(port: number): Promise<void> {
    if (!(await this.#request({ operation: 'listen', port }, z.boolean())))
      throw this.isAlive
        ? new Failure('usage', `Port ${port} is in use by another program or task.`)
        : sandboxLostFailure();
    this.#listening.add(port);
  }

  async *#pollPorts(): AsyncGenerator<string> {
    for (let lastLine = ''; this.isAlive; await sleep(PORTS_INTERVAL_MS, undefined, { ref: false })) {
      const ports = this.#commands.size === 0 ? [] : await this.#request({ operation: 'ports' }, z.array(Port));
      if (!ports || ports.join(' ') === lastLine) continue;
      lastLine = ports.join(' ');
      yield `${lastLine}\n`;
    }
  }

  async #run(
    label: string,
    argv: readonly string[],
    variables: Record<string, string>,
    details: { cwd: string; terminal?: TerminalSize | undefined; merged?: boolean },
    onOutput?: (data: Buffer, isLate: boolean) => void,
  ): Promise<[string, WardenCommand]> {
    if (argv.some((word) => word.includes('\0'))) throw new Failure('usage', 'A command cannot hold a NUL character.');
    if (argv.some((word) => Buffer.byteLength(word) > LIMITS.command + 1000))
      throw new Failure('usage', `The command is longer than ${LIMITS.command} bytes. Put it in a file.`);
    const { environment } = this.#options;
    const id = randomBytes(8).toString('hex');
    const words = environment.withRoutes(argv).map((word) => word.toWellFormed());
    const env = { ...environment.variables, ...environment.prepareTimeZone(), ...variables };
    const request = { operation: 'run', id, argv: words, env, ...details };
    const started = this.#startProcess(request).then(
      (connection) => new WardenCommand(connection, async () => (await this.listRunning()) !== null, onOutput),
    );
    this.#commands.set(id, { label, started });
    const forget = (): void => void this.#commands.delete(id);
    started.then((command) => command.finished).then(forget, forget);
    return [id, await started];
  }

  async #startProcess(request: WardenRequest): Promise<WardenConnection> {
    if (!this.isAlive) throw sandboxLostFailure();
    const connection = this.#warden.open(request);
    if (await connection.readAnswer(z.boolean())) return connection;
    connection.close();
    if ((await this.listRunning()) === null) throw sandboxLostFailure();
    throw new Failure('sandbox_busy', 'No process could be started. Stop some jobs or terminals, then try again.');
  }

  /** Resolves to null if no valid answer arrives in time. */
  async #request<T>(request: WardenRequest, shape: z.ZodType<T>, milliseconds = ANSWER_DEADLINE_MS): Promise<T | null> {
    if (!this.isAlive) return null;
    const connection = this.#warden.open(request);
    const answer = connection.readAnswer(shape);
    await settlesWithin(answer, milliseconds);
    connection.close();
    return answer;
  }

  /** Lets one command, or all, exit despite unread output. It waits for each to start, so a stop cannot overtake it. */
  async #releaseBackpressure(id: string | null): Promise<void> {
    const commands = [...this.#commands].filter(([each]) => id === null || id === each);
    const freed = commands.map(async ([, { started }]) => (await started).stopWaitingForReaders());
    await settlesWithin(Promise.allSettled(freed), STOP_DEADLINE_MS);
  }

  async #stop(id: string | null): Promise<void> {
    await this.#releaseBackpressure(id);
    if (!(await this.#request({ operation: 'stop', id }, z.boolean(), STOP_DEADLINE_MS))) await this.kill();
  }
}
