import { lstat, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { measureTree } from '../../base/trees.ts';
import { roomIn } from '../../sandbox/layout.ts';

export interface Usage {
  /** For each folder of `points`: all that it holds and no earlier one does. */
  points: number[];
  /** For each folder of `tasks`: what no other folder holds. */
  tasks: number[];
  /** What several tasks hold, and no starting point. */
  shared: number;
}

/** The bytes that each file below a folder takes up, by inode. It follows no link. */
async function filesIn(folder: string, found = new Map<string, number>()): Promise<Map<string, number>> {
  const paths = (await readdir(folder).catch(() => [])).map((name) => join(folder, name));
  const all = await Promise.all(paths.map((path) => lstat(path, { bigint: true }).catch(() => null)));
  for (const [index, stats] of all.entries()) {
    if (!stats) continue;
    const path = paths[index] as string;
    // In a room, an agent could swap a folder for a link between our look at it and our listing of it.
    const isRoom = path === roomIn(folder);
    found.set(`${stats.dev}:${stats.ino}`, isRoom ? await measureTree(path) : Number(stats.blocks) * 512);
    if (stats.isDirectory() && !isRoom) await filesIn(path, found);
  }
  return found;
}

/** Machines share their layers as hard links. Each is counted once, so that the figures add up to what is taken. */
export async function measure(points: readonly string[], tasks: readonly string[]): Promise<Usage> {
  const usage: Usage = { points: points.map(() => 0), tasks: tasks.map(() => 0), shared: 0 };
  const owners = new Map<string, { bytes: number; index: number; isShared: boolean }>();
  for (const [index, folder] of [...points, ...tasks].entries()) {
    for (const [inode, bytes] of await filesIn(folder)) {
      const first = owners.get(inode);
      if (first) first.isShared = true;
      else owners.set(inode, { bytes, index, isShared: false });
    }
  }
  for (const { bytes, index, isShared } of owners.values()) {
    const [figures, at] = index < points.length ? [usage.points, index] : [usage.tasks, index - points.length];
    if (isShared && figures === usage.tasks) usage.shared += bytes;
    else figures[at] = (figures[at] ?? 0) + bytes;
  }
  return usage;
}
