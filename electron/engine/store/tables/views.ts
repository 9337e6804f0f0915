import { Failure } from '../../../protocol/failure.ts';
import type { Database } from '../database.ts';
import { hasTaskRow } from './tasks.ts';

/** The window's saved state, by name. A name that begins with a task's id and a slash is deleted with that task. */
export function readViews(db: Database): Record<string, string> {
  const sql =
    'SELECT name, value FROM views LEFT JOIN tasks ON tasks.id = task WHERE trash IS NULL ORDER BY views.rowid';
  const rows = db.all<{ name: string; value: string }>(sql);
  return Object.fromEntries(rows.map(({ name, value }) => [name, value]));
}

export function saveViews(db: Database, entries: Record<string, string | null>): void {
  db.transaction(() => {
    for (const [name, value] of Object.entries(entries)) {
      const task = /^([^/]+)\//.exec(name)?.[1] ?? null;
      if (value === null) db.run('DELETE FROM views WHERE name = ?', name);
      else if (task === null || hasTaskRow(db, task))
        db.run(
          'INSERT INTO views VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value',
          name,
          task,
          value,
        );
    }
    db.emit({ type: 'view/updated', entries });
  });
}

function attachmentGone(): Failure {
  return new Failure('not_found', 'An attachment is no longer there. Attach it again.');
}

/** Stores a part of the unsent attachment that an entry stands for. */
export function saveViewPart(db: Database, name: string, offset: number, bytes: Uint8Array): void {
  const sql = 'INSERT OR REPLACE INTO view_parts SELECT name, ?, ? FROM views WHERE name = ?';
  if (db.run(sql, offset, bytes, name) === 0) throw attachmentGone();
}

export function readViewPart(db: Database, name: string, offset: number): Uint8Array {
  const bytes = db.value<Uint8Array>('SELECT bytes FROM view_parts WHERE name = ? AND start = ?', name, offset);
  if (!bytes) throw attachmentGone();
  return bytes;
}
