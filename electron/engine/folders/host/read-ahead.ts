import { extname, join } from 'node:path';
import { Worker } from 'node:worker_threads';
import type { DirectoryStamps } from './directory-digest.ts';

const WORKER_FILE = join(import.meta.dirname, `read-ahead-main${extname(import.meta.filename)}`);

export interface ReadAheadJob {
  root: string;
  directories: readonly string[];
  /** For each directory, 1 once the scan has got there itself. */
  taken: Uint8Array;
}

/** A directory that the worker has read. Its names are joined by "/", since one string crosses threads faster. */
export interface ReadDirectory extends DirectoryStamps {
  index: number;
  names: string;
}

/**
 * Reads the names and stamps of directories on a second thread. A scan goes through a folder from its last name to its
 * first, and the worker from the first to the last, so they meet halfway. The scan never waits for the worker.
 */
export class ReadAhead implements Disposable {
  /** Resolves when the worker has read all that it can, or has been ended. */
  readonly finished: Promise<unknown>;
  readonly #worker: Worker;
  readonly #indexes: Map<string, number>;
  readonly #taken: Uint8Array;
  readonly #read = new Map<number, ReadDirectory>();

  /** `directories` are the sorted paths that the scan is likely to visit. */
  constructor(root: string, directories: readonly string[]) {
    this.#taken = new Uint8Array(new SharedArrayBuffer(directories.length));
    const workerData: ReadAheadJob = { root, directories, taken: this.#taken };
    this.#worker = new Worker(WORKER_FILE, { workerData })
      .on('message', (batch: ReadDirectory[]) => {
        for (const directory of batch) this.#read.set(directory.index, directory);
      })
      .on('error', (error) => console.error('Reading a folder ahead of its scan failed:', error));
    this.finished = new Promise((resolve) => this.#worker.once('exit', resolve));
    this.#indexes = new Map(directories.map((directory, index) => [directory, index]));
  }

  /** Returns a directory if the worker has read it. Otherwise the caller must read it. */
  take(directory: string): { names: string[]; stamps: DirectoryStamps } | null {
    const index = this.#indexes.get(directory);
    if (index === undefined) return null;
    Atomics.store(this.#taken, index, 1);
    const read = this.#read.get(index);
    if (!read) return null;
    this.#read.delete(index);
    return { names: read.names ? read.names.split('/') : [], stamps: read };
  }

  [Symbol.dispose](): void {
    // This does not wait, because the worker may hang in a call to a drive that does not answer.
    this.#worker.unref();
    void this.#worker.terminate();
  }
}
