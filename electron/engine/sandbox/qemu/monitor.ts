import { createInterface } from 'node:readline';
import type { Duplex, Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { sendDescriptor, sendSocket } from './send-socket.ts';

const POLL_MS = 10;

type Answer = { status?: string; 'error-desc'?: string };

/** Invalid JSON is ignored, since a QEMU that its guest has taken over can send anything. */
function parseMessage(line: string): { return?: Answer; error?: { desc: string } } {
  try {
    return JSON.parse(line);
  } catch {
    return {};
  }
}

/** QEMU's control channel (QMP), which answers commands in order. */
export class QemuMonitor {
  readonly #stream: Duplex;
  readonly #waiting: PromiseWithResolvers<Answer>[] = [];

  constructor(stream: Duplex) {
    this.#stream = stream;
    createInterface({ input: stream })
      .on('error', () => {})
      .on('line', (line) => {
        // A QEMU that is killed may leave half a line.
        if (!line.endsWith('}')) return;
        const message = parseMessage(line);
        if (message.error) this.#waiting.shift()?.reject(new Error(message.error.desc));
        else if (message.return) this.#waiting.shift()?.resolve(message.return);
      });
    stream.once('close', () => {
      for (const { reject } of this.#waiting.splice(0)) reject(new Error('QEMU has ended'));
    });
    this.execute('qmp_capabilities').catch(() => {});
  }

  execute(execute: string, parameters: object = {}): Promise<Answer> {
    if (this.#stream.destroyed) return Promise.reject(new Error('QEMU has ended'));
    const answer = Promise.withResolvers<Answer>();
    this.#waiting.push(answer);
    this.#stream.write(`${JSON.stringify({ execute, arguments: parameters })}\n`);
    return answer.promise;
  }

  /** Passes QEMU one end of a new socket under a name, and returns the other. No other command may be under way. */
  async passSocket(name: string): Promise<Readable> {
    // The descriptor is sent with a space, which QMP ignores. QEMU holds the descriptor for the next command.
    const socket = await sendSocket(this.#stream, ' ');
    await this.execute('getfd', { fdname: name }).catch((error: unknown) => {
      socket.destroy();
      throw error;
    });
    return socket;
  }

  /** Passes QEMU an open file, which it then knows as /dev/fdset/SET. No other command may be under way. */
  async passFile(descriptor: number, set: number): Promise<void> {
    await sendDescriptor(this.#stream, ' ', descriptor);
    await this.execute('add-fd', { 'fdset-id': set });
  }

  /** Resolves when a state has been written or read in full. */
  async waitForMigration(): Promise<void> {
    for (;;) {
      const answer = await this.execute('query-migrate');
      if (answer.status === 'completed') return;
      if (answer.status === 'failed') throw new Error(answer['error-desc'] ?? 'the state could not be moved');
      await sleep(POLL_MS);
    }
  }
}
