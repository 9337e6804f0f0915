import type { AppliedPath, CountFiles } from '../subject.ts';
import { quoteUntrusted } from './wording.ts';

const MAX_DELETED = 50;
const MIN_DIRECTORY_FILES = 10;

/** Lists the directories that contain a path, from its root (`''`) inwards. */
function listContainingDirectories(path: string): string[] {
  return ['', ...[...path.matchAll(/\//g)].map((slash) => path.slice(0, slash.index))];
}

/**
 * Returns a function that gives the reason why a deleted path is part of a mass deletion, or null. A mass deletion
 * removes more than `MAX_DELETED` files, or more than half of a directory that has at least `MIN_DIRECTORY_FILES`.
 */
export function detectMassDeletions(
  deleted: readonly AppliedPath[],
  countFiles: CountFiles,
): (path: AppliedPath) => string | null {
  const files = deleted.filter((path) => path.type !== 'folder');
  if (files.length > MAX_DELETED) {
    const reason = `This is part of deleting ${files.length} files at once.`;
    return () => reason;
  }
  const emptied: { folder: string; prefix: string; reason: string }[] = [];
  for (const [folder, paths] of Map.groupBy(files, (path) => path.folder)) {
    const directories = paths.flatMap(({ path }) => listContainingDirectories(path));
    for (const [directory, { length: count }] of Map.groupBy(directories, (name) => name)) {
      if (count * 2 <= MIN_DIRECTORY_FILES) continue;
      const total = countFiles(folder, directory);
      if (total < MIN_DIRECTORY_FILES || count * 2 <= total) continue;
      const reason = `This is part of deleting ${count} of the ${total} files in ${quoteUntrusted(directory || folder)}.`;
      emptied.push({ folder, prefix: directory && `${directory}/`, reason });
    }
  }
  return ({ folder, path }) =>
    emptied.find((directory) => directory.folder === folder && `${path}/`.startsWith(directory.prefix))?.reason ?? null;
}
