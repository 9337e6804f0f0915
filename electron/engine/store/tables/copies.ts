import type { Folder } from '../../../protocol/task.ts';
import type { Database } from '../database.ts';

// The table `copies` has a row for each folder of each task.

export interface CopyRow {
  id: number;
  folder: Folder;
  /** `CopyFacts`, as JSON. */
  facts: string;
}

type Row = Omit<CopyRow, 'folder'> & { name: string; path: string; readOnly: number };

const COLUMNS = 'copies.id, name, path, read_only AS readOnly, facts';

function toCopyRow({ id, name, path, readOnly, facts }: Row): CopyRow {
  return { id, folder: { name, path, readOnly: readOnly === 1 }, facts };
}

export function listCopyRows(db: Database, task: string): CopyRow[] {
  return db.all<Row>(`SELECT ${COLUMNS} FROM copies WHERE task = ? ORDER BY id`, task).map(toCopyRow);
}

export function listTaskFolders(db: Database, task: string): Folder[] {
  return listCopyRows(db, task).map(({ folder }) => folder);
}

/** The real paths of the folders of all tasks, those in the trash included. */
export function listConnectedPaths(db: Database): string[] {
  return db.column('SELECT DISTINCT path FROM copies');
}

/** The copies of the folders that were disconnected from a task, each with its trash entry. Newest first. */
export function listTrashedCopies(db: Database, task: string): (CopyRow & { entry: string })[] {
  const sql = `SELECT ${COLUMNS}, trash.id AS entry
    FROM copies JOIN tasks AS holder ON holder.id = copies.task JOIN trash ON trash.id = holder.trash
    WHERE trash.task = ? AND kind = 'folder' ORDER BY trash.rowid DESC`;
  return db.all<Row & { entry: string }>(sql, task).map((row) => ({ ...toCopyRow(row), entry: row.entry }));
}

/** Finds the newest other copy of the same real folder, in the trash or not, whose `searchedWith` has this value. */
export function findSiblingCopy(db: Database, id: number, searchedWith: number): number | undefined {
  const sql = `SELECT id FROM copies WHERE id != ?1 AND path = (SELECT path FROM copies WHERE id = ?1)
    AND facts ->> 'searchedWith' = ?2 ORDER BY id DESC LIMIT 1`;
  return db.value(sql, id, searchedWith);
}

export function insertCopy(db: Database, task: string, { name, path, readOnly }: Folder): void {
  db.run('INSERT INTO copies (task, name, path, read_only) VALUES (?, ?, ?, ?)', task, name, path, Number(readOnly));
}

export function setCopyReadOnly(db: Database, id: number, readOnly: boolean): void {
  db.run('UPDATE copies SET read_only = ? WHERE id = ?', Number(readOnly), id);
}

export function saveCopyFacts(db: Database, id: number, facts: string): void {
  db.run('UPDATE copies SET facts = ? WHERE id = ?', facts, id);
}

/** Gives a copy, with its changes and undo data, to a holder in the trash or back to a task. */
export function reassignCopy(db: Database, id: number, task: string, name: string): void {
  db.run('UPDATE copies SET task = ?, name = ? WHERE id = ?', task, name, id);
}

/** The id and the real path of every copy of every task, those in the trash included. */
export function listCopyRoots(db: Database): { id: number; root: string }[] {
  return db.all('SELECT id, path AS root FROM copies');
}
