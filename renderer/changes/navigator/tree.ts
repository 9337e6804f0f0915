import type { Change } from '../../../electron/protocol/changes.ts';

export interface TreeRow {
  /** A change's name, or a folder's path with a trailing slash. */
  id: string;
  label: string;
  /** The depth in the tree, from 1. */
  level: number;
  parent: string | null;
  /** The row's position among its siblings, from 1, and the number of siblings. */
  position: [number, number];
  /** This is absent for a folder. */
  change?: Change;
}

type Folder = Map<string, Folder | Change>;

/** Returns the visible rows, in the order of the changes. A folder that holds only one folder shares a row with it. */
export function buildTreeRows(changes: readonly Change[], closed: ReadonlySet<string>): TreeRow[] {
  const root: Folder = new Map();
  for (const change of changes) {
    const parts = change.name.split('/');
    let folder = root;
    // The slash keeps a folder apart from the file that it replaces.
    for (const key of parts.slice(0, -1).map((part) => `${part}/`)) {
      if (!folder.has(key)) folder.set(key, new Map());
      folder = folder.get(key) as Folder;
    }
    folder.set(parts.at(-1) ?? '', change);
  }

  const rows: TreeRow[] = [];
  function walk(folder: Folder, parent: string | null, level: number): void {
    for (let [at, [label, entry]] of [...folder].entries()) {
      while (entry instanceof Map && entry.size === 1) {
        const [[name, only]] = [...entry] as [[string, Folder | Change]];
        if (!(only instanceof Map)) break;
        [label, entry] = [label + name, only];
      }
      const id = (parent ?? '') + label;
      const row: TreeRow = { id, label: label.replace(/\/$/, ''), level, parent, position: [at + 1, folder.size] };
      rows.push(entry instanceof Map ? row : { ...row, change: entry });
      if (entry instanceof Map && !closed.has(id)) walk(entry, id, level + 1);
    }
  }
  walk(root, null, 1);
  return rows;
}

/** Returns the changes whose names contain every word of the filter. */
export function filterChanges(changes: Change[], filter: string): Change[] {
  const plain = (text: string): string => text.normalize().toLowerCase();
  const words = plain(filter).split(/\s+/).filter(Boolean);
  return words.length === 0 ? changes : changes.filter(({ name }) => words.every((word) => plain(name).includes(word)));
}
