import { lstat, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { measureTree } from '../../base/trees.ts';
import type { FolderImageStore } from '../../folders/image/store.ts';
import { getSandboxRoot } from '../../sandbox/layout.ts';

export interface DiskUsage {
  /** For each template: the bytes that it holds and no earlier template does. */
  templates: number[];
  /** For each task: the bytes that only it holds. */
  tasks: number[];
  /** The bytes that several tasks hold, and no template. */
  shared: number;
}

/** The bytes that each file below a folder or `elsewhere` takes up, by inode. It follows no link. */
async function measureFiles(
  folder: string,
  elsewhere: readonly string[],
  found = new Map<string, number>(),
): Promise<Map<string, number>> {
  const paths = [...(await readdir(folder).catch(() => [])).map((name) => join(folder, name)), ...elsewhere];
  const all = await Promise.all(paths.map((path) => lstat(path, { bigint: true }).catch(() => null)));
  for (const [index, stats] of all.entries()) {
    if (!stats) continue;
    const path = paths[index] as string;
    // Inside a fence's root, an agent could swap a folder for a link between this check and the listing.
    const isSandboxRoot = path === getSandboxRoot(folder);
    found.set(`${stats.dev}:${stats.ino}`, isSandboxRoot ? await measureTree(path) : Number(stats.blocks) * 512);
    if (stats.isDirectory() && !isSandboxRoot) await measureFiles(path, [], found);
  }
  return found;
}

/**
 * Machines share their layers as hard links, and their folder images. Each is counted once, so that the figures add up to
 * what is taken.
 */
export async function measureDisks(
  templates: readonly string[],
  tasks: readonly string[],
  images?: Pick<FolderImageStore, 'listFilesOf'>,
): Promise<DiskUsage> {
  const usage: DiskUsage = { templates: templates.map(() => 0), tasks: tasks.map(() => 0), shared: 0 };
  const owners = new Map<string, { bytes: number; index: number; isShared: boolean }>();
  for (const [index, folder] of [...templates, ...tasks].entries()) {
    for (const [inode, bytes] of await measureFiles(folder, images?.listFilesOf(folder) ?? [])) {
      const first = owners.get(inode);
      if (first) first.isShared = true;
      else owners.set(inode, { bytes, index, isShared: false });
    }
  }
  for (const { bytes, index, isShared } of owners.values()) {
    const [figures, at] = index < templates.length ? [usage.templates, index] : [usage.tasks, index - templates.length];
    if (isShared && figures === usage.tasks) usage.shared += bytes;
    else figures[at] = (figures[at] ?? 0) + bytes;
  }
  return usage;
}
