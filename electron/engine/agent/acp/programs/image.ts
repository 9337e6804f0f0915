import { createReadStream, statSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { posix } from 'node:path';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { extract } from 'tar-stream';
import { readFileStart, writeAll } from '../../../base/files.ts';
import {
  BLOCK_BYTES,
  countBlocks,
  OWN_DEVICE,
  readDeclaredBytes,
  type TreeNode,
  TreeWriter,
} from '../../../folders/image/erofs.ts';
import type { AgentPins } from './pins.ts';

// An agent's image is one EROFS file system that holds its node_modules. Packages go straight from their tarballs into
// it, so none of their files is ever a file of the host.

/** The names come first in the image but are known last, so this much is left free for them. */
const TREE_BYTES = 8 * 1024 * 1024;
const PAGE_BLOCKS = 8;
const CHUNK_BYTES = 1024 * 1024;
const FILE_TIME = Date.UTC(2000, 0, 1);

export interface Tarball {
  /** Where the package belongs, relative to node_modules. */
  folder: string;
  path: string;
}

class ImageWriter {
  readonly #file: FileHandle;
  /** The entries of each directory by name. A directory comes after its parent. */
  readonly #directories = new Map([['', new Map<string, TreeNode>()]]);
  #nextBlock = TREE_BYTES / BLOCK_BYTES;

  constructor(file: FileHandle) {
    this.#file = file;
  }

  async addPackage({ folder, path }: Tarball, signal: AbortSignal): Promise<void> {
    const reader = extract();
    const tarball = createReadStream(path, { highWaterMark: CHUNK_BYTES });
    // An error in any of the streams also ends the loop below.
    pipeline(tarball, createGunzip({ chunkSize: CHUNK_BYTES }), reader, () => {});
    for await (const entry of reader) {
      // As npm does, this drops the tarball's top folder, and takes only plain files that lie inside the package.
      const parts = entry.header.name.split('/').filter((part) => part && part !== '.');
      if (entry.header.type !== 'file' || parts.length < 2 || parts.includes('..')) {
        entry.resume();
        continue;
      }
      const block = this.#nextBlock;
      let size = 0;
      for await (const chunk of entry as AsyncIterable<Buffer>) {
        signal.throwIfAborted();
        await writeAll(this.#file, chunk, block * BLOCK_BYTES + size);
        size += chunk.length;
      }
      this.#nextBlock += countBlocks(size);
      const mode = (entry.header.mode ?? 0) & 0o111 ? 0o755 : 0o644;
      const { entries, name } = this.#locate(posix.join(folder, ...parts.slice(1)));
      entries.set(name, { type: 'file', name, time: FILE_TIME, mode, size, pack: OWN_DEVICE, block });
    }
  }

  linkProgram(path: string, program: string): void {
    const to = this.#locate(program);
    const node = to.entries.get(to.name);
    if (node?.type === 'file') node.mode = 0o755;
    const { entries, name } = this.#locate(path);
    const target = posix.relative(`/${posix.dirname(path)}`, `/${program}`);
    entries.set(name, { type: 'link', name, time: FILE_TIME, target });
  }

  async finish(): Promise<void> {
    const writer = new TreeWriter([...this.#directories.values()].reduce((count, { size }) => count + size, 0));
    for (const [path, entries] of this.#directories) writer.fill(path, [...entries.values()]);
    // The guest reads whole pages.
    const blocks = Math.ceil(this.#nextBlock / PAGE_BLOCKS) * PAGE_BLOCKS;
    const tree = writer.finish(0, blocks);
    if (tree.length > TREE_BYTES) throw new Error('Its packages have too many files.');
    await writeAll(this.#file, tree, 0);
    await this.#file.truncate(blocks * BLOCK_BYTES);
    await this.#file.sync();
  }

  /** Returns the place of a path below node_modules, and makes the directories that lead to it. */
  #locate(path: string): { entries: Map<string, TreeNode>; name: string } {
    const parents = ['node_modules', ...path.split('/')];
    const last = parents.pop() as string;
    let directory = '';
    let entries = this.#directories.get(directory) as Map<string, TreeNode>;
    for (const name of parents) {
      entries.set(name, { type: 'folder', name, time: FILE_TIME });
      directory = posix.join(directory, name);
      entries = this.#directories.get(directory) ?? new Map();
      this.#directories.set(directory, entries);
    }
    return { entries, name: last };
  }
}

/** The tarballs must have been verified. The image is on the disk when this returns. */
export async function writeImage(
  path: string,
  tarballs: readonly Tarball[],
  links: AgentPins['links'],
  signal: AbortSignal,
): Promise<void> {
  await using file = await open(path, 'w', 0o600);
  const writer = new ImageWriter(file);
  for (const tarball of tarballs) await writer.addPackage(tarball, signal);
  for (const [link, program] of Object.entries(links)) writer.linkProgram(link, program);
  await writer.finish();
}

/** Whether the file is an image, and has the length that it was written with. */
export function isWholeImage(path: string): boolean {
  try {
    return readDeclaredBytes(readFileStart(path, PAGE_BLOCKS * BLOCK_BYTES)) === statSync(path).size;
  } catch {
    return false;
  }
}
