import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { takeLock } from '../../store/lock.ts';
import { getRuntimeVariables } from './runtime.ts';

const MAX_WAIT_MS = 20_000;
const RETRY_MS = 100;

/** Keeps a process (stopper-main.ts) that stops this engine's containers if the engine is killed. */
export class Stopper {
  readonly #program: string;
  readonly #lock: string;
  readonly #commands = new Set<readonly string[]>();
  #input: Socket | null = null;
  #predecessorDone: Promise<void> | undefined;

  constructor(program: string, lock: string) {
    this.#program = program;
    this.#lock = lock;
  }

  /** Has this command run if the engine dies before the result is disposed of. Call it before the container starts. */
  async watch(command: readonly string[]): Promise<Disposable> {
    this.#predecessorDone ??= this.#waitForPredecessor();
    await this.#predecessorDone;
    this.#commands.add(command);
    this.#tell();
    return {
      [Symbol.dispose]: () => {
        if (this.#commands.delete(command)) this.#tell();
      },
    };
  }

  async #waitForPredecessor(): Promise<void> {
    for (const deadline = Date.now() + MAX_WAIT_MS; Date.now() < deadline; await sleep(RETRY_MS)) {
      const lock = takeLock(this.#lock);
      if (lock) return lock.release();
    }
  }

  #tell(): void {
    this.#input ??= this.#start();
    // The dot shows that the line is whole.
    this.#input.write(`${JSON.stringify([...this.#commands])}.\n`);
  }

  #start(): Socket {
    const child = spawn(process.execPath, [this.#program, this.#lock], {
      ...{ env: getRuntimeVariables(), detached: true, windowsHide: true },
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    const forget = (): void => {
      this.#input = null;
    };
    child.on('error', forget).once('exit', forget).unref();
    return (child.stdin as Socket).on('error', () => {}).unref();
  }
}
