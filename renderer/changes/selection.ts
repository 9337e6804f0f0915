import type { Change } from '../../electron/protocol/changes.ts';

/** Changes as the user saw them. A question keeps its own, so that a yes never covers what came after it was asked. */
export interface Selection {
  fingerprint: string;
  changes: Change[];
  /** Absent for all of the review. */
  names?: string[];
  /** One hunk of the one change, from 0. */
  hunk?: number;
}

/** The engine takes a name for all that is below it too, as when a folder has replaced a file. */
export function widened(selection: Selection, all: readonly Change[]): Selection {
  const names = new Set(selection.names);
  const isReached = (path: string | undefined): boolean =>
    path?.split('/').some((_, at, parts) => names.has(parts.slice(0, at + 1).join('/'))) ?? false;
  const more = all.filter(({ name, from }) => !names.has(name) && (isReached(name) || isReached(from)));
  return more.length > 0 ? { ...selection, changes: [...selection.changes, ...more] } : selection;
}
