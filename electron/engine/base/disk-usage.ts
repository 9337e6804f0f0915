import { lstat, readdir } from 'node:fs/promises';
import { join } from 'node:path';

/**
 * Returns the bytes that the files below these folders occupy, which for a sparse disk is far less than its size. A
 * file with several hard links counts once.
 */
export async function measureDiskUsage(...folders: string[]): Promise<number> {
  const files = new Map<string, number>();
  for (const folder of folders) {
    const names = await readdir(folder, { recursive: true }).catch(() => []);
    const stats = await Promise.all(names.map((name) => lstat(join(folder, name), { bigint: true }).catch(() => null)));
    for (const each of stats) if (each) files.set(`${each.dev}:${each.ino}`, Number(each.blocks) * 512);
  }
  return [...files.values()].reduce((sum, bytes) => sum + bytes, 0);
}
