import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Database } from './database.ts';

const FIRST = "CREATE TABLE notes (text TEXT); INSERT INTO notes VALUES ('kept')";

test('migrations run once and in order, and one that fails leaves the data as it was', () => {
  const directory = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const path = join(directory, 'test.db');
  new Database(path, [FIRST]).close();
  expect(() => new Database(path, [FIRST, 'DELETE FROM notes; NONSENSE'])).toThrow('syntax');
  const db = new Database(path, [FIRST, 'ALTER TABLE notes ADD stars INTEGER DEFAULT 3']);
  expect(db.all('SELECT * FROM notes')).toEqual([{ text: 'kept', stars: 3 }]);
  db.close();
  expect(() => new Database(path, [FIRST])).toThrow(expect.objectContaining({ code: 'data_too_new' }));
});

test('events are heard only after their commit, and by all listeners in one order', () => {
  const db = new Database(':memory:', []);
  const heard = [];
  db.listen(({ type }) => type === 'rules/updated' && db.emit({ type: 'model/updated' }));
  db.listen(({ type }) => heard.push(type));
  expect(() =>
    db.transaction(() => {
      db.emit({ type: 'task/removed', task: 't' });
      throw new Error('rolled back');
    }),
  ).toThrow('rolled back');
  db.transaction(() => {
    db.emit({ type: 'rules/updated' });
    expect(heard).toEqual([]);
  });
  expect(heard).toEqual(['rules/updated', 'model/updated']);
});
