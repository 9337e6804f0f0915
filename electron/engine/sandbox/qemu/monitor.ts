import { createInterface } from 'node:readline';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 10;

type Answer = { status?: string; 'error-desc'?: string };

/** QEMU's control channel (QMP), which answers commands in order. */
export class Monitor {
  readonly #stream: Duplex;
  readonly #waiting: PromiseWithResolvers<Answer>[] = [];

  constructor(stream: Duplex) {
    this.#stream = stream;
    createInterface({ input: stream })
      .on('error', () => {})
      .on('line', (line) => {
        // A QEMU that is killed may leave half a line.
        if (!line.endsWith('}')) return;
        const message: { return?: Answer; error?: { desc: string } } = JSON.parse(line);
        if (message.error) this.#waiting.shift()?.reject(new Error(message.error.desc));
        else if (message.return) this.#waiting.shift()?.resolve(message.return);
      });
    stream.once('close', () => {
      for (const { reject } of this.#waiting.splice(0)) reject(new Error('QEMU has ended'));
    });
    this.ask('qmp_capabilities').catch(() => {});
  }

  ask(execute: string, parameters: object = {}): Promise<Answer> {
    if (this.#stream.destroyed) return Promise.reject(new Error('QEMU has ended'));
    const answer = Promise.withResolvers<Answer>();
    this.#waiting.push(answer);
    this.#stream.write(`${JSON.stringify({ execute, arguments: parameters })}\n`);
    return answer.promise;
  }

  /** Settles when a state has been written or read in full. */
  async migrated(): Promise<void> {
    for (;;) {
      const answer = await this.ask('query-migrate');
      if (answer.status === 'completed') return;
      if (answer.status === 'failed') throw new Error(answer['error-desc'] ?? 'the state could not be moved');
      await sleep(POLL_MS);
    }
  }
}
