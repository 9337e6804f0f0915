import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryDirectory } from '../folders/testing/tree.ts';
import { openTestDatabase } from './testing/database.ts';

const ENGINE = resolve(import.meta.dirname, '..');

/** Migrations, the restore of a backup, the copying of rows for a fork and the search for blobs in use span all tables. */
const WHOLE_DATABASE =
  /^store\/(migrations|format-\d+|backups\/(revocations|carry-over))\.ts$|\/fork-rows\.ts$|\/blob-references\.ts$/;

/**
 * The tables that a file's statements are about: each table that one writes, and the first that a SELECT reads. A join
 * or a subquery may read the table of another file.
 */
function tablesUsedIn(source) {
  const literals = source.replace(/^\s*(\/\/|\/?\*).*/gm, '').match(/`[^`]*`|'[^'\n]*'|"[^"\n]*"/g) ?? [];
  const statements = literals.filter((text) => /^.\s*(SELECT|INSERT|UPDATE|DELETE|WITH|FROM)\b/.test(text));
  return statements.flatMap((text) => /\b(?:FROM|INTO|UPDATE(?: OR \w+)?)\s+([a-z_]+)/.exec(text)?.[1] ?? []);
}

test("each table's SQL is in one file", () => {
  const db = openTestDatabase(join(temporaryDirectory(), 'guesthouse.db'));
  const tables = db.all("SELECT name FROM sqlite_schema WHERE type = 'table'").map(({ name }) => name);
  db.close();
  const sources = readdirSync(ENGINE, { recursive: true })
    .filter((path) => path.endsWith('.ts') && !/\.test\.|testing\//.test(path) && !WHOLE_DATABASE.test(path))
    .map((path) => [path, tablesUsedIn(readFileSync(join(ENGINE, path), 'utf8'))]);
  const users = tables.map((table) => [table, sources.flatMap(([path, used]) => (used.includes(table) ? path : []))]);
  expect(tables.length).toBeGreaterThan(40);
  expect(Object.fromEntries(users.filter(([, files]) => files.length !== 1))).toEqual({});
});
