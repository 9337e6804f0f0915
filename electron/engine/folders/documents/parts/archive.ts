import { type Entry, openPromise, type ZipFile } from 'yauzl';
import { sha256OfChunks } from '../../../base/hash.ts';
import { MB } from '../../../store/disk-space.ts';

const MAX_ENTRIES = 20_000;
const MAX_DIRECTORY_BYTES = 8 * MB;
const MAX_UNPACKED_BYTES = 1024 * MB;
const TIMEOUT_MS = 30_000;

/** Reading further would take more time or memory than one document is allowed. */
export class DocumentTooLargeError extends Error {}

/**
 * An untrusted zip file. Its entries are streamed and never written to disk, and all reads share one size and time
 * limit.
 */
export class Archive {
  readonly #zip: ZipFile;
  readonly #entries = new Map<string, Entry>();
  readonly #deadline = performance.now() + TIMEOUT_MS;
  #unpacked = 0;

  private constructor(zip: ZipFile) {
    this.#zip = zip;
  }

  static async open(file: string): Promise<Archive> {
    const archive = new Archive(await openPromise(file, { autoClose: false }));
    try {
      await archive.#list();
      return archive;
    } catch (error) {
      archive.close();
      throw error;
    }
  }

  async #list(): Promise<void> {
    if (this.#zip.entryCount > MAX_ENTRIES) throw new DocumentTooLargeError();
    let bytes = 0;
    for await (const entry of this.#zip.eachEntry()) {
      bytes += entry.fileNameLength + entry.extraFieldLength + entry.fileCommentLength;
      if (bytes > MAX_DIRECTORY_BYTES) throw new DocumentTooLargeError();
      const name = entry.fileName.toLowerCase();
      if (name.endsWith('/')) continue;
      // Programs disagree on which of two entries counts, so the entry checked here might not be the one that is shown.
      if (this.#entries.has(name)) throw new Error('Two entries have one name.');
      this.#entries.set(name, entry);
    }
  }

  /** Lists the file names in lower case, since Office ignores case. The other methods take these names. */
  names(): string[] {
    return [...this.#entries.keys()];
  }

  has(name: string): boolean {
    return this.#entries.has(name);
  }

  /** Returns the unpacked size. yauzl fails a read that gives more or less than this. */
  getSize(name: string): number {
    return this.#entries.get(name)?.uncompressedSize ?? 0;
  }

  async *read(name: string): AsyncGenerator<Buffer> {
    const entry = this.#entries.get(name);
    if (!entry) throw new Error('A part is missing.');
    this.#unpacked += entry.uncompressedSize;
    if (this.#unpacked > MAX_UNPACKED_BYTES) throw new DocumentTooLargeError();
    this.#checkTime();
    for await (const chunk of await this.#zip.openReadStreamPromise(entry)) {
      this.#checkTime();
      yield chunk;
    }
  }

  hashEntry(name: string): Promise<string> {
    return sha256OfChunks(this.read(name));
  }

  #checkTime(): void {
    if (performance.now() > this.#deadline) throw new DocumentTooLargeError();
  }

  close(): void {
    this.#zip.close();
  }
}
