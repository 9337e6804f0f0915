import { Failure, type FolderPart } from '../../../protocol/failure.ts';
import { formatBytes, formatFolderPart, plural } from '../../../protocol/format.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import type { PartTree } from './measure.ts';

/** A refusal names all that it offers to keep out, so it offers no more than this. */
const MAX_PARTS = 10;
/** A directory is named by its largest entry if that takes this share of it. */
const DOMINANT_SHARE = 0.9;

export interface Room {
  bytes: number;
  disk: 'host' | 'sandbox';
}

const DISKS = {
  host: { name: "this computer's disk", remedy: 'Free some space there, or connect a smaller folder.' },
  sandbox: { name: "the sandbox's disk", remedy: 'Connect a smaller folder, or keep more of this one out.' },
};

function bySize(a: FolderPart, b: FolderPart): number {
  return b.bytes - a.bytes || (a.path < b.path ? -1 : 1);
}

/** Removes the largest entry from the tree, or a smaller one inside it that will do. Returns what it removed. */
function takeLargest(tree: PartTree, excess: number): PartTree | undefined {
  const [largest] = tree.children.sort(bySize);
  if (!largest) return undefined;
  const inner = largest.children.sort(bySize)[0]?.bytes ?? 0;
  const isInnerEnough = inner > 0 && inner >= Math.min(excess, largest.bytes * DOMINANT_SHARE);
  const taken = isInnerEnough ? takeLargest(largest, excess) : tree.children.shift();
  tree.bytes -= taken?.bytes ?? 0;
  return taken;
}

function isInside(inner: FolderPart, outer: FolderPart): boolean {
  return inner.path.startsWith(`${outer.path}/`);
}

/** Chooses few and narrow parts that include the large files, and take `excess` bytes out of the tree. */
export function chooseParts(
  tree: PartTree,
  largeFiles: readonly FolderPart[],
  excess: number,
): { parts: FolderPart[]; fitsWithout: boolean } {
  const rest = structuredClone(tree);
  let parts = [...largeFiles];
  let left = excess;
  while (left > 0 && parts.length <= MAX_PARTS + largeFiles.length) {
    const taken = takeLargest(rest, left);
    if (!taken) break;
    left -= taken.bytes;
    const { inside = [], outside = [] } = Object.groupBy(parts, (part) =>
      isInside(part, taken) ? 'inside' : 'outside',
    );
    const bytes = inside.reduce((sum, part) => sum + part.bytes, taken.bytes);
    parts = [...outside, { path: taken.path, folder: taken.folder, bytes }];
  }
  return { parts: parts.sort(bySize).slice(0, MAX_PARTS), fitsWithout: left <= 0 && parts.length <= MAX_PARTS };
}

/** Returns null if the folder fits. `neededBytes` is what a copy of `tree` would add to the disk. */
export function buildRefusal(
  folder: string,
  size: { tree: PartTree; largeFiles: readonly FolderPart[]; neededBytes: number },
  room: Room,
): Failure | null {
  const { tree, largeFiles, neededBytes } = size;
  const excess = neededBytes - room.bytes;
  if (excess <= 0 && largeFiles.length === 0) return null;
  const { name, remedy } = DISKS[room.disk];
  const large = `has ${plural(largeFiles.length, 'file')} over the limit of ${formatBytes(LIMITS.copiedFile)}`;
  const needs = `needs ${formatBytes(neededBytes)}${largeFiles.length > 0 ? ' for the rest' : ''}`;
  const causes = [
    largeFiles.length > 0 && large,
    excess > 0 && `${needs}, but ${name} has room for ${formatBytes(room.bytes)}`,
  ];
  const { parts, fitsWithout } = chooseParts(tree, largeFiles, excess);
  const advice = excess > 0 ? remedy : 'Keep them out by a pattern, or connect a smaller folder.';
  const reason = `${folder} ${causes.filter(Boolean).join(', and ')}.${fitsWithout ? '' : ` ${advice}`}`;
  const list = `${fitsWithout ? 'It fits without' : 'Its largest parts are'} ${parts.map(formatFolderPart).join(', ')}.`;
  return new Failure('folder_too_large', parts.length > 0 ? `${reason} ${list}` : reason, {
    folder,
    reason,
    parts,
    fitsWithout,
  });
}
