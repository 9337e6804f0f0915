import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash, call, getMessageText } from './support/model.ts';
import { png } from './support/pictures.ts';
import { FENCE, MODEL, openSuite } from './support/suite.ts';
import { filesIn, until } from './support/world.ts';

const suite = openSuite();

const cli = (...args) => suite.world.cli(...args);
const sh = (task, script) => suite.world.sh(task, script);
const refusal = async (...args) => (await suite.world.attempt(...args)).value.error;
const newTask = async (folder) => (await cli('new', '--folder', folder, ...FENCE, ...MODEL)).task;

test('a fork has the chat, changes, checkpoints and machine, and nothing that could take effect twice', async () => {
  const folder = suite.world.folder('notes', { 'a.txt': 'Old.\n' });
  const source = await newTask(folder);
  const picture = join(suite.world.folder('mail', { 'shot.png': png(8, 8) }), 'shot.png');
  suite.model.script('First', bash('echo New. >a.txt; echo tool >~/tool; echo edited >~/attachments/shot.png'));
  await cli('send', source, 'First', '--attach', picture);
  await cli('apply', source);
  await suite.turn(source, 'Second', call('write_file', { path: 'b.txt', content: 'Mine.\n' }));
  const [offer] = await suite.cards(source, 'apply');

  const { task: fork } = await cli('fork', source);
  const [own] = await suite.cards(fork, 'apply');
  expect([own.fingerprint, own.id === offer.id]).toEqual([offer.fingerprint, false]);
  expect((await refusal('undo', fork)).code).toBe('nothing_to_undo');
  expect(await cli('checkpoints', fork)).toEqual(await cli('checkpoints', source));
  await cli('undo', source);
  await cli('rm', source, '--yes');
  await cli('trash', 'empty', '--yes');
  await cli('storage');

  const [seen] = await suite.turn(fork, 'Third', bash('cat a.txt b.txt ~/tool ~/attachments/shot.png'));
  expect(seen).toContain('Old.\nMine.\ntool\nedited\n');
  const { messages } = suite.model.requests.at(-1);
  expect(messages.filter(({ role }) => role === 'tool').map(getMessageText)).toEqual([
    expect.stringContaining('status 0'),
    expect.stringContaining('b.txt'),
    seen,
  ]);
  expect(JSON.stringify(messages)).toContain('data:image/png');
  await cli('apply', fork);
  expect(filesIn(folder)).toEqual({ 'a.txt': 'Old.\n', 'b.txt': 'Mine.\n' });
  expect((await cli('rewind', fork, '1')).restored).toEqual(['b.txt']);
});

test('a task that is at work is not forked unasked', async () => {
  const source = await newTask(suite.folder('twins'));
  await sh(source, 'sleep 1000 >/dev/null 2>&1 &');
  await until(async () => (await cli('show', source)).jobs.length > 0);
  expect((await refusal('fork', source)).message).toMatch(/ends:\n.*Job 1/);
  const { task: fork } = await cli('fork', source, '--yes');

  await cli('mode', source, 'ask');
  expect(await suite.begin(source, 'Ask first', bash('true'))).toBe('waiting');
  expect((await refusal('fork', source, '--yes')).message).toContain('still working');
  expect(readdirSync(join(suite.world.home, 'tasks')).sort()).toEqual([source, fork].sort());
});
