import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { carryRevocations } from './backups/revocations.ts';
import { Database } from './database.ts';
import { readSearchService, saveSearchService } from './search-service.ts';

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
