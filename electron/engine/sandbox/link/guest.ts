import { Duplex, PassThrough, Writable } from 'node:stream';
import type { Channel, Client, ClientChannel, ExecOptions } from 'ssh2';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { settlesWithin } from '../../base/abort.ts';
import { Semaphore } from '../../base/semaphore.ts';
import { shellQuote } from '../../base/shell-quote.ts';
import { labelUsersCommand } from '../command-labels.ts';
import { GUEST_SCRIPTS, type GuestProcess, type GuestScript, type Sandbox, type TerminalSize } from '../sandbox.ts';
import { GuestClockSync } from './clock.ts';
import { endLink } from './connect.ts';
import { connectToDaemon } from './daemons.ts';
import { type ExecChannel, sandboxLostFailure, waitForExitStatus, waitForScriptOutcome } from './exit.ts';
import { readRunningCommands } from './running.ts';
import { newCommandId, SpareRunner } from './spare-runner.ts';
import { GuestTimeZoneSync } from './timezone.ts';
import { TrailerReader } from './trailer.ts';
import { createCpuShareMeter, startWatchdog } from './watchdog.ts';

const RUN_COMMAND = ['/usr/bin/busybox', 'sh', `${GUEST_SCRIPTS}/run`];
const REMEMBERED_COMMANDS = 100;
const STOP_DEADLINE_MS = 6000;
/**
 * The limit on commands and terminals at once. Each takes three of sshd's 1024 descriptors, and one of the sessions
 * that sshd_config allows. The rest are left for connections, stops and the file service, which never queue.
 */
const MAX_COMMANDS = 200;
/**
 * A command counts as starting until it ends or has run this long. sshd accepts commands far faster than an emulated
 * guest starts them, and a stop that shared the processor with such a backlog would miss its deadline.
 */
const START_MS = 1000;
const MAX_STARTING = 3;
/** A forwarded connection counts against this limit until the guest confirms that it has closed. */
const MAX_FORWARDS = 512;
/** An honest sshd sends at most one 2 MB window beyond the 2 MB at which ssh2 stops widening the window. */
const MAX_UNREAD_BYTES = 8 * 1024 * 1024;
const QUEUE_DEADLINE_MS = 120_000;
const SHUTDOWN_DEADLINE_MS = 15_000;
const ROOT_COMMAND_DEADLINE_MS = 60_000;

/** What the hypervisor's back end supplies to an SshSandbox. */
export interface MachineControl
  extends Pick<Sandbox, 'mechanism' | 'pid' | 'newDisk' | 'packageSources' | 'ended' | 'whyEnded' | 'attachDrive'> {
  powerOff(): void;
  /** Waits for the guest to park, saves its state, and ends the hypervisor, even if saving fails. */
  save?(): Promise<void>;
}

function busyFailure(): Failure {
  return new Failure(
    'sandbox_busy',
    'Too much is running in the sandbox. Stop some jobs or terminals, then try again.',
  );
}

function stoppedBeforeStartFailure(): Failure {
  return new Failure('stopped', 'The command was stopped before it started.');
}

/** A sandbox that is reached over SSH, whichever hypervisor runs it. */
export class SshSandbox implements Sandbox {
  readonly mechanism: string;
  readonly pid: number;
  readonly newDisk: boolean;
  readonly packageSources: readonly string[];
  readonly ended: Promise<void>;
  readonly whyEnded?: () => string;
  readonly attachDrive: Sandbox['attachDrive'];
  /** The labels of the latest commands, by id. A command's id is also the name of its cgroup. */
  readonly #labels = new Map<string, string>();
  /** The commands that were running when last listed. Their labels are kept however old they are. */
  #lastSeenRunning = new Map<string, unknown>();
  readonly #listeners = new Map<number, (stream: Duplex, from: number) => void>();
  readonly #client: Client;
  readonly #machine: MachineControl;
  readonly #commandSlots: Semaphore;
  readonly #startSlots = new Semaphore(MAX_STARTING);
  /** Each command that has no channel yet has a controller here, which cancels it. */
  readonly #queued = new Set<AbortController>();
  /** While the guest works on a stop, it is given no new command. */
  readonly #pendingStops = new Set<Promise<unknown>>();
  readonly #clock = new GuestClockSync(() => this.#runGuestScript('clock', (Date.now() / 1000).toFixed(3)));
  readonly #zone = new GuestTimeZoneSync((argv, input) => this.#runAsRoot(argv, input));
  readonly #runners = new SpareRunner(async (id, cwd, mark) => {
    if (!this.isAlive || this.#isShuttingDown) throw sandboxLostFailure();
    return this.#exec([...RUN_COMMAND, id, cwd, 'script', mark]);
  });
  isAlive = true;
  #isShuttingDown = false;
  #forwards = 0;

  constructor(client: Client, machine: MachineControl, maxCommands: number = MAX_COMMANDS) {
    this.#commandSlots = new Semaphore(maxCommands);
    this.#client = client;
    this.#machine = machine;
    this.packageSources = machine.packageSources;
    this.whyEnded = machine.whyEnded;
    this.attachDrive = machine.attachDrive;
    ({ mechanism: this.mechanism, pid: this.pid, newDisk: this.newDisk, ended: this.ended } = machine);
    // The link is never reconnected. A guest that loses it is powered off, and boots again when it is needed.
    const onLoss = (): void => {
      this.isAlive = false;
      this.#clock[Symbol.dispose]();
      this.#zone[Symbol.dispose]();
      for (const cancel of this.#queued) cancel.abort(sandboxLostFailure());
      if (!this.#isShuttingDown) machine.powerOff();
    };
    client.on('error', onLoss).on('close', onLoss).setMaxListeners(0);
    client.on('tcp connection', ({ destPort, srcPort }, accept, reject) => {
      const listener = this.#listeners.get(destPort);
      if (!listener || this.#forwards >= MAX_FORWARDS) return void reject();
      this.#forwards++;
      listener(
        this.#toDuplex(
          accept().once('close', () => this.#forwards--),
          true,
        ),
        srcPort,
      );
    });
    // The disk or saved state still has the time zone of its last run, or that of the image.
    void this.#zone.sync();
  }

  async spawn(argv: readonly string[], cwd: string, terminal?: TerminalSize, label?: string): Promise<GuestProcess> {
    const id = newCommandId();
    this.#register(id, label ?? labelUsersCommand(argv, terminal !== undefined));
    const cancel = new AbortController();
    const command = [...RUN_COMMAND, id, cwd, terminal ? 'terminal' : 'program', ...argv];
    const options = terminal ? { pty: { ...terminal, term: 'xterm-256color' } } : {};
    const { channel, exit } = await this.#execQueued(cancel, () => this.#exec(command, options));
    return {
      id,
      stdin: this.#toWritable(channel),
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
    label: string = script,
  ): Promise<GuestScript> {
    if (!this.isAlive) throw sandboxLostFailure();
    const runner = this.#runners.take(cwd);
    const { id, mark } = runner;
    this.#register(id, label);
    // The caller gets its handle at once, so that it can stop a script that is queued or whose channel never opens.
    const cancel = new AbortController();
    let channel: ClientChannel | undefined;
    const outcome = this.#execQueued(cancel, runner.open).then((opened) => {
      ({ channel } = opened);
      channel.stderr.resume();
      cancel.signal.throwIfAborted();
      // The dot keeps the guest's shell from dropping the script's last line breaks.
      channel.end(`${script}.`);
      return waitForScriptOutcome(opened, new TrailerReader(mark, onOutput), onLater);
    });
    outcome.then(() => this.#runners.replenish(cwd), runner.dismiss);
    const stop = async (): Promise<void> => {
      cancel.abort(stoppedBeforeStartFailure());
      // Without a channel there is nothing to stop, because the abort keeps the script from ever being sent.
      if (channel) await this.#stop(id, channel);
    };
    return { id, outcome, stop };
  }

  async openFileService(restart = false): Promise<Duplex> {
    if (restart) await this.#runGuestScript('restart-files');
    return this.#toDuplex(await connectToDaemon(this.#client, 'files', () => this.isAlive));
  }

  async openPortWatch(): Promise<Duplex> {
    return this.#toDuplex(await connectToDaemon(this.#client, 'ports', () => this.isAlive));
  }

  async listen(port: number, listener: (stream: Duplex, from: number) => void): Promise<Disposable> {
    if (!this.isAlive) throw sandboxLostFailure();
    const taken = new Failure('usage', `Port ${port} is in use in the sandbox.`);
    if (this.#listeners.has(port)) throw taken;
    this.#listeners.set(port, listener);
    const error = await new Promise((resolve) => this.#client.forwardIn('127.0.0.1', port, resolve));
    if (error) {
      this.#listeners.delete(port);
      throw this.isAlive ? taken : sandboxLostFailure();
    }
    return {
      [Symbol.dispose]: () => {
        if (this.#listeners.delete(port) && this.isAlive && !this.#isShuttingDown)
          this.#client.unforwardIn('127.0.0.1', port);
      },
    };
  }

  async dial(port: number): Promise<Duplex | null> {
    if (!this.isAlive || this.#isShuttingDown) throw sandboxLostFailure();
    // The host is given by name, since some servers listen only on ::1.
    return new Promise((resolve) => {
      this.#client.forwardOut('127.0.0.1', 0, 'localhost', port, (error, channel) =>
        resolve(error ? null : this.#toDuplex(channel)),
      );
    });
  }

  async findCommandByPort(port: number): Promise<string | null> {
    let answer = '';
    const asking = this.#exec(['ss', '-Htn', '--cgroup', `sport = :${port}`]).then(({ channel, exit }) => {
      channel.stderr.resume();
      channel.on('data', (data: Buffer) => {
        answer = (answer + data).slice(0, 1000);
      });
      return exit;
    });
    await settlesWithin(asking, STOP_DEADLINE_MS);
    return this.#labels.get(/cgroup:\/commands\/(\w+)/.exec(answer)?.[1] ?? '') ?? null;
  }

  async listRunning(): Promise<Map<string, string[]> | null> {
    const running = await readRunningCommands(this.#exec(['sh', `${GUEST_SCRIPTS}/running`]));
    this.#lastSeenRunning = running ?? this.#lastSeenRunning;
    return running;
  }

  stopAll(): Promise<void> {
    for (const cancel of this.#queued) cancel.abort(stoppedBeforeStartFailure());
    return this.#stop('.');
  }

  async reclaim(): Promise<string | null> {
    if (await this.#runGuestScript('reclaim', 'all')) return null;
    return "The sandbox's disk could not be trimmed, so what was deleted in it still takes room on this computer.";
  }

  async suspend(): Promise<void> {
    if (!this.#machine.save || !(await this.#runGuestScript('reclaim', 'park'))) return this.shutDown();
    this.#isShuttingDown = true;
    const saved = this.#machine.save();
    void endLink(this.#client);
    await saved;
  }

  async shutDown(): Promise<void> {
    this.#isShuttingDown = true;
    // A link that ends while the guest is still setting its time zone leaves sshd spinning until the deadline.
    void this.#zone.sync().then(() => endLink(this.#client));
    if (!(await settlesWithin(this.ended, SHUTDOWN_DEADLINE_MS))) await this.kill();
  }

  async kill(): Promise<void> {
    this.isAlive = false;
    this.#machine.powerOff();
    await this.ended;
  }

  /** Runs a script of vm-images/guest as root, and returns whether it succeeded in time. */
  #runGuestScript(script: string, ...args: string[]): Promise<boolean> {
    return this.#runAsRoot(['sh', `${GUEST_SCRIPTS}/${script}`, ...args]);
  }

  async #runAsRoot(argv: readonly string[], input?: Buffer): Promise<boolean> {
    let succeeded = false;
    const running = this.#exec(argv).then(async ({ channel, exit }) => {
      channel.resume().stderr.resume();
      if (input) this.#toWritable(channel).end(input);
      succeeded = (await exit) === 0;
    });
    await settlesWithin(Promise.race([running, this.ended]), ROOT_COMMAND_DEADLINE_MS);
    return succeeded;
  }

  #register(id: string, command: string): void {
    const ended = [...this.#labels.set(id, command).keys()].filter((known) => !this.#lastSeenRunning.has(known));
    for (const old of ended.slice(0, -REMEMBERED_COMMANDS)) this.#labels.delete(old);
  }

  /**
   * Kills a guest that sends far beyond a channel's window. ssh2 would buffer all of it, and root in the guest can
   * replace sshd with one that does so.
   */
  #limitBuffering<C extends Channel>(channel: C): C {
    for (const stream of [channel, (channel as Partial<ClientChannel>).stderr]) {
      const push = stream?.push.bind(stream);
      if (!stream || !push) continue;
      stream.push = (data) => {
        if (stream.readableLength <= MAX_UNREAD_BYTES) return push(data);
        void this.kill();
        return false;
      };
    }
    return channel;
  }

  /** With `allowHalfOpen`, the guest may go on sending after this side has ended its own direction. */
  #toDuplex(channel: Channel, allowHalfOpen = false): Duplex {
    this.#limitBuffering(channel).on('error', () => {});
    const output = channel.pipe(new PassThrough());
    const input = this.#toWritable(channel, !allowHalfOpen).once('close', () => {
      channel.unpipe().resume().close();
      // The stream closes only when both sides have ended, and until then it would count as an open connection.
      output.end();
    });
    return Duplex.from({ readable: output, writable: input });
  }

  /**
   * A write to an ssh2 channel whose process is gone neither fails nor finishes. The returned stream closes instead.
   */
  #toWritable(channel: Channel, autoDestroy = true): Writable {
    const input = new Writable({
      autoDestroy,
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
    const stopping = this.#exec(['sh', `${GUEST_SCRIPTS}/stop`, id]).then(async (stopper) => {
      stopper.channel.resume().stderr.resume();
      confirmed = (await stopper.exit) === 0;
    });
    const timedOut = Promise.withResolvers<void>();
    using _watchdog = startWatchdog(STOP_DEADLINE_MS / 1000, () => createCpuShareMeter(this.pid), timedOut.resolve);
    const over = Promise.race([stopping.catch(() => {}), timedOut.promise]);
    this.#pendingStops.add(over);
    await over.then(() => this.#pendingStops.delete(over));
    if (!confirmed) await this.kill();
    // Unread output would keep the channel open.
    channel?.resume().stderr.resume();
    channel?.close();
  }

  /** Waits for a free slot and opens the command's channel, unless `cancel` is aborted first. */
  async #execQueued(cancel: AbortController, open: () => Promise<ExecChannel>): Promise<ExecChannel> {
    if (!this.isAlive) throw sandboxLostFailure();
    using held = new DisposableStack();
    this.#queued.add(cancel);
    held.defer(() => this.#queued.delete(cancel));
    held.use(setTimeout(() => cancel.abort(busyFailure()), QUEUE_DEADLINE_MS).unref());
    const releaseCommandSlot = await this.#commandSlots.acquire(cancel.signal);
    let releaseStartSlot = (): void => {};
    try {
      releaseStartSlot = await this.#startSlots.acquire(cancel.signal);
      await Promise.all([this.#clock.sync(), this.#zone.sync()]);
      while (this.#pendingStops.size > 0) await Promise.all(this.#pendingStops);
      cancel.signal.throwIfAborted();
      const opened = await open();
      opened.exit.then(releaseCommandSlot, releaseCommandSlot);
      void settlesWithin(opened.exit, START_MS).then(releaseStartSlot);
      return opened;
    } catch (error) {
      releaseStartSlot();
      releaseCommandSlot();
      throw error;
    }
  }

  #exec(argv: readonly string[], options: ExecOptions = {}): Promise<ExecChannel> {
    const command = `exec ${argv.map(shellQuote).join(' ')}`;
    if (command.includes('\0')) throw new Failure('usage', 'A command cannot hold a NUL character.');
    if (Buffer.byteLength(command) > LIMITS.command) {
      throw new Failure('usage', `The command is longer than ${LIMITS.command} bytes. Put it in a file.`);
    }
    return new Promise((resolve, reject) => {
      try {
        this.#client.exec(command, options, (error, channel) => {
          if (error) reject(this.isAlive ? busyFailure() : sandboxLostFailure());
          else resolve({ channel: this.#limitBuffering(channel), exit: waitForExitStatus(channel) });
        });
      } catch {
        reject(sandboxLostFailure());
      }
    });
  }
}
