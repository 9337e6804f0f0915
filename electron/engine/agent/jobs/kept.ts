import { randomBytes } from 'node:crypto';
import { LIMITS } from '../../../protocol/limits.ts';
import { RUNNING_LIMITS } from '../../../protocol/running.ts';
import { settlesWithin } from '../../sandbox/deadline.ts';
import { type GuestProcess, type Sandbox, SCRIPTS } from '../../sandbox/sandbox.ts';

const FOLDER = '/var/tmp/guesthouse-output';
const { keptOutput: LARGEST, keptOutputs: MOST } = RUNNING_LIMITS;

/**
 * Keeps output that is too long for the model as a file in the sandbox. It is sent back there once it has proved long,
 * so an ordinary command pays nothing for it.
 */
export class KeptOutput {
  readonly #sandbox: Sandbox;
  readonly #path = `${FOLDER}/${randomBytes(4).toString('hex')}.log`;
  /** What has come while there was no writer. */
  #early: Buffer[] = [];
  #bytes = 0;
  #writer: GuestProcess | null = null;
  #written: Promise<void> | null = null;
  #closed = false;
  #failed = false;

  constructor(sandbox: Sandbox) {
    this.#sandbox = sandbox;
  }

  /** A sentence for the mark that stands for what was left out. Empty while the output is short. */
  get whereabouts(): string {
    if (!this.#written) return '';
    if (this.#failed) return 'It could not be kept in the sandbox, whose disk may be full.';
    const part = this.#bytes > LARGEST ? `The first ${LARGEST / 1024 / 1024} MB of the output are` : 'All of it is';
    return `${part} in ${this.#path}`;
  }

  add(data: Buffer): void {
    const part = data.subarray(0, Math.max(0, LARGEST - this.#bytes));
    this.#bytes += data.length;
    if (part.length === 0 || this.#closed || this.#failed) return;
    // The limit on the size is also the limit on what can wait here.
    if (this.#writer) this.#writer.stdin.write(part);
    else this.#early.push(part);
    if (this.#bytes > LIMITS.toolResult) this.#written ??= this.#write();
  }

  /** Returns when the file is complete, or after `milliseconds`, when it goes on being written. */
  async close(milliseconds: number): Promise<void> {
    this.#closed = true;
    this.#writer?.stdin.end();
    if (this.#written) await settlesWithin(this.#written, milliseconds);
  }

  async #write(): Promise<void> {
    try {
      const writer = await this.#sandbox.spawn(['sh', `${SCRIPTS}/keep`, this.#path, String(MOST)], '/');
      writer.stdout.resume();
      writer.stderr.resume();
      for (const part of this.#early.splice(0)) writer.stdin.write(part);
      this.#writer = writer;
      if (this.#closed) writer.stdin.end();
      this.#failed = (await writer.exit) !== 0;
    } catch {
      this.#failed = true;
      this.#early = [];
    }
  }
}
