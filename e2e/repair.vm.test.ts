import { statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash } from './support/model.ts';
import { MODEL, openSuite } from './support/suite.ts';
import { filesIn, git } from './support/world.ts';

const MB = 1024 * 1024;
const suite = openSuite();

const cli = (...args) => suite.world.cli(...args);
const sh = (task, script) => suite.world.sh(task, script);
const refusal = async (...args) => (await suite.world.attempt(...args)).value.error;
const newTask = async (folder) => (await cli('new', '--folder', folder, ...MODEL)).task;

test.for([
  ['nothing', () => 0],
  ['half', (size) => Math.floor(size / 2)],
])('with %s left of its disk, Repair keeps the chat, changes, rules, approvals and undo', async ([name, cut]) => {
  const folder = suite.world.folder(name, { 'a.txt': 'Old.\n' });
  const task = await newTask(folder);
  await suite.turn(task, 'Edit', bash('echo New. >a.txt; mkdir node_modules'), 'Edited.');
  await cli('apply', task);
  await sh(task, 'echo Mine. >b.txt');
  const rule = await cli('rules', 'add', 'ask', 'command', 'cat', '--task', task);
  expect(await suite.begin(task, 'Read', bash('cat a.txt b.txt'))).toBe('waiting');
  const cards = await cli('approvals', task);
  await cli('engine', 'stop');
  const disk = join(suite.world.home, 'tasks', task, 'disk.qcow2');
  truncateSync(disk, cut(statSync(disk).size));

  expect(await refusal('exec', task, '--', 'true')).toMatchObject({
    code: 'vm_disk_damaged',
    message: expect.stringContaining(`guesthouse repair ${task}`),
  });
  expect((await refusal('repair', task)).message).toMatch(
    /packages that were installed.*node_modules.*Nothing was done/s,
  );
  expect((await cli('repair', task, '--yes')).step).toBe('disk');
  expect([await cli('approvals', task), await suite.changes(task), filesIn(folder)]).toEqual([
    cards,
    ['added b.txt'],
    { 'a.txt': 'New.\n' },
  ]);
  expect((await cli('rules')).map(({ id }) => id)).toContain(rule.id);
  expect((await cli('show', task)).messages.map(({ text }) => text)).toContain('Edited.');
  await cli('approve', cards.find(({ kind }) => kind === 'tool').id);
  expect([await suite.settled(task), suite.model.resultsAfter('Read')[0]]).toEqual([
    'idle',
    expect.stringContaining('New.\nMine.\n'),
  ]);
  await cli('undo', task);
  expect(filesIn(folder)).toEqual({ 'a.txt': 'Old.\n' });
});

test('forks go their own ways through a crash, Repair gives up only what is broken, and Reset says what goes', async () => {
  const folder = suite.folder('repo', { 'a.txt': 'Old.\n' });
  for (const command of ['init -q -b main', 'add .', 'commit -q -m Start']) git(folder, ...command.split(' '));
  const source = await newTask(folder);
  await sh(
    source,
    'echo both >~/tool; mkdir node_modules; echo New. >a.txt; git commit -qam Mine; sleep 1000 >/dev/null 2>&1 &',
  );
  const { task: fork } = await cli('fork', source, '--yes');
  for (const task of [source, fork]) await sh(task, `echo ${task} | tee -a ~/tool >${task}.txt`);
  expect((await cli('disks')).shared).toBeGreaterThan(MB);
  await suite.world.crash();
  const ownWork = async (task) => [await sh(task, 'cat ~/tool'), await suite.changes(task)];
  const changesOf = (task) => ['modified a.txt', `added ${task}.txt`];
  expect(await ownWork(source)).toEqual([`both\n${source}\n`, changesOf(source)]);
  await cli('rm', source, '--yes');
  await cli('trash', 'empty', '--yes');

  // A disk that a crash has cut off does not count as damaged.
  const look = () => sh(fork, 'cat a.txt; git log --format=%s; ls -d node_modules ~/tool 2>/dev/null || :');
  expect((await cli('repair', fork, '--yes')).step).toBe('restart');
  expect(await ownWork(fork)).toEqual([`both\n${fork}\n`, changesOf(fork)]);
  expect(await look()).toBe('New.\nMine\nStart\n/home/agent/tool\nnode_modules\n');

  await sh(fork, 'sudo rm /usr/sbin/sshd');
  expect((await cli('repair', fork, '--yes')).step).toBe('system');
  expect(await look()).toBe('New.\nMine\nStart\nnode_modules\n');

  expect((await refusal('reset', fork)).message).toMatch(/installed in repo: node_modules\n.*What stays.*commits/s);
  await cli('reset', fork, '--yes');
  expect([await look(), await suite.changes(fork)]).toEqual(['New.\nMine\nStart\n', changesOf(fork)]);
});
