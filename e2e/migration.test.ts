import { createHash } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { MIGRATIONS } from '../electron/engine/store/migrations.ts';
import { createWorld, filesIn, writeFiles } from './support/world.ts';

// In the dump, one task has had three turns. The first edited a.txt and deleted the folder "old", and was applied. The
// second wrote report.txt, and was applied and then rewound. The third had an attachment and wrote draft.txt.
const DUMP = readFileSync(join(import.meta.dirname, 'support', 'format-1.sql'), 'utf8');
const TASK = 't_8aa5fb22d3ac';
const STORED = ['first\n', 'second\n', 'old\n', 'report\n', 'draft\n'];

function open(path, sql) {
  const db = new DatabaseSync(path, { enableForeignKeyConstraints: false });
  db.exec(sql);
  return db;
}

test('the first migration is still the one that was released', () => {
  const schemaOf = (sql) => open(':memory:', sql).prepare('SELECT name, sql FROM sqlite_schema ORDER BY name').all();
  expect(schemaOf(MIGRATIONS[0])).toEqual(schemaOf(DUMP));
});

test('a data folder of format 1 opens whole: its chat, changes, approvals, rules, checkpoints and undo', async () => {
  const world = createWorld();
  onTestFinished(() => world.dispose());
  const { cli, home } = world;
  const folder = world.folder('notes', { 'a.txt': 'second\n', 'keep.txt': 'keep\n', 'report.txt': 'report\n' });
  writeFiles(
    join(home, 'blobs'),
    Object.fromEntries(STORED.map((text) => [createHash('sha256').update(text).digest('hex'), text])),
  );
  writeFiles(join(home, 'tasks', TASK, 'files'), { f_b7f134393fb5: 'brief\n' });
  const db = open(join(home, 'guesthouse.db'), DUMP);
  db.prepare('UPDATE copies SET path = ?').run(folder);
  db.close();

  const { messages } = await cli('show', TASK);
  expect(messages.filter(({ role }) => role === 'user').map(({ text }) => text)).toEqual(['Tidy up', 'Write a draft']);
  expect(readFileSync((await cli('take', TASK, 'f_b7f134393fb5', world.base)).file, 'utf8')).toBe('brief\n');
  expect(await cli('rules')).toMatchObject([{ effect: 'deny', pattern: 'example.com', scope: 'project' }]);
  expect((await cli('audit', 'verify')).ok).toBe(true);
  expect(await cli('audit', '--text', 'a.txt', '--event', 'decided')).toMatchObject([
    { seq: 7, actor: 'cli', subject: expect.stringContaining('a.txt') },
  ]);
  expect(await cli('changes', TASK)).toMatchObject([
    { name: 'draft.txt', kind: 'added', rewound: false },
    { name: 'report.txt', kind: 'deleted', rewound: true },
  ]);
  expect(await cli('approvals')).toMatchObject([{ id: 'a_8107017bfc4e', kind: 'apply' }]);

  await cli('rewind', TASK, '1');
  expect(await cli('rewind', TASK, '2')).toMatchObject({ restored: ['draft.txt'], held: [] });
  expect((await cli('apply', TASK, 'draft.txt')).applied).toEqual(['draft.txt']);
  const applies = await cli('applies', TASK);
  expect(applies.map(({ number, files }) => [number, ...files.map(({ name }) => name)])).toEqual([
    [3, 'draft.txt'],
    [2, 'report.txt'],
    [1, 'a.txt', 'old/b.txt'],
  ]);
  await cli('undo', TASK, '1');
  expect(filesIn(folder)).toEqual({
    'a.txt': 'first\n',
    'draft.txt': 'draft\n',
    'keep.txt': 'keep\n',
    'old/b.txt': 'old\n',
    'report.txt': 'report\n',
  });
  expect(statSync(join(folder, 'old')).mode & 0o777).toBe(0o750);
});
