import { randomBytes } from 'node:crypto';
import { formatBytes } from '../../../../protocol/format.ts';
import { PROCESS_LIMITS } from '../../../../protocol/jobs-and-terminals.ts';
import { LIMITS } from '../../../../protocol/limits.ts';
import { settlesWithin } from '../../../base/abort.ts';
import { getGuestScriptPath, getLayout, getProgramPath } from '../../../sandbox/layout.ts';
import type { GuestProcess, Sandbox } from '../../../sandbox/sandbox.ts';

const { keptOutput: LARGEST, keptOutputs: MOST } = PROCESS_LIMITS;
/** The guest's `keep` script prints one dot for each this many bytes that it has written. */
const ACK_BYTES = 16 * 1024;
/** The most unacknowledged bytes. It is small because a request to stop queues behind them on the link. */
const WINDOW_BYTES = 8 * ACK_BYTES;

/**
 * Saves output that is too long for the model as a file in the sandbox. The output is sent back to the sandbox only
 * once it has proved long, so an ordinary command costs nothing extra.
 */
export class OverflowFile {
  readonly #sandbox: Sandbox;
  readonly #name = `${randomBytes(4).toString('hex')}.log`;
  /** The limit on the file's size also bounds this buffer. */
  #unsent: Buffer[] = [];
  #credit = WINDOW_BYTES;
  #bytes = 0;
  #writer: GuestProcess | null = null;
  #written: Promise<void> | null = null;
  #closed = false;
  #failed = false;

  constructor(sandbox: Sandbox) {
    this.#sandbox = sandbox;
  }

  get #path(): string {
    return `${getLayout(this.#sandbox).scratch}/guesthouse-output/${this.#name}`;
  }

  /** A sentence that tells the model where the full output is. It is empty while the output is short. */
  get locationNote(): string {
    if (!this.#written) return '';
    if (this.#failed) return 'It could not be kept in the sandbox, whose disk may be full.';
    const part = this.#bytes > LARGEST ? `The first ${formatBytes(LARGEST)} of the output are` : 'All of it is';
    return `${part} in ${this.#path}`;
  }

  add(data: Buffer): void {
    const part = data.subarray(0, Math.max(0, LARGEST - this.#bytes));
    this.#bytes += data.length;
    if (part.length === 0 || this.#closed || this.#failed) return;
    // Small chunks are joined, since a Buffer's overhead can exceed its content.
    const small = (this.#unsent.at(-1)?.length ?? ACK_BYTES) < ACK_BYTES ? this.#unsent.splice(-1) : [];
    this.#unsent.push(Buffer.concat([...small, part]));
    this.#send();
    if (this.#bytes > LIMITS.toolResult) this.#written ??= this.#write();
  }

  /** Returns when the file is complete, or after `milliseconds`, in which case the writing continues. */
  async close(milliseconds: number): Promise<void> {
    this.#closed = true;
    this.#send();
    if (this.#written) await settlesWithin(this.#written, milliseconds);
  }

  async #write(): Promise<void> {
    try {
      const keep = [getProgramPath(this.#sandbox, 'python3'), '-ISB', getGuestScriptPath(this.#sandbox, 'keep')];
      const writer = await this.#sandbox.spawn([...keep, this.#path, String(MOST)], '/');
      writer.stdout.on('data', (dots: Buffer) => {
        this.#credit += dots.length * ACK_BYTES;
        this.#send();
      });
      writer.stderr.resume();
      this.#writer = writer;
      this.#send();
      this.#failed = (await writer.exit) !== 0;
    } catch {
      this.#failed = true;
    }
    this.#unsent = [];
  }

  #send(): void {
    const stdin = this.#writer?.stdin;
    if (!stdin?.writable) return;
    let count = 0;
    for (; count < this.#unsent.length && this.#credit > 0; count++) this.#credit -= this.#unsent[count]?.length ?? 0;
    if (count > 0) stdin.write(Buffer.concat(this.#unsent.splice(0, count)));
    if (this.#closed && this.#unsent.length === 0) stdin.end();
  }
}
