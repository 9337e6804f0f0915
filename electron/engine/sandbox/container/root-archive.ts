import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { type Pack, pack } from 'tar-stream';
import { readSquashfs } from './squashfs.ts';

/** A container has no kernel of its own. */
const LEFT_OUT = 'usr/lib/modules/';

async function fill(archive: Pack, image: string): Promise<void> {
  const firstPaths = new Map<number, string>();
  for await (const entry of readSquashfs(image)) {
    const { path: name, mode, uid, gid, mtime, type } = entry;
    if (!name || name.startsWith(LEFT_OUT)) continue;
    const header = { name, mode, uid, gid, mtime, type };
    const first = firstPaths.get(entry.inode);
    if (entry.type === 'directory') archive.entry(header, '');
    else if (entry.type === 'symlink') archive.entry({ ...header, linkname: entry.target }, '');
    else if (first !== undefined) archive.entry({ ...header, type: 'link', linkname: first }, '');
    else {
      firstPaths.set(entry.inode, name);
      await pipeline(entry.read(), archive.entry({ ...header, size: entry.size }));
    }
  }
  archive.finalize();
}

/** Streams the files of the recipe's root.squashfs as a tar file. */
export function createRootArchive(image: string): Readable {
  const archive = pack();
  fill(archive, image).catch((error) => archive.destroy(error));
  return Readable.from(archive, { objectMode: false });
}
