import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Chat } from '../../agent/history/chat.ts';
import { NEVER_ABORTED } from '../../base/abort.ts';
import { temporaryDirectory } from '../../folders/testing/tree.ts';
import { insertTask, updateTask } from '../../store/tables/tasks.ts';
import { openTestDatabase } from '../../store/testing/database.ts';
import { searchTasks } from './search.ts';
import { createExcerpt, foldText } from './search-words.ts';

test('a task is found by words in any order, from its title, its messages and its attachments', async () => {
  const db = openTestDatabase(join(temporaryDirectory(), 'guesthouse.db'));
  onTestFinished(() => db.close());
  const chat = new Chat(db);
  db.run("INSERT INTO projects (id, paths) VALUES ('p', '[]')");
  const tasks = { trip: ['A naïve plan', 'Take the night train'], tax: ['The train is a 100% expense'] };
  for (const [id, prompts] of Object.entries(tasks)) {
    insertTask(db, { id, project: 'p', mode: 'ask', model: null, isolation: 'fence', draft: false });
    updateTask(db, id, { title: `My ${id}` });
    for (const prompt of prompts) chat.addPrompt(id, 'main', prompt, 'complete');
  }
  db.run("INSERT INTO handovers VALUES ('f', 'tax', ?, NULL, 'Reçu-2026.pdf', 1, '', 0)", chat.lastRequestId('tax'));
  const search = async (query) =>
    (await searchTasks({ db, chat }, query, NEVER_ABORTED)).map(({ task, excerpt }) => `${task}: ${excerpt}`);

  expect(await search('trip my')).toEqual(['trip: ']);
  expect(await search('train NAIVE trip')).toEqual(['trip: …the night train']);
  expect(await search('train')).toHaveLength(2);
  expect(await search('RECU expense')).toEqual(['tax: Reçu-2026.pdf']);
  expect([await search('"night train"'), await search('"train night"')]).toEqual([[expect.any(String)], []]);
  expect([await search('%'), await search('*'), await search('night expense')]).toEqual([[expect.any(String)], [], []]);
});

test.each([
  ['NAÏVE', 'nai\u0308ve'],
  ['Straße', 'STRASSE'],
  ['İstanbul', 'istanbul'],
  ['Łódź', 'lodz'],
  ['ΟΔΌΣ', 'οδος'],
  ['ﬁle’s', "file's"],
])('%s and %s are the same word', (one, other) => {
  expect(foldText(one)).toBe(foldText(other));
});

test('marks that are part of the spelling are kept', () => {
  expect(foldText('ばか')).not.toBe(foldText('はか'));
});

test('an excerpt is at the word, though folding changes the length of what comes before', () => {
  expect(createExcerpt(`${'ß'.repeat(5000)} near the Café\nat noon`, 'cafe')).toBe('… near the Café at noon');
});
