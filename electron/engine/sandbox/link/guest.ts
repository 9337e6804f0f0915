import { randomBytes } from 'node:crypto';
import { constants } from 'node:os';
import { Duplex, PassThrough, Writable } from 'node:stream';
import type { Channel, Client, ClientChannel, ExecOptions } from 'ssh2';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { settlesWithin } from '../deadline.ts';
import {
  type GuestProcess,
  type GuestScript,
  type Sandbox,
  SCRIPTS,
  type ScriptOutcome,
  type TerminalSize,
} from '../sandbox.ts';
import { quote } from './quote.ts';
import { readRunning } from './running.ts';
import { TrailerReader } from './trailer.ts';

const REMEMBERED_COMMANDS = 100;
const STOP_DEADLINE_MS = 6000;
const SHUTDOWN_DEADLINE_MS = 15_000;

/** What a hypervisor adds to the link. */
export interface Machine extends Pick<Sandbox, 'mechanism' | 'pid' | 'newDisk' | 'packageSources' | 'ended'> {
  powerOff(): void;
}

function lost(): Failure {
  return new Failure('sandbox_lost', 'The sandbox stopped unexpectedly. It starts again when it is next needed.');
}

/** A sandbox that is reached over SSH, whichever hypervisor runs it. */
export class LinkedGuest implements Sandbox {
  readonly mechanism: string;
  readonly pid: number;
  readonly newDisk: boolean;
  readonly packageSources: readonly string[];
  readonly ended: Promise<void>;
  /** The latest commands, by their cgroups' names. */
  readonly #commands = new Map<string, string>();
  /** Those that were last seen running, which are not forgotten however old. */
  #lasting = new Map<string, unknown>();
  readonly #listeners = new Map<number, (stream: Duplex, from: number) => void>();
  readonly #client: Client;
  readonly #machine: Machine;
  isAlive = true;
  #leaving = false;

  constructor(client: Client, machine: Machine) {
    this.#client = client;
    this.#machine = machine;
    this.packageSources = machine.packageSources;
    ({ mechanism: this.mechanism, pid: this.pid, newDisk: this.newDisk, ended: this.ended } = machine);
    // The link is never made a second time: a guest that loses it is powered off, and boots afresh when needed.
    const onLoss = (): void => {
      this.isAlive = false;
      if (!this.#leaving) machine.powerOff();
    };
    client.on('error', onLoss).on('close', onLoss).setMaxListeners(0);
    client.on('tcp connection', ({ destPort, srcPort }, accept, reject) => {
      const listener = this.#listeners.get(destPort);
      if (listener) listener(this.#streamOf(accept()), srcPort);
      else reject();
    });
  }

  async spawn(argv: readonly string[], cwd: string, terminal?: TerminalSize, label?: string): Promise<GuestProcess> {
    const id = this.#register(label ?? (terminal ? '(your terminal)' : `(your own command) ${argv.join(' ')}`));
    const { channel, exit } = await this.#open(
      ['sh', `${SCRIPTS}/run`, id, cwd, terminal ? 'terminal' : 'program', ...argv],
      terminal ? { pty: { ...terminal, term: 'xterm-256color' } } : {},
    );
    return {
      id,
      stdin: this.#inputOf(channel),
      stdout: channel,
      stderr: channel.stderr,
      exit,
      resize: ({ cols, rows }) => channel.setWindow(rows, cols, 0, 0),
      stop: () => this.#stop(id, channel),
    };
  }

  async runScript(
    script: string,
    cwd: string,
    onOutput: (data: Buffer) => void,
    onLater: (data: Buffer) => void = () => {},
  ): Promise<GuestScript> {
    const id = this.#register(script);
    const mark = randomBytes(12).toString('hex');
    const { channel, exit } = await this.#open(['sh', `${SCRIPTS}/run`, id, cwd, 'script', mark]);
    const outcome = new Promise<ScriptOutcome>((resolve, reject) => {
      const reader = new TrailerReader(mark, onOutput);
      const onData = (data: Buffer): void => {
        const found = reader.push(data);
        if (!found) return;
        // Closing the channel would break the pipes of background processes.
        channel.off('data', onData).on('data', onLater);
        onLater(reader.rest);
        resolve(found);
      };
      channel.on('data', onData);
      exit.then((status) => resolve({ status, stillRunning: [] }), reject);
    });
    outcome.catch(() => {});
    channel.stderr.resume();
    channel.end(script);
    return { id, outcome, stop: () => this.#stop(id, channel) };
  }

  async openFileService(): Promise<Duplex> {
    const { channel } = await this.#open(['/usr/bin/python3', '-X', 'utf8', '-ESB', `${SCRIPTS}/files`]);
    channel.stderr.resume();
    return this.#streamOf(channel);
  }

  async openPortWatch(): Promise<Duplex> {
    const { channel } = await this.#open(['/usr/bin/python3', '-ESB', `${SCRIPTS}/ports.py`]);
    channel.stderr.resume();
    return this.#streamOf(channel);
  }

  async listen(port: number, listener: (stream: Duplex, from: number) => void): Promise<Disposable> {
    if (!this.isAlive) throw lost();
    const taken = new Failure('usage', `Port ${port} is in use in the sandbox.`);
    if (this.#listeners.has(port)) throw taken;
    this.#listeners.set(port, listener);
    const error = await new Promise((resolve) => this.#client.forwardIn('127.0.0.1', port, resolve));
    if (error) {
      this.#listeners.delete(port);
      throw this.isAlive ? taken : lost();
    }
    return {
      [Symbol.dispose]: () => {
        if (this.#listeners.delete(port) && this.isAlive && !this.#leaving) this.#client.unforwardIn('127.0.0.1', port);
      },
    };
  }

  async dial(port: number): Promise<Duplex | null> {
    if (!this.isAlive || this.#leaving) throw lost();
    // By name, since some servers listen only on ::1.
    return new Promise((resolve) => {
      this.#client.forwardOut('127.0.0.1', 0, 'localhost', port, (error, channel) =>
        resolve(error ? null : this.#streamOf(channel)),
      );
    });
  }

  async commandOn(port: number): Promise<string | null> {
    let answer = '';
    const asking = this.#open(['ss', '-Htn', '--cgroup', `sport = :${port}`]).then(({ channel, exit }) => {
      channel.stderr.resume();
      channel.on('data', (data: Buffer) => {
        answer = (answer + data).slice(0, 1000);
      });
      return exit;
    });
    await settlesWithin(asking, STOP_DEADLINE_MS);
    return this.#commands.get(/cgroup:\/commands\/(\w+)/.exec(answer)?.[1] ?? '') ?? null;
  }

  async running(): Promise<Map<string, string[]> | null> {
    const running = await readRunning(this.#open(['sh', `${SCRIPTS}/running`]));
    this.#lasting = running ?? this.#lasting;
    return running;
  }

  stopAll(): Promise<void> {
    return this.#stop('.');
  }

  async shutDown(): Promise<void> {
    this.#leaving = true;
    this.#client.end();
    if (!(await settlesWithin(this.ended, SHUTDOWN_DEADLINE_MS))) await this.kill();
  }

  async kill(): Promise<void> {
    this.isAlive = false;
    this.#machine.powerOff();
    await this.ended;
  }

  #register(command: string): string {
    const id = randomBytes(8).toString('hex');
    const ended = [...this.#commands.set(id, command).keys()].filter((known) => !this.#lasting.has(known));
    for (const old of ended.slice(0, -REMEMBERED_COMMANDS)) this.#commands.delete(old);
    return id;
  }

  #streamOf(channel: Channel): Duplex {
    channel.on('error', () => {});
    const input = this.#inputOf(channel).once('close', () => channel.unpipe().resume().close());
    return Duplex.from({ readable: channel.pipe(new PassThrough()), writable: input });
  }

  /** A write to an ssh2 channel whose process is gone neither fails nor finishes. This stream closes instead. */
  #inputOf(channel: Channel): Writable {
    const input = new Writable({
      write: (chunk: Buffer, _encoding, next) => void channel.write(chunk, () => next()),
      final: (next) => {
        channel.end();
        next();
      },
    });
    const close = (): void => void input.destroy();
    channel.once('exit', close).once('close', close);
    this.#client.once('close', close);
    return input.on('error', () => {}).once('close', () => this.#client.off('close', close));
  }

  async #stop(id: string, channel?: ClientChannel): Promise<void> {
    let confirmed = false;
    const stopping = this.#open(['sh', `${SCRIPTS}/stop`, id]).then(async (stopper) => {
      stopper.channel.resume().stderr.resume();
      confirmed = (await stopper.exit) === 0;
    });
    await settlesWithin(stopping, STOP_DEADLINE_MS);
    if (!confirmed) await this.kill();
    // Unread output would keep the channel open.
    channel?.resume().stderr.resume();
    channel?.close();
  }

  #open(
    argv: readonly string[],
    options: ExecOptions = {},
  ): Promise<{ channel: ClientChannel; exit: Promise<number> }> {
    const command = `exec ${argv.map(quote).join(' ')}`;
    if (command.includes('\0')) throw new Failure('usage', 'A command cannot hold a NUL character.');
    if (Buffer.byteLength(command) > LIMITS.command) {
      throw new Failure('usage', `The command is longer than ${LIMITS.command} bytes. Put it in a file.`);
    }
    return new Promise((resolve, reject) => {
      try {
        this.#client.exec(command, options, (error, channel) => {
          if (error) reject(lost());
          else resolve({ channel, exit: exitOf(channel) });
        });
      } catch {
        reject(lost());
      }
    });
  }
}

function exitOf(channel: ClientChannel): Promise<number> {
  const exit = new Promise<number>((resolve, reject) => {
    let status: number | null = null;
    channel.on('error', () => {});
    channel.once('exit', (code: number | null, signal?: NodeJS.Signals) => {
      status = code ?? 128 + ((signal && constants.signals[signal]) || 0);
    });
    channel.once('close', () => (status === null ? reject(lost()) : resolve(status)));
  });
  exit.catch(() => {});
  return exit;
}
