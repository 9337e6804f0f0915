import type { DatabaseSync } from 'node:sqlite';
import { MAX_MEMORY_VERSIONS, type MemoryVersion } from '../../../protocol/memory.ts';
import type { Database } from '../database.ts';
import { inspectDatabase, openToRead } from '../database-file.ts';
import { MIGRATIONS } from '../migrations.ts';
import { listMemoryVersions } from '../tables/memory.ts';
import { findOrCreateProject } from '../tables/projects.ts';

// Going back to a backup must not take away what the user has written since, or end a Plan first that they turned on.
// This is done as the engine starts and not by the restore, because a backup in an older format has no place for these.

const FIRST_FORMAT_WITH_TEXTS = 6;
const FIRST_FORMAT_WITH_SCHEDULES = 8;

/** Joins the versions of one text with those that `db` has, in the order in which they were saved. */
function mergeVersions(db: Database, project: string | null, carried: readonly MemoryVersion[]): void {
  const all = [...listMemoryVersions(db, project), ...carried];
  const merged = [...new Map(all.map((each) => [`${each.savedAt} ${each.text}`, each])).values()]
    .sort((a, b) => b.savedAt - a.savedAt || b.version - a.version)
    .slice(0, MAX_MEMORY_VERSIONS);
  const newest = Math.max(merged.length, ...all.map(({ version }) => version));
  db.run('DELETE FROM memory_versions WHERE project IS ?', project);
  for (const [age, { text, proposedIn, savedAt }] of merged.entries())
    db.run('INSERT INTO memory_versions VALUES (?, ?, ?, ?, ?)', project, newest - age, text, proposedIn, savedAt);
}

function carryInstructionsAndNotes(previous: DatabaseSync, db: Database): void {
  const sql = `SELECT paths, version, text, proposed_in AS proposedIn, saved_at AS savedAt
    FROM memory_versions LEFT JOIN projects ON projects.id = project`;
  const rows = previous.prepare(sql).all() as unknown as (MemoryVersion & { paths: string | null })[];
  for (const [paths, versions] of Map.groupBy(rows, (row) => row.paths)) {
    const folders = paths === null ? null : (JSON.parse(paths) as string[]).map((path) => ({ path }));
    mergeVersions(db, folders && findOrCreateProject(db, folders), versions);
  }
}

/** A schedule that has been removed since the backup comes back. The scheduler then pauses them all. */
function carrySchedules(previous: DatabaseSync, db: Database): void {
  for (const row of previous.prepare('SELECT * FROM schedules').all()) {
    const columns = Object.keys(row);
    const sql = `INSERT INTO schedules (${columns.join()}) VALUES (${columns.map(() => '?').join()})
      ON CONFLICT DO UPDATE SET ${columns.map((column) => `${column} = excluded.${column}`).join()}
      WHERE NOT excluded.removed`;
    db.run(sql, ...Object.values(row));
  }
  // The restore has carried their deny and ask rules as rules for everywhere, since the backup may have had no schedules.
  for (const { id, schedule } of previous.prepare('SELECT id, schedule FROM rules WHERE schedule NOTNULL').all())
    db.run('UPDATE rules SET schedule = ? WHERE id = ?', schedule as string, id as string);
}

/** Copies instructions, notes, saved prompts, schedules and Plan first from a replaced database. Doing it twice changes nothing. */
export function carryOver(from: string, db: Database): void {
  const condition = inspectDatabase(from, MIGRATIONS.length);
  if (condition.state !== 'whole' || condition.format < FIRST_FORMAT_WITH_TEXTS) return;
  using previous = openToRead(from);
  db.transaction(() => {
    carryInstructionsAndNotes(previous, db);
    if (condition.format >= FIRST_FORMAT_WITH_SCHEDULES) carrySchedules(previous, db);
    for (const row of previous.prepare('SELECT name, description, argument_hint, text FROM saved_prompts').all())
      db.run('INSERT OR REPLACE INTO saved_prompts VALUES (?, ?, ?, ?)', ...Object.values(row));
    for (const row of previous.prepare('SELECT id FROM tasks WHERE planning').all())
      db.run('UPDATE tasks SET planning = 1 WHERE id = ?', ...Object.values(row));
  });
}
