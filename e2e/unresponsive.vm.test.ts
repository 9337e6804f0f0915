import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash } from './support/model.ts';
import { createSshdSignalCommand, listProcessesBelow } from './support/processes.ts';
import { startSuite } from './support/suite.ts';
import { filesIn, isAlive, until } from './support/world.ts';

// These tests spend most of their time waiting for the engine to give up on a guest, so they run side by side.

const FREEZE_FILE_SERVICE = "sudo pkill -STOP -f '[g]uesthouse/files --daemon'";

test.concurrent('a file service that hangs is replaced, and what runs in the machine goes on', async () => {
  await using suite = await startSuite();
  const { world } = suite;
  const task = await suite.newTask('--folder', world.folder('shop'));
  const command = world.start(['exec', task, '--', 'sh', '-c', 'echo up; read line; echo $line'], { input: null });
  await until(() => command.output.stdout);
  await world.sh(task, `echo kept > kept.txt; ${FREEZE_FILE_SERVICE}`);
  expect(await world.cli('changes', task)).toMatchObject([{ kind: 'added', name: 'kept.txt' }]);
  command.child.stdin.end('alive\n');
  expect(await command.done).toMatchObject({ status: 0, stdout: 'up\nalive\n' });
});

test.concurrent('a guest that falls silent is given up, the turn goes on in a new one, and nothing runs twice', async () => {
  await using suite = await startSuite();
  const { world, model } = suite;
  const task = await suite.newTask('--folder', world.folder('work'));
  model.script('Go silent', bash('echo once >> log; sync; echo under-way; sleep 600'), bash('cat log'));
  await world.cli('send', task, 'Go silent', '--detach');
  await suite.output(task, 'under-way');
  const [{ pid }] = (await world.cli('engine', 'status')).vms;
  process.kill(pid, 'SIGSTOP');
  const late = await world.start(['exec', task, '--', 'sh', '-c', 'echo late >> log']).done;
  expect([late.status, late.stderr]).toEqual([125, expect.stringMatching(/sandbox (stopped|broke)/)]);
  expect(await suite.settled(task)).toBe('idle');
  expect(model.resultsAfter('Go silent')).toEqual([
    expect.stringContaining('Outcome unknown'),
    'once\n[Exit status 0]',
  ]);
  expect(isAlive(pid)).toBe(false);
});

test.concurrent('a frozen sshd is noticed, and a copy that the guest has lost is made again unasked', async () => {
  await using suite = await startSuite();
  const { world } = suite;
  const folder = world.folder('work', { 'a.txt': 'a', 'b.txt': 'b' });
  const task = await suite.newTask('--folder', folder);
  await world.sh(task, 'printf task > a.txt');
  // The engine cannot look through a frozen sshd, so it finds the copy missing only at the next start.
  const freezeAndWipe = createSshdSignalCommand('STOP', 'cd /; rm -r /work/work; sync');
  const frozen = world.start(['exec', task, '--', ...freezeAndWipe], { input: '\n' });
  await until(async () => (await world.cli('show', task)).sandbox.state !== 'ready');
  expect([(await frozen.done).status, listProcessesBelow(world.base).filter(({ isQemu }) => isQemu)]).toEqual([
    125,
    [],
  ]);
  expect(readFileSync(join(world.home, 'machines.log'), 'utf8')).toMatch(/"lost".*did not answer/);

  expect(await world.sh(task, 'cat a.txt b.txt')).toBe('taskb');
  expect((await world.cli('show', task)).messages.at(-1).text).toContain('made again');
  expect(await world.cli('changes', task)).toMatchObject([{ path: 'a.txt', kind: 'modified' }]);
  expect(filesIn(folder)).toEqual({ 'a.txt': 'a', 'b.txt': 'b' });
});

test.concurrent.for([
  ['while a command runs', 'sleep 4005'],
  ['as a command ends', 'true'],
])('Stop works when the guest has stopped answering %s', async ([, rest]) => {
  await using suite = await startSuite();
  const { world, model } = suite;
  const task = await suite.newTask('--folder', world.folder('work'));
  model.script('Freeze', bash(`echo kept > kept.txt; ${FREEZE_FILE_SERVICE}; echo frozen; ${rest}`));
  await world.cli('send', task, 'Freeze', '--detach');
  await until(async () => (await suite.actions(task)).some(({ output }) => output.includes('frozen')));
  expect((await world.cli('stop', task)).state).toBe('idle');
  expect((await world.cli('engine', 'status')).vms).toEqual([]);
  expect(await suite.changes(task)).toEqual(['added kept.txt']);
});
