import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createRepository } from './support/failing-test.ts';
import { bash, call } from './support/model.ts';
import { png } from './support/pictures.ts';
import { MODEL, openSuite } from './support/suite.ts';
import { filesIn, isAlive, until, writeFiles } from './support/world.ts';

const suite = openSuite();
const cli = (...args) => suite.world.cli(...args);

async function picturesOf(owner) {
  const sources = await suite.world.call('picture/list', { owner });
  return sources.map((source) => Buffer.from(source.split(',')[1], 'base64'));
}

test('work and commits outlast a killed engine and then a killed machine, each cut is reported, and nothing runs twice', async () => {
  const { world, model } = suite;
  const task = await suite.newTask('--folder', createRepository(world));
  const jobs = async () => (await cli('jobs', task)).map(({ state, reason }) => `${state}: ${reason}`);
  model.script(
    'Long work',
    bash('git commit -q --allow-empty -m Kept; sleep 4203 &'),
    bash('echo once >> log; sync; echo under-way; sleep 600'),
  );
  await cli('send', task, 'Long work', '--detach');
  await suite.output(task, 'under-way');
  await world.crash();
  expect(await cli('wait', task)).toMatchObject({ state: 'failed', outcome: 'interrupted' });
  expect((await cli('engine', 'status')).vms).toEqual([]);
  expect(await jobs()).toEqual(['lost: Guesthouse ended unexpectedly while it ran.']);
  expect(await suite.changes(task)).toEqual(['added log']);

  model.script(
    'Lose the machine',
    call('bash', { command: 'echo alive; sleep 4204', background: true }),
    bash('echo again under way; sleep 600'),
    bash('cat log; git log -1 --format=%s'),
  );
  await cli('send', task, 'Lose the machine', '--detach');
  await suite.output(task, 'again under way');
  const following = world.start(['jobs', 'output', task, '2', '--follow']);
  await until(() => following.output.stdout === 'alive\n');
  process.kill((await cli('engine', 'status')).vms[0].pid, 'SIGKILL');
  expect((await following.done).stderr).toBe('Job 2 was cut off. The sandbox stopped unexpectedly.\n');
  expect(await suite.settled(task)).toBe('idle');
  expect(model.resultsAfter('Lose the machine').slice(1)).toEqual([
    expect.stringContaining('Outcome unknown'),
    expect.stringContaining('once\nKept\n'),
  ]);
  expect(await cli('jobs', 'output', task, '2')).toMatchObject({ state: 'lost', output: 'alive\n' });
  expect((await cli('audit', 'verify')).ok).toBe(true);

  // A guest can also end by itself.
  expect((await world.start(['exec', task, '--', 'sudo', 'busybox', 'poweroff', '-f']).done).status).toBe(125);
});

test('a lost disk proposes no deletion: the copy is made again with the collected changes and the edits made meanwhile', async () => {
  const folder = suite.folder('app', { 'notes.txt': 'notes\n', 'gone.txt': 'gone\n' });
  const task = await suite.newTask('--folder', folder);
  await suite.world.sh(task, 'echo task > notes.txt; rm gone.txt; mkdir made; ln -s ../notes.txt made/link');
  const changes = await suite.changes(task);
  const { pid, vms } = await cli('engine', 'status');
  await cli('engine', 'stop');
  await until(() => !isAlive(pid) && !isAlive(vms[0].pid));
  rmSync(join(suite.world.home, 'tasks', task, 'disk.qcow2'));
  writeFiles(folder, { 'meanwhile.txt': 'meanwhile\n' });
  const before = filesIn(folder);

  expect(await suite.world.sh(task, 'ls; cat made/link')).toBe('made\nmeanwhile.txt\nnotes.txt\ntask\n');
  expect(await suite.changes(task)).toEqual(changes);
  expect(changes).toEqual(['deleted gone.txt', 'added made/link', 'modified notes.txt']);
  expect(filesIn(folder)).toEqual(before);
});

test('a task with no folder takes attachments, keeps them through a lost disk, and offers a result to save', async () => {
  const data = randomBytes(2_500_000);
  const from = writeFiles(join(suite.world.base, 'desk'), {
    "it's.bin": data,
    'a/shot.png': png(4, 4),
    'shot.png': '',
  });
  const attach = ["it's.bin", 'a/shot.png', 'shot.png'].flatMap((name) => ['--attach', join(from, name)]);
  suite.model.script('Double it', bash(`cd attachments; ls; cat "it's.bin" "it's.bin" >/tmp/twice.bin`), [
    call('offer_file', { path: '/tmp/twice.bin' }),
    call('offer_file', { path: '/tmp' }),
  ]);
  const { task: alone } = await cli('run', 'Double it', ...attach, ...MODEL);
  const { messages } = await cli('show', alone);
  expect(await picturesOf(messages[0].id)).toEqual([png(4, 4)]);
  expect(JSON.stringify(suite.model.requests.at(-1).messages)).toContain('/home/agent/attachments/shot-2.png');
  expect(suite.model.resultsAfter('Double it')).toEqual([
    "it's.bin\nshot-2.png\nshot.png\n[Exit status 0]",
    expect.stringContaining('twice.bin (5000000 bytes) is in the chat'),
    expect.stringContaining('Zip a folder first'),
  ]);

  await suite.world.crash();
  rmSync(join(suite.world.home, 'tasks', alone, 'disk.qcow2'));
  expect(await suite.world.sh(alone, `wc -c <"attachments/it's.bin"`)).toBe('2500000\n');
  expect((await suite.world.attempt('rm', alone)).value.error.message).toContain('may not have been saved: twice.bin');
  await cli('take', alone, 'twice.bin', from);
  expect(readFileSync(join(from, 'twice.bin')).equals(Buffer.concat([data, data]))).toBe(true);
  expect((await suite.world.attempt('take', alone, 'twice.bin', from)).value.error.message).toContain('exists already');

  await cli('rewind', alone, '0');
  await cli('trash', 'empty', alone, '--yes');
  expect([await cli('files', alone), readdirSync(join(suite.world.home, 'tasks', alone, 'files'))]).toEqual([[], []]);
  expect(await suite.world.sh(alone, 'ls -A attachments')).toBe('');
});
