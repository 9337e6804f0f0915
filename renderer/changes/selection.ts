import { type Change, oldNameOf } from '../../electron/protocol/changes.ts';

/** Changes as the user saw them. A question keeps its own, so that a yes never covers what came after it was asked. */
export interface Selection {
  fingerprint: string;
  changes: Change[];
  /** Absent for all of the review. */
  names?: string[];
  /** One hunk of the one change, from 0. */
  hunk?: number;
}

/** For each change that goes together with others, by its name: all of that group. */
export function groupsOf(all: readonly Change[]): Map<string, Change[]> {
  const groups = new Map<string, Change[]>();
  for (const change of all) if (!groups.get(change.group)?.push(change)) groups.set(change.group, [change]);
  const shared = [...groups.values()].filter((members) => members.length > 1);
  return new Map(shared.flatMap((members) => members.map(({ name }) => [name, members])));
}

/**
 * The engine takes a name for all that is below it too, as when a folder has replaced a file, and then for the rest of
 * each group.
 */
export function widened(selection: Selection, all: readonly Change[]): Selection {
  if (!selection.names || selection.hunk !== undefined) return selection;
  const names = new Set(selection.names);
  const isReached = (name: string): boolean =>
    name.split('/').some((_, at, parts) => names.has(parts.slice(0, at + 1).join('/')));
  const reached = all.filter((change) => [change.name, oldNameOf(change)].some((name) => name && isReached(name)));
  const groups = groupsOf(all);
  const members = [...new Set(reached.map((change) => groups.get(change.name) ?? [change]))].flat();
  const more = members.filter(({ name }) => !names.has(name));
  return more.length > 0 ? { ...selection, changes: [...selection.changes, ...more] } : selection;
}
