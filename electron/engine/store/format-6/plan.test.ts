import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { carryRevocations } from '../backups/revocations.ts';
import { Database } from '../database.ts';
import { MIGRATIONS } from '../migrations.ts';
import { readSearchService, saveSearchService } from '../search-service.ts';
import { getTask } from '../tables/tasks.ts';

test('a task of format 5 opens with its mode, and does not plan', () => {
  using folder = mkdtempDisposableSync(join(tmpdir(), 'guesthouse-'));
  const file = join(folder.path, 'state.db');
  const old = new Database(file, MIGRATIONS.slice(0, 5));
  old.run("INSERT INTO projects VALUES ('p', '[]')");
  old.run(
    "INSERT INTO tasks (id, project, title, mode, isolation, created_at) VALUES ('t', 'p', 'Old', 'auto', 'vm', 0)",
  );
  old.close();
  const db = new Database(file);
  expect(getTask(db, 't')).toMatchObject({ title: 'Old', mode: 'auto', planning: false });
  db.close();
});

test.each([true, false])('a restored backup has its search service only if that is still chosen: %s', (isChosen) => {
  using folder = mkdtempDisposableSync(join(tmpdir(), 'guesthouse-'));
  const service = { kind: 'searxng', url: 'https://search.test' };
  const [present, backup] = [isChosen ? service : null, service].map((saved, index) => {
    const file = join(folder.path, `${index}.db`);
    const db = new Database(file);
    saveSearchService(db, saved);
    db.close();
    return file;
  });
  carryRevocations(present, backup);
  const restored = new Database(backup);
  expect(readSearchService(restored)).toEqual(isChosen ? service : null);
  restored.close();
});
