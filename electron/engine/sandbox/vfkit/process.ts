import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { request } from 'node:http';
import { connect, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { settlesWithin } from '../../base/abort.ts';
import { captureOutputTail, spawnTethered, type TetheredProcess } from '../../base/child-process.ts';
import { describeVmExit } from '../vm/exit-reason.ts';
import { chooseRunFolderParent, getRunFiles, RUN_FOLDER_PREFIX } from './arguments.ts';
import { ConsoleFile } from './console.ts';

const TICK_MS = 250;
const ANSWER_DEADLINE_MS = 10_000;
const STOP_DEADLINE_MS = 2000;
const DIAL_INTERVAL_MS = 100;
const MAX_PENDING_DIALS = 32;

/**
 * At any log level vfkit reports each REST call, and each connection made before the guest listened, with Apple's
 * details in braces. This drops those lines, which would crowd the guest's last output out of an error message.
 */
export function filterVfkitErrors(printed: string): string[] {
  return printed
    .replace(/^.*error dialing "vsock:.*(\n[ \t].*)*(\n\}$)?/gm, '')
    .split('\n')
    .filter((line) => line && !line.startsWith('[GIN'));
}

/** One running vfkit, which is one virtual machine. It cannot outlive the engine. */
export class VfkitProcess {
  readonly pid: number;
  readonly ended: Promise<void>;
  readonly #process: TetheredProcess;
  readonly #files: ReturnType<typeof getRunFiles>;
  readonly #console: ConsoleFile;
  readonly #readErrors: () => string;
  #stopping: Promise<void> | null = null;
  #wasForced = false;

  static async start(program: string, argumentsFor: (runFolder: string) => string[]): Promise<VfkitProcess> {
    const runFolder = await mkdtemp(join(chooseRunFolderParent(tmpdir()), RUN_FOLDER_PREFIX));
    try {
      return new VfkitProcess(
        spawnTethered(program, argumentsFor(runFolder), 'KILL', { env: { PATH: process.env.PATH } }),
        runFolder,
      );
    } catch (error) {
      await rm(runFolder, { recursive: true });
      throw error;
    }
  }

  private constructor(process: TetheredProcess, runFolder: string) {
    this.#process = process;
    this.pid = process.child.pid ?? 0;
    this.#files = getRunFiles(runFolder);
    this.#console = new ConsoleFile(this.#files.console);
    this.#readErrors = captureOutputTail(process.child);
    const timer = setInterval(() => {
      if (this.#console.read().includes('Kernel panic - not syncing')) void this.stop();
    }, TICK_MS).unref();
    this.ended = process.ended.then(async () => {
      clearInterval(timer);
      this.#console.read();
      await rm(runFolder, { recursive: true, force: true }).catch(() => {});
    });
  }

  get status(): number | null {
    return this.#process.child.exitCode;
  }

  get whyEnded(): string {
    // A vfkit that was told to stop exits as if the guest had powered off, so a forced stop is reported as a kill.
    return describeVmExit(
      this.#wasForced ? { exitCode: null, signalCode: 'SIGKILL' } : this.#process.child,
      this.output,
      'vfkit',
    );
  }

  /** The guest's last console output, followed by vfkit's own errors. */
  get output(): string {
    return [this.#console.read().trim(), ...filterVfkitErrors(this.#readErrors())].join('\n').trim();
  }

  async setState(state: 'Pause' | 'Resume' | 'HardStop'): Promise<void> {
    const asking = request({
      socketPath: this.#files.control,
      method: 'POST',
      path: '/vm/state',
      headers: { 'content-type': 'application/json' },
      agent: false,
      signal: AbortSignal.timeout(ANSWER_DEADLINE_MS),
    });
    const [response] = await once(asking.on('error', () => {}).end(JSON.stringify({ state })), 'response');
    if (response.resume().statusCode >= 300) throw new Error(`vfkit answered ${response.statusCode} to ${state}`);
  }

  /**
   * Powers off at once. vfkit is asked to stop before it is killed, because the machine runs in a separate macOS
   * process, which would hold the disk for a moment after a killed vfkit has gone.
   */
  stop(): Promise<void> {
    this.#stopping ??= (async () => {
      this.#wasForced = this.status === null;
      await settlesWithin(
        this.setState('HardStop').then(() => this.ended),
        STOP_DEADLINE_MS,
      );
      this.#process.terminate();
      await this.ended;
    })();
    return this.#stopping;
  }

  /**
   * Returns a connection on which the guest has sent something. vfkit accepts connections before the guest listens, and
   * then hangs up or stays silent. The guest accepts only one, so silent connections stay open while more are tried.
   */
  dial(): Promise<Socket> {
    const open = new Set<Socket>();
    const { promise, resolve, reject } = Promise.withResolvers<Socket>();
    const attempt = (): void => {
      if (open.size >= MAX_PENDING_DIALS) return;
      const socket = connect(this.#files.link);
      open.add(socket);
      socket.on('error', () => {}).once('close', () => open.delete(socket));
      socket.once('readable', () => {
        if (socket.readableLength === 0) return void socket.destroy();
        open.delete(socket);
        resolve(socket);
      });
    };
    // The more attempts are pending, the longer the next one waits.
    let ticks = 0;
    const timer = setInterval(() => ticks++ % (1 + 2 * open.size) === 0 && attempt(), DIAL_INTERVAL_MS);
    attempt();
    void this.ended.then(() => reject(new Error('vfkit ended before the guest answered')));
    return promise.finally(() => {
      clearInterval(timer);
      for (const socket of open) socket.destroy();
    });
  }
}
