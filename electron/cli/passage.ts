import { asJson, print } from './output.ts';

/** With --json the output is printed as one value, so it has to fit in memory. */
const MOST_KEPT = 64 * 1024 * 1024;

/**
 * Passes on the output and exit status of a sandbox process. With --json, it collects the output and prints it at the
 * end.
 */
export class Passage {
  readonly #kept = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
  #bytes = 0;

  write(stream: 'stdout' | 'stderr', bytes: Buffer, onWritten: () => void): void {
    if (!asJson) return void process[stream].write(bytes, onWritten);
    this.#bytes += bytes.length;
    if (this.#bytes <= MOST_KEPT) this.#kept[stream].push(bytes);
    onWritten();
  }

  finish(status: number): void {
    const [stdout, stderr] = [this.#kept.stdout, this.#kept.stderr].map((parts) => Buffer.concat(parts).toString());
    print({ status, stdout, stderr, truncated: this.#bytes > MOST_KEPT }, '');
    process.exitCode = status;
  }
}
