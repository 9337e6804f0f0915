import { existsSync } from 'node:fs';
import { beforeEach, expect, test } from 'vitest';
import { createHookedRepository } from './support/hooked-repository.ts';
import { bash } from './support/model.ts';
import { FENCE, openSuite } from './support/suite.ts';
import { filesIn, git } from './support/world.ts';

const suite = openSuite();
let folder: string;
let marker: string;
let task: string;

const cli = (...args) => suite.world.cli(...args);
const sh = (script) => suite.world.sh(task, script);

beforeEach(async () => {
  ({ folder, marker } = createHookedRepository(suite));
  task = await suite.newTask('--folder', folder, ...FENCE);
  await sh(`echo task >> a.txt; git commit -qm 'By the task' a.txt`);
});

test("parallel tasks' work becomes separate branches, and nothing else in the repository moves", async () => {
  const { task: other } = await cli('new', '--folder', folder, ...FENCE);
  await suite.world.sh(
    other,
    'echo other >> a.txt; rm kept.log; echo x > slip; git add slip; git commit -qm Slip slip; rm slip',
  );
  await sh('echo loose > loose.txt');
  const { '.git/index': index, ...before } = filesIn(folder);

  const mine = await cli('branch', task);
  const theirs = await cli('branch', other, 'try/other');
  expect(git(folder, 'log', '--format=%s', mine.branch)).toBe('Work from Guesthouse\nBy the task\nSecond\nFirst\n');
  expect(git(folder, 'diff', '--name-status', 'main', mine.branch)).toBe('M\ta.txt\nA\tloose.txt\n');
  expect(git(folder, 'diff', '--name-status', 'main', theirs.branch)).toBe('M\ta.txt\nD\tkept.log\n');
  expect(git(folder, 'show', 'try/other:a.txt')).toBe('a\nother\n');
  expect(filesIn(folder)).toMatchObject({ ...before, '.git/index': index });
  expect(git(folder, 'fsck', '--strict', '--no-dangling')).toBe('');
  expect(existsSync(marker)).toBe(false);

  expect((await suite.world.attempt('branch', task, 'try/other')).value.error.message).toContain('exists already');
  expect((await suite.world.attempt('branch', task, 'a..b')).status).toBe(2);

  // Commits count as work whoever is their author, and wherever HEAD has gone.
  await suite.world.sh(
    other,
    'git config user.email me@example.invalid; git switch -qc side; git commit -qam Side; git checkout -q --orphan x',
  );
  expect((await suite.world.attempt('rm', other)).value.error.message).toContain(
    'The commits, branches and stashes made in repository',
  );
  await cli('rm', other, '--yes');
});

test('commits outlast a crash, and a rewind takes them back', async () => {
  await sh('echo loose > loose.txt');
  await cli('branch', task);
  await suite.turn(task, 'So far so good');
  const { number } = (await cli('checkpoints', task)).at(-1);
  await suite.turn(
    task,
    'Go wrong',
    bash('echo bad > bad.txt; git add bad.txt; git commit -qm Wrong'),
    bash('git commit -q --allow-empty -m Worse'),
  );
  await suite.world.crash();
  expect(await sh('git log -2 --format=%s')).toBe('Worse\nWrong\n');

  const { from } = await cli('rewind', task, String(number));
  await cli('rewind', task, String(from));
  expect(await sh('git log -1 --format=%s; git status --short bad.txt')).toBe('Worse\n');
  await cli('rewind', task, String(number));
  const { branch } = await cli('branch', task, 'rewound');
  expect(git(folder, 'log', '--format=%s', branch)).toBe('So far so good\nBy the task\nSecond\nFirst\n');
  expect(git(folder, 'diff', '--name-only', 'main', branch)).toBe('a.txt\nloose.txt\n');
  expect(await cli('audit', task, '--tool', 'branch')).toHaveLength(2);
});
