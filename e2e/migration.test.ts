import { createHash } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { MIGRATIONS } from '../electron/engine/store/migrations.ts';
import { startSuite } from './support/suite.ts';
import { createWorld, filesIn, writeFiles } from './support/world.ts';

const readDump = (format) => readFileSync(join(import.meta.dirname, 'support', `format-${format}.sql`), 'utf8');

// In the dump, one task has had three turns. The first edited a.txt and deleted the folder "old", and was applied. The
// second wrote report.txt, and was applied and then rewound. The third had an attachment and wrote draft.txt.
const DUMP = readDump(1);
const TASK = 't_8aa5fb22d3ac';
const STORED = ['first\n', 'second\n', 'old\n', 'report\n', 'draft\n'];

function open(path, sql) {
  const db = new DatabaseSync(path, { enableForeignKeyConstraints: false });
  db.exec(sql);
  return db;
}

function storeBlobs(home, texts) {
  const blobs = texts.map((text) => [createHash('sha256').update(text).digest('hex'), text]);
  writeFiles(join(home, 'blobs'), Object.fromEntries(blobs));
}

test.each([1, 7])('the migrations up to format %i are still those that wrote its dump', (format) => {
  const schemaOf = (sql) => open(':memory:', sql).prepare('SELECT name, sql FROM sqlite_schema ORDER BY name').all();
  expect(schemaOf(MIGRATIONS.slice(0, format).join(''))).toEqual(schemaOf(readDump(format)));
});

test('a data folder of format 1 opens whole: its chat, changes, approvals, rules, checkpoints and undo', async () => {
  const world = createWorld();
  onTestFinished(() => world.dispose());
  const { cli, home } = world;
  const folder = world.folder('notes', { 'a.txt': 'second\n', 'keep.txt': 'keep\n', 'report.txt': 'report\n' });
  storeBlobs(home, STORED);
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

// In this dump, the first task edited a.txt, which was applied. It then renamed old.txt and wrote a report, and both wait.
// The second waits at a question, with a message queued. The third has failed.
test('a data folder of format 7 opens whole: its cards, queued message, failed turn, drafts, rules and undo', async () => {
  await using suite = await startSuite();
  const { world, model } = suite;
  const { cli, home } = world;
  const [edited, asking, failed] = ['t_b4936dd74714', 't_0098b89ada8f', 't_768282e254a0'];
  const folder = world.folder('notes', { 'a.txt': 'second\n', 'old.txt': 'The same text.\n', 'd/x.txt': 'x\n' });
  storeBlobs(home, ['first\n', 'second\n', 'The same text.\n', 'report\n']);
  const db = open(join(home, 'guesthouse.db'), readDump(7));
  // The folder and the model's server are new ones, which stand in for those of the dump.
  db.prepare("UPDATE copies SET path = ?, facts = json_remove(facts, '$.identity')").run(folder);
  db.exec("UPDATE writes SET roots = '{}'; DELETE FROM variable_keys");
  db.prepare('UPDATE tasks SET model_url = ?').run(model.url);
  db.close();

  expect((await cli('inbox')).map(({ task, summary }) => [task, summary]).sort()).toEqual([
    [asking, 'A question waits for your answer.'],
    [edited, '2 changes wait for your review.'],
  ]);
  expect((await cli('rules')).map(({ pattern, scope }) => `${scope} ${pattern}`).sort()).toEqual([
    'everywhere no_such_tool',
    'task bash',
  ]);
  expect(await world.call('view/read', {})).toEqual({
    [`${edited}/draft.1`]: 'Half a thought',
    '/memory-draft//draft.1': '{"text":"mine","base":0}',
  });

  model.script('Queued behind it', 'Read it.');
  expect(await cli('send', asking, 'This one')).toMatchObject({ outcome: 'complete', reply: 'Read it.' });
  expect(model.requests[0].messages.find(({ role }) => role === 'tool').content).toContain('This one');
  expect(await cli('retry', failed)).toMatchObject({ outcome: 'complete' });

  await cli('changes', edited);
  const [card] = await cli('approvals', edited);
  expect((await cli('approve', card.id)).applied).toEqual(['new.txt', 'out/report.txt']);
  await cli('undo', edited, '1');
  expect(filesIn(folder)).toEqual({
    'a.txt': 'first\n',
    'd/x.txt': 'x\n',
    'new.txt': 'The same text.\n',
    'out/report.txt': 'report\n',
  });
  expect((await cli('audit', 'verify')).ok).toBe(true);
  expect(world.engineLog()).toBe('');
});
