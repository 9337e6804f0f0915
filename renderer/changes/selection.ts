import { type Change, getOldName } from '../../electron/protocol/changes.ts';

/**
 * Some changes, exactly as the user saw them. A confirmation dialog keeps its own selection, so that confirming never
 * covers changes that arrived after it opened.
 */
export interface Selection {
  fingerprint: string;
  changes: Change[];
  /** The names of the selected changes. This is absent when the whole review is selected. */
  names?: string[];
  /** Narrows a selection of one change to one of its hunks, counted from 0. */
  hunk?: number;
}

/** Maps the name of each change that is decided together with others to all the members of its group. */
export function indexGroups(all: readonly Change[]): Map<string, Change[]> {
  const groups = new Map<string, Change[]>();
  for (const change of all) if (!groups.get(change.group)?.push(change)) groups.set(change.group, [change]);
  const shared = [...groups.values()].filter((members) => members.length > 1);
  return new Map(shared.flatMap((members) => members.map(({ name }) => [name, members])));
}

/**
 * Adds the changes that the engine would act on together with the selected ones: everything below a selected path (as
 * when a folder has replaced a file), and then the rest of each group. Returns the same object if there are none.
 */
export function expandSelection(selection: Selection, all: readonly Change[]): Selection {
  if (!selection.names || selection.hunk !== undefined) return selection;
  const names = new Set(selection.names);
  const isReached = (name: string): boolean =>
    name.split('/').some((_, at, parts) => names.has(parts.slice(0, at + 1).join('/')));
  const reached = all.filter((change) => [change.name, getOldName(change)].some((name) => name && isReached(name)));
  const groups = indexGroups(all);
  const members = [...new Set(reached.map((change) => groups.get(change.name) ?? [change]))].flat();
  const more = members.filter(({ name }) => !names.has(name));
  return more.length > 0 ? { ...selection, changes: [...selection.changes, ...more] } : selection;
}
