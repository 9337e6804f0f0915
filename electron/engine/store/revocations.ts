import { DatabaseSync } from 'node:sqlite';
import { openToRead } from './database-file.ts';

/** The setting that holds, as JSON, the ids of permissions which the gate must revoke when it next starts. */
export const CARRIED_REVOCATIONS = 'revoked before the restore';

/** A backup has permissions that were revoked since. The log of the database that it replaces names them. */
export function carryRevocations(from: string, to: string): void {
  using present = openToRead(from);
  const sql = `SELECT json_group_array(detail ->> '$.id') AS ids FROM audit WHERE event IN ('rule', 'permission')
    AND detail ->> '$.change' != 'added' AND detail ->> '$.effect' = 'allow'`;
  const ids = String(present.prepare(sql).get()?.ids);
  if (ids === '[]') return;
  using restored = new DatabaseSync(to);
  restored.prepare('INSERT OR REPLACE INTO settings VALUES (?, ?)').run(CARRIED_REVOCATIONS, ids);
}
