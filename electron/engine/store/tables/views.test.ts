import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Database } from '../database.ts';
import { MIGRATIONS } from '../migrations.ts';
import { readViewPart, readViews, saveViewPart, saveViews } from './views.ts';

test("an unsaved edit of notes from format 7 is kept, and an attachment's bytes last as long as its entry", () => {
  using folder = mkdtempDisposableSync(join(tmpdir(), 'guesthouse-'));
  const file = join(folder.path, 'state.db');
  const old = new Database(file, MIGRATIONS.slice(0, 7));
  saveViews(old, { ':memory-draft.1': 'mine', 'p_1:memory-draft.1': 'ours', '/attachment/1': 'begun' });
  old.close();

  const first = new Database(file);
  saveViewPart(first, '/attachment/1', 0, Buffer.from('bytes'));
  saveViews(first, { '/attachment/1': 'stored' });
  first.close();

  const db = new Database(file);
  expect(readViews(db)).toEqual({
    '/memory-draft//draft.1': 'mine',
    '/memory-draft/p_1/draft.1': 'ours',
    '/attachment/1': 'stored',
  });
  expect(Buffer.from(readViewPart(db, '/attachment/1', 0)).toString()).toBe('bytes');
  saveViews(db, { '/attachment/1': null });
  expect(() => readViewPart(db, '/attachment/1', 0)).toThrow('Attach it again');
  expect(() => saveViewPart(db, '/attachment/1', 0, Buffer.from('late'))).toThrow('Attach it again');
  db.close();
});
