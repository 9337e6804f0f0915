import { lstat, readdir } from 'node:fs/promises';
import { join } from 'node:path';

/** The bytes that the files below a folder really take up, which for a sparse disk is far less than its size. */
export async function spaceTaken(folder: string): Promise<number> {
  const names = await readdir(folder, { recursive: true }).catch(() => []);
  const stats = await Promise.all(names.map((name) => lstat(join(folder, name)).catch(() => null)));
  return stats.reduce((sum, each) => sum + (each?.blocks ?? 0) * 512, 0);
}
