import { createHash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { deflateSync } from 'node:zlib';
import { removeWithRetry } from '../../../base/held-files.ts';
import { readAll } from '../../../base/streams.ts';
import { makeScratchDirectory } from '../../../store/scratch.ts';
import type { Checkout } from './checkout.ts';
import { readBlob, readObjects } from './objects.ts';
import type { GitDirectory } from './run.ts';
import { git } from './run.ts';

/** Blobs are cached in memory up to this many bytes in total, so that git need not be started for each. */
const MAX_CACHED_BYTES = 64 * 1024 * 1024;

/**
 * A temporary object store on top of a real repository's. Git reads from both, and writes only to the temporary one.
 */
export class ScratchObjects implements AsyncDisposable {
  /** Callers may put other temporary files in this directory too. */
  readonly directory = makeScratchDirectory();
  readonly checkout: Checkout;
  readonly place: GitDirectory;
  readonly #objects = join(this.directory, 'objects');
  readonly #written = new Set<string>();
  readonly #cache = new Map<string, Buffer>();
  #cacheSpace = MAX_CACHED_BYTES;

  constructor(checkout: Checkout) {
    this.checkout = checkout;
    mkdirSync(join(this.#objects, 'pack'), { recursive: true });
    const env = {
      GIT_OBJECT_DIRECTORY: this.#objects,
      GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(join(checkout.commonDirectory, 'objects')),
      GIT_NO_REPLACE_OBJECTS: '1',
    };
    this.place = { cwd: checkout.top, env };
  }

  /** Stores an object without starting git, which matters when there are thousands. Returns its id. */
  write(type: 'blob' | 'tree' | 'commit', contents: Buffer): string {
    const object = Buffer.concat([Buffer.from(`${type} ${contents.length}\0`), contents]);
    const id = createHash(this.checkout.format).update(object).digest('hex');
    if (this.#written.has(id)) return id;
    if (type === 'blob') this.#addToCache(id, contents);
    mkdirSync(join(this.#objects, id.slice(0, 2)), { recursive: true });
    const file = join(this.#objects, id.slice(0, 2), id.slice(2));
    try {
      writeFileSync(file, deflateSync(object, { level: 1 }), { flag: 'wx' });
    } catch (error) {
      // Git has already written the same object.
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    }
    this.#written.add(id);
    return id;
  }

  /** Returns null when git does not have the blob. */
  async read(id: string): Promise<Buffer | null> {
    return this.#cache.get(id) ?? readBlob(this.place, id);
  }

  /** Reads blobs into the cache with a single git process. */
  async preload(ids: Iterable<string>): Promise<void> {
    for await (const { id, type, size, chunks } of readObjects(
      this.place,
      [...ids].filter((each) => !this.#cache.has(each)),
    ))
      if (type === 'blob' && size <= this.#cacheSpace) this.#addToCache(id, await readAll(chunks));
  }

  /**
   * Imports packs that came from a sandbox, and returns the ids of their objects. Git computes each id from the
   * contents and sees no other object meanwhile, so the sandbox really had everything that these ids stand for. A
   * damaged pack is skipped.
   */
  async addPacks(packs: readonly (() => AsyncIterable<Buffer>)[]): Promise<Set<string>> {
    const env = { GIT_ALTERNATE_OBJECT_DIRECTORIES: '' };
    for (const pack of packs) await git(this.place, ['index-pack', '--stdin'], { input: pack(), env }).catch(() => {});
    if ((await readdir(join(this.#objects, 'pack'))).length === 0) return new Set();
    const ids = await git(this.place, ['cat-file', '--batch-all-objects', '--batch-check=%(objectname)'], { env });
    return new Set(ids.split('\n').filter((id) => !this.#written.has(id)));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return removeWithRetry(this.directory, { recursive: true, force: true });
  }

  #addToCache(id: string, contents: Buffer): void {
    if (this.#cache.has(id) || contents.length > this.#cacheSpace) return;
    this.#cache.set(id, contents);
    this.#cacheSpace -= contents.length;
  }
}
