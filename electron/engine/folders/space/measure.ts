import type { FolderPart } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { getOrCreate, inBatches } from '../../base/collections.ts';
import { pace } from '../../base/pacing.ts';
import type { Database } from '../../store/database.ts';
import { MB } from '../../store/disk-space.ts';
import { withFastWalk } from '../host/fast-walk.ts';
import type { HostFolder } from '../host/folder.ts';
import { folderTooLarge, SCAN_BATCH_SIZE } from '../host/scan.ts';
import { MovedExclusions } from '../host/withholding/moved-exclusions.ts';
import { listOverrides } from '../host/withholding/overrides.ts';
import { WithholdingRules } from '../host/withholding/rules.ts';
import { joinPath, parentOf } from '../state/paths.ts';
import { toDiskBytes } from './disk-bytes.ts';
import { isFileTooLarge } from './size-guard.ts';

/** A smaller file is never named as a part. It only counts towards its directory. */
const MIN_PART_BYTES = MB;
/** A task's creation and its start follow closely, and share one walk. */
const REUSE_MS = 10_000;

export interface PartTree extends FolderPart {
  children: PartTree[];
}

export interface FolderSize {
  /** What goes into a copy. */
  tree: PartTree;
  /** The files that are over the limit for one file. They are not in `tree`. */
  largeFiles: FolderPart[];
  paths: number;
}

/** `bytes` is an upper bound, since it includes small files that are withheld. */
export interface SizeEstimate {
  bytes: number;
  paths: number;
  hasLargeFiles: boolean;
}

const recentEstimates = new WeakMap<Database, Map<string, SizeEstimate>>();

/**
 * Adds up the sizes of what is not withheld, and reads no file. It throws if the folder has too many paths. Asking the
 * rules costs more than a file's `lstat`, so without `isExact` they are not asked about small files.
 */
export async function measureFolder(
  db: Database,
  folder: HostFolder,
  { isExact, signal }: { isExact: boolean; signal?: AbortSignal },
): Promise<FolderSize> {
  const rules = await WithholdingRules.load(folder, listOverrides(db, folder.root));
  const moved = new MovedExclusions(db, folder, rules);
  const host = await withFastWalk(folder);
  const tree: PartTree = { path: '', folder: true, bytes: 0, children: [] };
  const largeFiles: FolderPart[] = [];
  const directories = [tree];
  let paths = 0;
  for (const parent of directories) {
    await pace();
    // The scan reports whatever cannot be read.
    const names = await host.list(parent.path).catch(() => []);
    paths += names.length;
    if (paths > LIMITS.pathsPerFolder) throw folderTooLarge(host.root);
    for (const batch of inBatches(names, SCAN_BATCH_SIZE)) {
      signal?.throwIfAborted();
      const entries = await host
        .statEach(parent.path, batch)
        .catch(() => Promise.all(batch.map((name) => host.stat(joinPath(parent.path, name)).catch(() => null))));
      for (const [index, stats] of entries.entries()) {
        if (!stats || host.isCloudPlaceholder(stats)) continue;
        const [path, isFolder] = [joinPath(parent.path, batch[index] as string), stats.isDirectory()];
        const bytes = toDiskBytes(isFolder ? null : stats.size);
        const isPart = isFolder || bytes >= MIN_PART_BYTES;
        if (isPart) moved.track(path, stats);
        if ((isPart || isExact) && rules.getReason(path, isFolder)) continue;
        if (isFileTooLarge(rules, path, stats)) largeFiles.push({ path, folder: false, bytes });
        else if (!isPart) parent.bytes += bytes;
        else {
          const part = { path, folder: isFolder, bytes, children: [] };
          parent.children.push(part);
          if (isFolder) directories.push(part);
        }
      }
    }
  }
  // A directory comes after its parent, so going backwards sums the tree from its leaves up.
  for (const directory of directories.reverse()) for (const { bytes } of directory.children) directory.bytes += bytes;
  return { tree, largeFiles, paths };
}

/** Arranges files with their sizes as `measureFolder` would. */
export function toPartTree(files: Iterable<[path: string, bytes: number]>): PartTree {
  const directories = new Map<string, PartTree>();
  const add = (directory: string, bytes: number, child?: PartTree): PartTree => {
    const isNew = !directories.has(directory);
    const part = getOrCreate(directories, directory, () => ({ path: directory, folder: true, bytes: 0, children: [] }));
    part.bytes += bytes;
    if (child) part.children.push(child);
    return directory === '' ? part : add(parentOf(directory), bytes, isNew ? part : undefined);
  };
  for (const [path, bytes] of files)
    add(parentOf(path), bytes, bytes >= MIN_PART_BYTES ? { path, folder: false, bytes, children: [] } : undefined);
  return add('', 0);
}

/** With `reuse`, the result may be that of a walk in the last few seconds. It throws if there are too many paths. */
export async function estimateFolderSize(
  db: Database,
  host: HostFolder,
  { reuse, signal }: { reuse: boolean; signal?: AbortSignal },
): Promise<SizeEstimate> {
  const recent = getOrCreate(recentEstimates, db, () => new Map());
  const key = JSON.stringify([host.root, listOverrides(db, host.root)]);
  const known = reuse && recent.get(key);
  if (known) return known;
  const { tree, largeFiles, paths } = await measureFolder(db, host, { isExact: false, signal });
  const estimate = { bytes: tree.bytes, paths, hasLargeFiles: largeFiles.length > 0 };
  recent.set(key, estimate);
  setTimeout(() => recent.get(key) === estimate && recent.delete(key), REUSE_MS).unref();
  return estimate;
}
