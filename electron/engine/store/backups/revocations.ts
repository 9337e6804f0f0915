import { DatabaseSync, type SQLInputValue } from 'node:sqlite';
import { Mode } from '../../../protocol/modes.ts';
import { openToRead } from '../database-file.ts';
import { SEARCH_SETTING } from '../search-service.ts';

/** The setting that holds, as JSON, the ids of permissions which the gate must revoke when it next starts. */
export const CARRIED_REVOCATIONS = 'revoked before the restore';

/** SQL for a mode's position in the list of modes, which begins with the strictest. */
const rank = (mode: string): string => `instr('${Mode.options.join()}', ${mode})`;

/**
 * Each pair has a query on the database that is being replaced, and a statement to run on the backup for each row. They
 * only ever take permissions away.
 */
const RESTRICTIONS: [read: string, write: string][] = [
  [
    `SELECT json_group_array(detail ->> '$.id') FROM audit WHERE event IN ('rule', 'permission')
      AND detail ->> '$.change' != 'added' AND detail ->> '$.effect' = 'allow' HAVING count(*) > 0`,
    `INSERT OR REPLACE INTO settings VALUES ('${CARRIED_REVOCATIONS}', ?1)`,
  ],
  [
    "SELECT id, effect, kind, pattern, project, task, origin, created_at FROM rules WHERE effect != 'allow'",
    `INSERT OR IGNORE INTO rules (id, effect, kind, pattern, project, task, origin, created_at)
      SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8
      WHERE (?5 IS NULL OR ?5 IN (SELECT id FROM projects)) AND (?6 IS NULL OR ?6 IN (SELECT id FROM tasks))`,
  ],
  ['SELECT id, mode FROM tasks', `UPDATE tasks SET mode = ?2 WHERE id = ?1 AND ${rank('?2')} < ${rank('mode')}`],
  ['SELECT task, path FROM copies WHERE read_only', 'UPDATE copies SET read_only = 1 WHERE task = ?1 AND path = ?2'],
  [
    "SELECT id FROM routes WHERE terms ->> '$.readOnly'",
    "UPDATE routes SET terms = json_set(terms, '$.readOnly', json('true')) WHERE id = ?1",
  ],
  [
    'SELECT id, project FROM routes WHERE project NOTNULL',
    'UPDATE routes SET project = ?2 WHERE id = ?1 AND project IS NULL AND ?2 IN (SELECT id FROM projects)',
  ],
  [
    "SELECT detail ->> '$.id' FROM audit WHERE event = 'server' EXCEPT SELECT id FROM mcp_servers WHERE enabled",
    'UPDATE mcp_servers SET enabled = 0 WHERE id = ?1',
  ],
  [
    `SELECT (SELECT value FROM settings WHERE name = '${SEARCH_SETTING}')`,
    `DELETE FROM settings WHERE name = '${SEARCH_SETTING}' AND value IS NOT ?1`,
  ],
  [
    "SELECT folder, path FROM overrides WHERE choice = 'exclude'",
    "INSERT INTO overrides (folder, path, choice) VALUES (?1, ?2, 'exclude') ON CONFLICT DO UPDATE SET choice = 'exclude'",
  ],
];

/** A backup may have permissions that were revoked since it was made. This revokes them in the backup too. */
export function carryRevocations(from: string, to: string): void {
  using present = openToRead(from);
  using restored = new DatabaseSync(to);
  restored.exec('BEGIN');
  for (const [read, write] of RESTRICTIONS) {
    const statement = restored.prepare(write);
    for (const row of present.prepare(read).all()) statement.run(...(Object.values(row) as SQLInputValue[]));
  }
  restored.exec('COMMIT');
}
