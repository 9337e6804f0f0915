import type { Stats } from 'node:fs';
import type { HeldPath } from '../../../protocol/changes.ts';
import { formatBytes } from '../../../protocol/format.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import type { Copy, CopyFacts } from '../copy.ts';
import { PathError } from '../host/folder.ts';
import type { WithholdingRules } from '../host/withholding/rules.ts';
import { asFile, type Version } from '../state/version.ts';
import { getHostRoom } from './room.ts';

export const SIZE_REASONS = {
  tooLarge: `It is larger than ${formatBytes(LIMITS.copiedFile)}.`,
  noRoom: "This computer's disk has no room for a copy of it.",
};

export function isFileTooLarge(rules: WithholdingRules, path: string, stats: Stats): boolean {
  return stats.size > LIMITS.copiedFile && stats.isFile() && !rules.isIncluded(path);
}

/** Lists the paths that the last full scan left out for their size. */
export function listPathsLeftOutForSize({ unavailable = [] }: CopyFacts): HeldPath[] {
  return unavailable.filter(({ reason }) => Object.values(SIZE_REASONS).includes(reason));
}

/** Keeps one scan from reading the files that are too large to be copied. */
export class SizeGuard {
  readonly #copy: Copy;
  readonly #rules: WithholdingRules;
  #room: number | undefined;

  constructor(copy: Copy, rules: WithholdingRules) {
    this.#copy = copy;
    this.#rules = rules;
  }

  /** Call it before a file is read. It throws a `PathError` if the file must stay out. `known` is its last version. */
  check(path: string, stats: Stats, known: Version = null): void {
    const growth = stats.size - (asFile(known)?.size ?? 0);
    if (growth <= 0) return;
    if (isFileTooLarge(this.#rules, path, stats)) throw new PathError(SIZE_REASONS.tooLarge);
    // Before its first scan, a folder is checked as a whole, by `CopyCheck`.
    if (this.#copy.facts.rules === undefined) return;
    this.#room ??= getHostRoom(this.#copy.stores.db.directory);
    if (growth > this.#room) throw new PathError(SIZE_REASONS.noRoom);
    this.#room -= growth;
  }
}
