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
