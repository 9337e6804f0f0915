import { existsSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash, call } from './support/model.ts';
import { FENCE, openSuite } from './support/suite.ts';
import { filesIn } from './support/world.ts';

const suite = openSuite();
const cli = (...args) => suite.world.cli(...args);
const read = (path) => call('read_file', { path });
const write = (path, content = 'scratch\n') => call('write_file', { path, content });

test('a path that only looks the same is used, near ones are named, and neither gets round a rule', async () => {
  const shot = 'Shot 9.41\u202fAM.txt';
  const folder = suite.folder('desk', {
    [`Cafe\u0301/${shot}`]: 'picture\n',
    'Ada’s plan.txt': 'denied by its own name\n',
    'Bo’s plan.txt': 'denied by the name that looks like it\n',
    'Cy’s plan.txt': 'asks\n',
    'report-1.txt': 'open',
    'report-2.txt': 'denied',
    'report-3.txt': 'kept out',
    'a\u00a0b': 'one of two',
    'a\u202fb': 'the other',
    '.guesthouseignore': 'report-3.txt\n',
    'src/deep/cart.js': '',
  });
  const task = await suite.newTask('--folder', folder, ...FENCE);
  for (const path of ['Ada’s plan.txt', "Bo's plan.txt", 'report-2.txt'])
    await cli('rules', 'add', 'deny', 'path', path);
  await cli('rules', 'add', 'ask', 'path', 'Cy’s plan.txt');
  const typed = 'Caf\u00e9/Shot 9.41 AM.txt';
  const results = await suite.turn(task, 'Find them', [
    ...[read(typed), call('list_files', { path: 'Caf\u00e9' }), call('offer_file', { path: typed })],
    ...[call('edit_file', { path: typed, old_text: '1│picture', new_text: '1│photo' }), write('Caf\u00e9/new.txt')],
    ...[read("Ada's plan.txt"), read("Bo's plan.txt"), read('report.txt'), read('report-4.txt'), read('a b')],
    ...[call('view_image', { path: 'cart.js' }), write('numbered.txt', '1│one\n2│two\n')],
  ]);
  expect(results).toEqual([
    '[Your path only looks the same as the real one, which was used: "/work/desk/Cafe\u0301/Shot 9.41\\u202fAM.txt"]\n1│picture\n',
    ...['(8 bytes)', 'is in the chat', 'Edited', 'Wrote'].map((text) => expect.stringContaining(text)),
    ...Array(2).fill(expect.stringContaining('A rule denies')),
    expect.stringMatching(/Similar paths: "\/work\/desk\/report-1.txt"\.$/),
    expect.stringMatching(/Similar paths: "\/work\/desk\/report-1.txt"\.$/),
    expect.stringContaining('Similar paths: "/work/desk/a\\u00a0b", "/work/desk/a\\u202fb".'),
    expect.stringContaining('Similar paths: "/work/desk/src/deep/cart.js".'),
    expect.stringContaining('content has line numbers'),
  ]);
  expect(await suite.changes(task)).toEqual([`modified Cafe\u0301/${shot}`, 'added Cafe\u0301/new.txt']);
  expect(await suite.world.sh(task, 'cat Caf*/Shot*')).toBe('photo\n');
  expect(await suite.begin(task, 'And that one', read("Cy's plan.txt"))).toBe('waiting');
});

test('a file is not written in place of its look-alike, once that exists', async () => {
  const folder = suite.folder('twins', { 'Ada’s.txt': 'first\n', 'Bo’s.txt': 'first\n' });
  const task = await suite.newTask('--folder', folder, ...FENCE);
  const [, refusal] = await suite.turn(task, 'Copy it', [bash(`cp Ada* "Ada's.txt"`), write("Ada's.txt")]);
  expect(refusal).toContain('another place');

  await cli('mode', task, 'ask');
  expect(await suite.begin(task, 'Replace it', write("Bo's.txt"))).toBe('waiting');
  await suite.world.sh(task, `cp Bo’s.txt "Bo's.txt"; echo unseen >Bo’s.txt`);
  await cli('approve', (await suite.cards(task))[0].id);
  await suite.settled(task);
  expect(await suite.world.sh(task, 'cat Ada’s.txt Bo’s.txt')).toBe('first\nunseen\n');
});

test('a link out of /tmp is judged by where it leads', async () => {
  const task = await suite.newTask('--folder', suite.folder('linked', { 'pay.csv': 'mine\n' }), ...FENCE);
  await cli('rules', 'add', 'deny', 'path', 'pay.csv');
  await suite.world.sh(task, 'ln -s "$PWD/pay.csv" /tmp/Bo’s; ln -s /etc/absent /tmp/dangling; ln -s ~ /tmp/home');
  expect(await suite.turn(task, 'Write', [write('/tmp/Bo’s'), write("/tmp/Bo's"), write('/tmp/dangling')])).toEqual(
    ['A rule denies', 'A rule denies', 'outside the connected folders'].map((text) => expect.stringContaining(text)),
  );
  await cli('mode', task, 'edits');
  await suite.begin(task, 'Configure', write('/tmp/home/.gitconfig'));
  expect(await suite.cards(task)).toMatchObject([{ target: '/home/agent/.gitconfig' }]);
});

test('several edits are one card, and a scratch file is no change', async () => {
  const folder = suite.folder('shop', { 'a.txt': 'one\ntwo\nthree\n' });
  const task = await suite.newTask('--folder', folder, '--mode', 'ask', ...FENCE);
  const edits = [
    { old_text: 'one', new_text: '1\n1' },
    { old_text: 'three', new_text: '3' },
  ];
  await suite.begin(task, 'Edit', call('edit_file', { path: 'a.txt', edits }), [
    write('/tmp/x/note'),
    write('/home/agent/note'),
  ]);
  const { stdout } = await suite.world.start(['approvals', task]).done;
  expect(stdout).toContain('  edit 1 new_text:\n    | 1\n    | 1\n  edit 2 old_text:\n    | three\n');
  expect(stdout).toMatch(/\| -one\n.*\| -three\n/s);
  await cli('mode', task, 'edits');
  await suite.settled(task);
  const [card, ...others] = await suite.cards(task);
  expect([card.target, others]).toEqual(['/home/agent/note', []]);
  await cli('approve', card.id);
  await suite.settled(task);
  expect(await suite.world.sh(task, 'cat a.txt /tmp/x/note ~/note')).toBe('1\n1\ntwo\n3\nscratch\nscratch\n');
  expect(await suite.changes(task)).toEqual(['modified a.txt']);
});

test("with full access, scratch files go in the task's own folder, and no real file is written or named", async () => {
  const real = suite.folder('real', { 'diary.txt': 'mine\n' });
  const task = await suite.newTask('--folder', suite.folder('open', { a: '' }), '--isolation', 'none');
  const [refusal] = await suite.turn(task, 'Write outside', write(join(real, 'new.txt')));
  const temporary = JSON.parse(/Scratch files can go in (".*")/.exec(refusal)[1]);
  symlinkSync(real, join(temporary, 'way'));
  await suite.begin(task, 'Go on', [
    write(`${temporary}/a`),
    write(`${temporary}/way/diary.txt`),
    read(join(real, 'diary.md')),
  ]);
  await cli('approve', (await suite.cards(task))[0].id);
  await suite.settled(task);
  expect(suite.model.resultsAfter('Go on')).toEqual([
    expect.stringContaining('It is a scratch file'),
    expect.stringContaining('outside the connected folders'),
    expect.stringMatching(/does not exist in the sandbox\.$/),
  ]);
  expect([filesIn(real), existsSync(join(temporary, 'a'))]).toEqual([{ 'diary.txt': 'mine\n' }, true]);
});

test("the model is told the top level once, and then the user's changes, across a restart, a fork and a rewind", async () => {
  const folder = suite.folder('books', {
    'a.txt': 'a',
    'b.txt': 'b',
    'old/c.txt': 'c',
    '.env': 'KEY=1',
    'pay.csv': '',
  });
  const task = await suite.newTask('--folder', folder, '--mode', 'auto', ...FENCE);
  await cli('rules', 'add', 'deny', 'path', 'pay.csv');
  /** The command makes a second request, which has the note even if the scan was too slow for the first. */
  async function notesAfter(id, prompt, command = 'true') {
    await suite.turn(id, prompt, bash(command));
    return suite.model.requests.at(-1).folderNotes;
  }
  const listing = 'The top level of "/work/books" has: "old/", "a.txt", "b.txt".';
  const changed = (lists) =>
    `The user's folder for "/work/books" has changed since you were last told. ${lists} Your copy gets these changes unless you are told otherwise.`;
  expect(await notesAfter(task, 'First', 'mkdir made; echo mine >made/x; echo more >>b.txt')).toEqual([listing]);
  expect(await notesAfter(task, 'Second')).toEqual([listing]);

  await cli('engine', 'stop');
  for (const name of ['a.txt', 'pay.csv', '.env']) writeFileSync(join(folder, name), 'edited');
  renameSync(join(folder, 'old'), join(folder, 'new'));
  const third = changed('Edited: "a.txt". Added: "new/". Deleted: "old/".');
  expect(await notesAfter(task, 'Third')).toEqual([listing, third]);

  const { task: twin } = await cli('fork', task);
  rmSync(join(folder, 'a.txt'));
  expect(await notesAfter(twin, 'Fourth')).toEqual([listing, third, changed('Deleted: "a.txt".')]);

  await cli('rewind', task, '2');
  expect(await notesAfter(task, 'Fifth')).toEqual([listing, changed('Added: "new/". Deleted: "a.txt", "old/".')]);
});
