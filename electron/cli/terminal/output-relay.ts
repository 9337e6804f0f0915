import { print, wantsJson } from '../output.ts';

/** With --json the output is printed as one value, so it has to fit in memory. */
const MAX_BUFFERED_BYTES = 64 * 1024 * 1024;

/**
 * Passes on the output and exit status of a sandbox process. With --json, it collects the output and prints it at the
 * end.
 */
export class OutputRelay {
  readonly #buffered = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
  #bytes = 0;

  write(stream: 'stdout' | 'stderr', bytes: Buffer, onWritten: () => void): void {
    if (!wantsJson) return void process[stream].write(bytes, onWritten);
    this.#bytes += bytes.length;
    if (this.#bytes <= MAX_BUFFERED_BYTES) this.#buffered[stream].push(bytes);
    onWritten();
  }

  finish(status: number): void {
    const [stdout, stderr] = [this.#buffered.stdout, this.#buffered.stderr].map((parts) =>
      Buffer.concat(parts).toString(),
    );
    print({ status, stdout, stderr, truncated: this.#bytes > MAX_BUFFERED_BYTES }, '');
    process.exitCode = status;
  }
}
