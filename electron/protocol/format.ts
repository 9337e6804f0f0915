import type { FolderPart } from './failure.ts';

/** Writes a count with its noun, such as "1 file" or "1,200 files". */
export function plural(count: number, one: string, many = `${one}s`): string {
  return `${count.toLocaleString('en')} ${count === 1 ? one : many}`;
}

const UNITS = ['KB', 'MB', 'GB', 'TB'];

/** Writes a size for people, such as "12 bytes", "2 KB" or "1.5 GB". Each unit is 1,024 times the one before. */
export function formatBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), UNITS.length);
  if (power === 0) return plural(bytes, 'byte');
  return `${(bytes / 1024 ** power).toLocaleString('en', { maximumFractionDigits: 1 })} ${UNITS[power - 1]}`;
}

/** Writes a part of a folder for people, such as "videos/ (12 GB)". */
export function formatFolderPart({ path, folder, bytes }: FolderPart): string {
  return `${path}${folder ? '/' : ''} (${formatBytes(bytes)})`;
}
