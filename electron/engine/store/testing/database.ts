import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { Database } from '../database.ts';

let emptyDatabase: Buffer | undefined;

/**
 * Opens the database at `path`. A new one is a copy of the first that this process has made, because running the
 * migrations takes ten times as long.
 */
export function openTestDatabase(path: string): Database {
  if (!existsSync(path)) {
    if (emptyDatabase) writeFileSync(path, emptyDatabase);
    else new Database(path).close();
    emptyDatabase ??= readFileSync(path);
  }
  return new Database(path);
}
