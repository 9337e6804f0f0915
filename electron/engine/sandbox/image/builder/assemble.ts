import { createWriteStream } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import pLimit from 'p-limit';
import { type Pack, pack } from 'tar-stream';
import { GUEST_ARCH } from '../arch.ts';
import type { Build } from '../recipe.ts';
import { type Archive, closure, packageNamed, relations } from './archive.ts';
import { initramfs } from './initramfs.ts';
import { type Entry, entriesOf } from './unpack.ts';

const DOWNLOADS_AT_ONCE = 4;
const UNUSED = /^\.\/usr\/(share\/(doc|info|locale|man|zoneinfo)|lib\/[\w-]+\/gconv)\//;

export interface BuilderFiles {
  kernel: string;
  initrd: string;
  /** The path of a tar file with the builder's programs. */
  root: string;
}

async function kernelIn(deb: Buffer): Promise<{ kernel: Buffer; modules: Map<string, Buffer> }> {
  const modules = new Map<string, Buffer>();
  let kernel: Buffer | undefined;
  for await (const { header, content } of entriesOf(deb)) {
    const module = /([\w-]+)\.ko(\.\w+)?$/.exec(header.name)?.[1];
    if (module) modules.set(module.replaceAll('-', '_'), content);
    else if (header.name.startsWith('./boot/vmlinuz-')) kernel = content;
  }
  if (!kernel) throw new Error("Debian's kernel package has no kernel in /boot.");
  return { kernel, modules };
}

function append(tar: Pack, { header, content }: Entry): Promise<void> {
  return new Promise((resolve, reject) => {
    const done = (error?: Error | null): void => (error ? reject(error) : resolve());
    if (header.type === 'file') tar.entry(header, content, done);
    else tar.entry(header, done);
  });
}

/** Makes the builder VM's kernel, initramfs and programs from Debian's packages. `source` is vm-images/builder. */
export async function assemble(
  archive: Archive,
  source: string,
  directory: string,
  { onProgress, signal }: Pick<Build, 'onProgress' | 'signal'>,
): Promise<BuilderFiles> {
  const read = (name: string): Promise<Buffer> => readFile(join(source, name));
  onProgress("Checking Debian's list of packages");
  const index = await archive.index(GUEST_ARCH, `${await read('debian-archive-key.asc')}`);
  const programs = closure(index, `${await read('packages.txt')}`.match(/^[a-z].*/gm) ?? []);
  const [linux = ''] = relations(packageNamed(index, `linux-image-cloud-${GUEST_ARCH}`), 'Depends').flat();
  const wanted = [packageNamed(index, linux), ...programs];

  const limit = pLimit(DOWNLOADS_AT_ONCE);
  let fetched = 0;
  const downloads = limit.map(wanted, async (each) => {
    const deb = await archive.fetch(each);
    if (fetched++ % 25 === 0) onProgress(`Downloading the builder's packages (${fetched} of ${wanted.length})`);
    return deb;
  });
  const [kernelDeb, ...debs] = (await downloads.finally(limit.clearQueue)) as [Buffer, ...Buffer[]];

  onProgress("Unpacking the builder's packages");
  const files = { kernel: join(directory, 'kernel'), initrd: join(directory, 'initrd'), root: join(directory, 'root') };
  const tar = pack();
  const filling = async (): Promise<Buffer> => {
    let busybox: Buffer | undefined;
    for (const deb of debs) {
      signal.throwIfAborted();
      for await (const entry of entriesOf(deb)) {
        if (entry.header.name === './usr/bin/busybox') busybox = entry.content;
        if (!UNUSED.test(entry.header.name)) await append(tar, entry);
      }
    }
    if (!busybox) throw new Error("None of the builder's packages has busybox.");
    tar.finalize();
    return busybox;
  };
  const [busybox] = await Promise.all([
    filling(),
    pipeline(tar as AsyncIterable<Buffer>, createWriteStream(files.root)),
  ]).finally(() => tar.destroy());
  const { kernel, modules } = await kernelIn(kernelDeb);
  await writeFile(files.kernel, kernel);
  await writeFile(files.initrd, await initramfs(await read('initramfs-init'), busybox, modules));
  return files;
}
