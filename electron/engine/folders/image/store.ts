import { randomBytes } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import pLimit, { type LimitFunction } from 'p-limit';
import { unlessAborted } from '../../base/abort.ts';
import { getOrCreate } from '../../base/collections.ts';
import { makePrivateDirectory } from '../../base/files.ts';
import { fsyncPath } from '../../base/fsync.ts';
import { sha256 } from '../../base/hash.ts';
import { removeWithRetry, renameWithRetry } from '../../base/held-files.ts';
import { getIndexPath, readPackHeader } from './pack.ts';
import { type ImageReference, readReference } from './reference.ts';

/** A running machine that reads a pack. */
export interface PackReader {
  /**
   * Makes the machine let go of the contents at these blocks. Resolves to false if it has not. With `force`, programs
   * that use them are ended.
   */
  release(blocks: ReadonlySet<number>, force: boolean): Promise<boolean>;
  /** Powers the machine off, and tells the user why. */
  evict(): Promise<void>;
}

function toPrefix(root: string): string {
  return `${sha256(root).slice(0, 16)}-`;
}

function listNames(reference: ImageReference | null): string[] {
  return reference ? [reference.tree, ...reference.packs.flatMap(({ name }) => name ?? [])] : [];
}

/** The trees and packs of all folder images. A file stays for as long as some machine's directory refers to it. */
export class FolderImageStore {
  /** The latest images that hold their copies whole, by a digest of those copies. They may have been changed or swept since. */
  readonly recentImages = new LRUCache<string, ImageReference>({ max: 20 });
  readonly #directory: string;
  readonly #machineFolders: readonly string[];
  readonly #locks = new Map<string, LimitFunction>();
  readonly #readers = new Map<string, Set<PackReader>>();
  readonly #sweeps = pLimit(1);
  #builds = 0;
  #isSweepOwed = false;

  /** `machineFolders` are the folders that hold the machines' directories. */
  constructor(dataFolder: string, machineFolders: readonly string[]) {
    this.#directory = join(dataFolder, 'folder-images');
    this.#machineFolders = machineFolders;
  }

  pathOf(name: string): string {
    return join(this.#directory, name);
  }

  /** Lists the intact packs of a real folder, the newest first. */
  async listPacks(root: string): Promise<string[]> {
    const prefix = toPrefix(root);
    return (await this.#listFiles())
      .filter((name) => name.startsWith(prefix) && name.endsWith('.pack') && readPackHeader(this.pathOf(name)))
      .sort()
      .reverse();
  }

  /** How much of a folder's size a new task is likely to find stored already. */
  async measureStored(root: string): Promise<number> {
    const [newest] = await this.listPacks(root);
    return (newest && readPackHeader(this.pathOf(newest))?.folderBytes) || 0;
  }

  /** The files that the machine in `directory` keeps from being swept. */
  listFilesOf(directory: string): string[] {
    try {
      const names = listNames(readReference(directory));
      return names.flatMap((name) => [this.pathOf(name), getIndexPath(this.pathOf(name))]);
    } catch {
      return [];
    }
  }

  namePack(root: string): string {
    return `${toPrefix(root)}${Date.now().toString(16).padStart(12, '0')}${randomBytes(4).toString('hex')}.pack`;
  }

  /** Returns the tree's name. Machines with equal trees share one file. */
  async saveTree(tree: Buffer): Promise<string> {
    const name = `${sha256(tree).slice(0, 32)}.tree`;
    const path = this.pathOf(name);
    if (existsSync(path) && statSync(path).size === tree.length) return name;
    const draft = `${path}.${randomBytes(4).toString('hex')}`;
    await writeFile(draft, tree, { mode: 0o600, flush: true });
    await renameWithRetry(draft, path);
    fsyncPath(this.#directory);
    return name;
  }

  /** Every change to the packs of a real folder, and every new reader of them, takes its turn here. */
  withPacks<T>(root: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const lock = getOrCreate(this.#locks, root, () => pLimit(1));
    const turn = Promise.withResolvers<void>();
    const done = lock(() => {
      turn.resolve();
      signal.throwIfAborted();
      return work();
    });
    done.catch(() => {});
    // Only the wait for the turn can be left. Work that has begun is waited for.
    return unlessAborted(turn.promise, signal).then(() => done);
  }

  readersOf(pack: string): Set<PackReader> {
    return getOrCreate(this.#readers, pack, () => new Set());
  }

  /** Holds off sweeps during `work`, because an image's files are written before its reference is. */
  async whileBuilding<T>(work: () => Promise<T>): Promise<T> {
    await this.#sweeps(() => this.#builds++);
    try {
      await makePrivateDirectory(this.#directory);
      return await work();
    } catch (error) {
      this.#isSweepOwed = true;
      throw error;
    } finally {
      this.#builds--;
      if (this.#isSweepOwed) this.sweep().catch(console.error);
    }
  }

  /** Deletes the files that no machine refers to. It deletes nothing while any machine's reference is unreadable. */
  sweep(): Promise<void> {
    return this.#sweeps(async () => {
      this.#isSweepOwed = this.#builds > 0;
      const files = await this.#listFiles();
      const used = this.#isSweepOwed || files.length === 0 ? null : await this.#listUsed().catch(() => null);
      // What follows a name's first extension marks an index or a draft.
      for (const file of used ? files : [])
        if (!used?.has(file.split('.', 2).join('.')))
          await removeWithRetry(this.pathOf(file), { force: true }).catch(() => {});
    });
  }

  async #listUsed(): Promise<Set<string>> {
    const used = new Set<string>();
    for (const folder of this.#machineFolders.filter((each) => existsSync(each)))
      for (const machine of await readdir(folder))
        for (const name of listNames(readReference(join(folder, machine)))) used.add(name);
    return used;
  }

  async #listFiles(): Promise<string[]> {
    return existsSync(this.#directory) ? readdir(this.#directory) : [];
  }
}
