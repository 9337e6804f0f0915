import { createWriteStream } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import pLimit from 'p-limit';
import { type Pack, pack } from 'tar-stream';
import { GUEST_ARCH } from '../arch.ts';
import type { BuildOptions } from '../recipe.ts';
import { type DebianArchive, getPackage, parseRelations, resolveDependencies } from './archive.ts';
import { buildInitramfs } from './initramfs.ts';
import { type DebEntry, readDebEntries } from './unpack.ts';

const MAX_PARALLEL_DOWNLOADS = 4;
const SKIPPED_PATHS = /^\.\/usr\/(share\/(doc|info|locale|man|zoneinfo)|lib\/[\w-]+\/gconv)\//;

export interface BuilderFiles {
  kernel: string;
  initrd: string;
  /** The path of a tar file with the builder's programs. */
  root: string;
}

async function extractKernel(deb: Buffer): Promise<{ kernel: Buffer; modules: Map<string, Buffer> }> {
  const modules = new Map<string, Buffer>();
  let kernel: Buffer | undefined;
  for await (const { header, content } of readDebEntries(deb)) {
    const module = /([\w-]+)\.ko(\.\w+)?$/.exec(header.name)?.[1];
    if (module) modules.set(module.replaceAll('-', '_'), content);
    else if (header.name.startsWith('./boot/vmlinuz-')) kernel = content;
  }
  if (!kernel) throw new Error("Debian's kernel package has no kernel in /boot.");
  return { kernel, modules };
}

function appendEntry(tar: Pack, { header, content }: DebEntry): Promise<void> {
  return new Promise((resolve, reject) => {
    const done = (error?: Error | null): void => (error ? reject(error) : resolve());
    if (header.type === 'file') tar.entry(header, content, done);
    else tar.entry(header, done);
  });
}

/** Makes the builder VM's kernel, initramfs and programs from Debian's packages. `source` is vm-images/builder. */
export async function assembleBuilder(
  archive: DebianArchive,
  source: string,
  directory: string,
  { onProgress, signal }: Pick<BuildOptions, 'onProgress' | 'signal'>,
): Promise<BuilderFiles> {
  const read = (name: string): Promise<Buffer> => readFile(join(source, name));
  onProgress("Checking Debian's list of packages");
  const index = await archive.fetchIndex(GUEST_ARCH, `${await read('debian-archive-key.asc')}`);
  const programs = resolveDependencies(index, `${await read('packages.txt')}`.match(/^[a-z].*/gm) ?? []);
  const [linux = ''] = parseRelations(getPackage(index, `linux-image-cloud-${GUEST_ARCH}`), 'Depends').flat();
  const wanted = [getPackage(index, linux), ...programs];

  const limit = pLimit(MAX_PARALLEL_DOWNLOADS);
  let fetched = 0;
  const downloads = limit.map(wanted, async (each) => {
    const deb = await archive.fetchPackage(each);
    if (fetched++ % 25 === 0) onProgress(`Downloading the builder's packages (${fetched} of ${wanted.length})`);
    return deb;
  });
  const [kernelDeb, ...debs] = (await downloads.finally(limit.clearQueue)) as [Buffer, ...Buffer[]];

  onProgress("Unpacking the builder's packages");
  const files = { kernel: join(directory, 'kernel'), initrd: join(directory, 'initrd'), root: join(directory, 'root') };
  const tar = pack();
  const fillTar = async (): Promise<Buffer> => {
    let busybox: Buffer | undefined;
    for (const deb of debs) {
      signal.throwIfAborted();
      for await (const entry of readDebEntries(deb)) {
        if (entry.header.name === './usr/bin/busybox') busybox = entry.content;
        if (!SKIPPED_PATHS.test(entry.header.name)) await appendEntry(tar, entry);
      }
    }
    if (!busybox) throw new Error("None of the builder's packages has busybox.");
    tar.finalize();
    return busybox;
  };
  const [busybox] = await Promise.all([
    fillTar(),
    pipeline(tar as AsyncIterable<Buffer>, createWriteStream(files.root)),
  ]).finally(() => tar.destroy());
  const { kernel, modules } = await extractKernel(kernelDeb);
  await writeFile(files.kernel, kernel);
  await writeFile(files.initrd, await buildInitramfs(await read('initramfs-init'), busybox, modules));
  return files;
}
