import { randomBytes } from 'node:crypto';
import { Duplex, PassThrough, Writable } from 'node:stream';
import type { Channel, Client, ClientChannel, ExecOptions } from 'ssh2';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { settlesWithin } from '../../base/abort.ts';
import { Semaphore } from '../../base/semaphore.ts';
import { type GuestProcess, type GuestScript, type Sandbox, SCRIPTS, type TerminalSize } from '../sandbox.ts';
import { ClockKeeper } from './clock.ts';
import { connectToDaemon } from './daemons.ts';
import { exitOf, lost, type Opened, outcomeOf } from './ending.ts';
import { meterOf, waitForGuest } from './patience.ts';
import { quote } from './quote.ts';
import { readRunning } from './running.ts';
import { ZoneKeeper } from './timezone.ts';
import { TrailerReader } from './trailer.ts';

const RUN = ['/usr/bin/busybox', 'sh', `${SCRIPTS}/run`];
const REMEMBERED_COMMANDS = 100;
const STOP_DEADLINE_MS = 6000;
/**
 * The limit on commands and terminals at once. Each takes three of sshd's 1024 descriptors, and one of the sessions
 * that sshd_config allows. The rest are left for connections, stops and the file service, which never queue.
 */
const MOST_COMMANDS = 200;
/**
 * A command counts as starting until it ends or has run this long. sshd accepts commands far faster than an emulated
 * guest starts them, and a stop that shared the processor with such a backlog would miss its deadline.
 */
const START_MS = 1000;
const MOST_STARTING = 3;
/** A forwarded connection counts against this limit until the guest confirms that it has closed. */
const MOST_FORWARDS = 512;
/** An honest sshd sends at most one 2 MB window beyond the 2 MB at which ssh2 stops widening the window. */
const MOST_UNREAD = 8 * 1024 * 1024;
const QUEUE_DEADLINE_MS = 120_000;
const SHUTDOWN_DEADLINE_MS = 15_000;
const CHORE_DEADLINE_MS = 60_000;

/** What the hypervisor's back end supplies to an SshSandbox. */
export interface Machine
  extends Pick<Sandbox, 'mechanism' | 'pid' | 'newDisk' | 'packageSources' | 'ended' | 'whyEnded'> {
  powerOff(): void;
  /** Waits for the guest to park, saves its state, and ends the hypervisor, even if saving fails. */
  save?(): Promise<void>;
}

function crowded(): Failure {
  return new Failure(
    'sandbox_busy',
    'Too much is running in the sandbox. Stop some jobs or terminals, then try again.',
  );
}

function stoppedEarly(): Failure {
  return new Failure('stopped', 'The command was stopped before it started.');
}

/** A sandbox that is reached over SSH, whichever hypervisor runs it. */
export class LinkedGuest implements Sandbox {
  readonly mechanism: string;
  readonly pid: number;
  readonly newDisk: boolean;
  readonly packageSources: readonly string[];
  readonly ended: Promise<void>;
  readonly whyEnded?: () => string;
  /** The labels of the latest commands, by id. A command's id is also the name of its cgroup. */
  readonly #commands = new Map<string, string>();
  /** The commands that were running when last listed. Their labels are kept however old they are. */
  #lasting = new Map<string, unknown>();
  readonly #listeners = new Map<number, (stream: Duplex, from: number) => void>();
  readonly #client: Client;
  readonly #machine: Machine;
  readonly #running: Semaphore;
  readonly #starting = new Semaphore(MOST_STARTING);
  /** Each command that has no channel yet has a controller here, which cancels it. */
  readonly #queued = new Set<AbortController>();
  /** While the guest works on a stop, it is given no new command. */
  readonly #stops = new Set<Promise<unknown>>();
  readonly #clock = new ClockKeeper(() => this.#chore('clock', (Date.now() / 1000).toFixed(3)));
  readonly #zone = new ZoneKeeper((argv, input) => this.#runAsRoot(argv, input));
  isAlive = true;
  #leaving = false;
  #forwards = 0;

  constructor(client: Client, machine: Machine, mostCommands: number = MOST_COMMANDS) {
    this.#running = new Semaphore(mostCommands);
    this.#client = client;
    this.#machine = machine;
    this.packageSources = machine.packageSources;
    this.whyEnded = machine.whyEnded;
    ({ mechanism: this.mechanism, pid: this.pid, newDisk: this.newDisk, ended: this.ended } = machine);
    // The link is never reconnected. A guest that loses it is powered off, and boots again when it is needed.
    const onLoss = (): void => {
      this.isAlive = false;
      this.#clock[Symbol.dispose]();
      this.#zone[Symbol.dispose]();
      for (const place of this.#queued) place.abort(lost());
      if (!this.#leaving) machine.powerOff();
    };
    client.on('error', onLoss).on('close', onLoss).setMaxListeners(0);
    client.on('tcp connection', ({ destPort, srcPort }, accept, reject) => {
      const listener = this.#listeners.get(destPort);
      if (!listener || this.#forwards >= MOST_FORWARDS) return void reject();
      this.#forwards++;
      listener(this.#streamOf(this.#bounded(accept()).once('close', () => this.#forwards--)), srcPort);
    });
    // The disk or saved state still has the time zone of its last run, or that of the image.
    void this.#zone.settled();
  }

  async spawn(argv: readonly string[], cwd: string, terminal?: TerminalSize, label?: string): Promise<GuestProcess> {
    const id = this.#register(label ?? (terminal ? '(your terminal)' : `(your own command) ${argv.join(' ')}`));
    const place = new AbortController();
    const { channel, exit } = await this.#queue(
      place,
      [...RUN, id, cwd, terminal ? 'terminal' : 'program', ...argv],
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
    if (!this.isAlive) throw lost();
    // The caller gets its handle at once, so that it can stop a script that is queued or whose channel never opens.
    const place = new AbortController();
    let channel: ClientChannel | undefined;
    const outcome = this.#queue(place, [...RUN, id, cwd, 'script', mark]).then((opened) => {
      ({ channel } = opened);
      channel.stderr.resume();
      if (place.signal.aborted) channel.end().resume();
      place.signal.throwIfAborted();
      channel.end(script);
      return outcomeOf(opened, new TrailerReader(mark, onOutput), onLater);
    });
    outcome.catch(() => {});
    const stop = async (): Promise<void> => {
      place.abort(stoppedEarly());
      // Without a channel there is nothing to stop, because the abort keeps the script from ever being sent.
      if (channel) await this.#stop(id, channel);
    };
    return { id, outcome, stop };
  }

  async openFileService(restart = false): Promise<Duplex> {
    if (restart) await this.#chore('restart-files');
    return this.#streamOf(this.#bounded(await connectToDaemon(this.#client, 'files', () => this.isAlive)));
  }

  async openPortWatch(): Promise<Duplex> {
    return this.#streamOf(this.#bounded(await connectToDaemon(this.#client, 'ports', () => this.isAlive)));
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
    // The host is given by name, since some servers listen only on ::1.
    return new Promise((resolve) => {
      this.#client.forwardOut('127.0.0.1', 0, 'localhost', port, (error, channel) =>
        resolve(error ? null : this.#streamOf(this.#bounded(channel))),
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
    for (const place of this.#queued) place.abort(stoppedEarly());
    return this.#stop('.');
  }

  async reclaim(): Promise<string | null> {
    if (await this.#chore('reclaim', 'all')) return null;
    return "The sandbox's disk could not be trimmed, so what was deleted in it still takes room on this computer.";
  }

  async suspend(): Promise<void> {
    if (!this.#machine.save || !(await this.#chore('reclaim', 'park'))) return this.shutDown();
    this.#leaving = true;
    const saved = this.#machine.save();
    this.#client.end();
    await saved;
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

  /** Runs a script of vm-images/guest as root, and returns whether it succeeded in time. */
  #chore(script: string, ...args: string[]): Promise<boolean> {
    return this.#runAsRoot(['sh', `${SCRIPTS}/${script}`, ...args]);
  }

  async #runAsRoot(argv: readonly string[], input?: Buffer): Promise<boolean> {
    let succeeded = false;
    const running = this.#open(argv).then(async ({ channel, exit }) => {
      channel.resume().stderr.resume();
      if (input) this.#inputOf(channel).end(input);
      succeeded = (await exit) === 0;
    });
    await settlesWithin(Promise.race([running, this.ended]), CHORE_DEADLINE_MS);
    return succeeded;
  }

  #register(command: string): string {
    const id = randomBytes(8).toString('hex');
    const ended = [...this.#commands.set(id, command).keys()].filter((known) => !this.#lasting.has(known));
    for (const old of ended.slice(0, -REMEMBERED_COMMANDS)) this.#commands.delete(old);
    return id;
  }

  /**
   * Kills a guest that sends far beyond a channel's window. ssh2 would buffer all of it, and root in the guest can
   * replace sshd with one that does so.
   */
  #bounded<C extends Channel>(channel: C): C {
    for (const stream of [channel, (channel as Partial<ClientChannel>).stderr]) {
      const push = stream?.push.bind(stream);
      if (!stream || !push) continue;
      stream.push = (data) => {
        if (stream.readableLength <= MOST_UNREAD) return push(data);
        void this.kill();
        return false;
      };
    }
    return channel;
  }

  #streamOf(channel: Channel): Duplex {
    channel.on('error', () => {});
    const output = channel.pipe(new PassThrough());
    const input = this.#inputOf(channel).once('close', () => {
      channel.unpipe().resume().close();
      // The stream closes only when both sides have ended, and until then it would count as an open connection.
      output.end();
    });
    return Duplex.from({ readable: output, writable: input });
  }

  /**
   * A write to an ssh2 channel whose process is gone neither fails nor finishes. The returned stream closes instead.
   */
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
    const late = Promise.withResolvers<void>();
    using _patience = waitForGuest(STOP_DEADLINE_MS / 1000, () => meterOf(this.pid), late.resolve);
    const over = Promise.race([stopping.catch(() => {}), late.promise]);
    this.#stops.add(over);
    await over.then(() => this.#stops.delete(over));
    if (!confirmed) await this.kill();
    // Unread output would keep the channel open.
    channel?.resume().stderr.resume();
    channel?.close();
  }

  /** Waits for a free slot and opens the command's channel, unless `cancel` is aborted first. */
  async #queue(place: AbortController, argv: readonly string[], options: ExecOptions = {}): Promise<Opened> {
    if (!this.isAlive) throw lost();
    using held = new DisposableStack();
    this.#queued.add(place);
    held.defer(() => this.#queued.delete(place));
    held.use(setTimeout(() => place.abort(crowded()), QUEUE_DEADLINE_MS).unref());
    const finished = await this.#running.acquire(place.signal);
    let started = (): void => {};
    try {
      started = await this.#starting.acquire(place.signal);
      await Promise.all([this.#clock.settled(), this.#zone.settled()]);
      while (this.#stops.size > 0) await Promise.all(this.#stops);
      place.signal.throwIfAborted();
      const opened = await this.#open(argv, options);
      opened.exit.then(finished, finished);
      void settlesWithin(opened.exit, START_MS).then(started);
      return opened;
    } catch (error) {
      started();
      finished();
      throw error;
    }
  }

  #open(argv: readonly string[], options: ExecOptions = {}): Promise<Opened> {
    const command = `exec ${argv.map(quote).join(' ')}`;
    if (command.includes('\0')) throw new Failure('usage', 'A command cannot hold a NUL character.');
    if (Buffer.byteLength(command) > LIMITS.command) {
      throw new Failure('usage', `The command is longer than ${LIMITS.command} bytes. Put it in a file.`);
    }
    return new Promise((resolve, reject) => {
      try {
        this.#client.exec(command, options, (error, channel) => {
          if (error) reject(this.isAlive ? crowded() : lost());
          else resolve({ channel: this.#bounded(channel), exit: exitOf(channel) });
        });
      } catch {
        reject(lost());
      }
    });
  }
}
