import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { privateKey } from '../electron/engine/folders/testing/secrets.ts';
import { bash } from './support/model.ts';
import { FENCE, MODEL, openSuite } from './support/suite.ts';
import { filesIn, git, REBOOTS, writeFiles } from './support/world.ts';

const IDENTITY = Object.fromEntries(
  ['AUTHOR', 'COMMITTER'].flatMap((role) => [
    [`GIT_${role}_NAME`, 'Test'],
    [`GIT_${role}_EMAIL`, 'test@example.invalid'],
  ]),
);

const suite = openSuite();
let folder: string;
let marker: string;
let task: string;

const cli = (...args) => suite.world.cli(...args);
const sh = (script) => suite.world.sh(task, script);

beforeAll(async () => {
  folder = suite.world.folder('repository', {
    'a.txt': 'a\n',
    'b.txt': 'b\n',
    '.gitignore': '*.log\n',
    'leaked.log': 'planted-leak\n',
    'empty.key': '',
    'kept.log': 'tracked\n',
    '.env': 'TOKEN=planted-old\n',
    'deploy.txt': `planted\n${privateKey()}`,
  });
  marker = join(suite.world.base, 'hook-ran');
  git(folder, 'init', '-q', '--initial-branch=main');
  git(folder, 'add', '-f', '.');
  git(folder, 'commit', '-qm', 'First');
  writeFiles(folder, { '.env': 'TOKEN=planted-new\n' });
  git(folder, 'rm', '-q', '--cached', 'leaked.log');
  git(folder, 'commit', '-qam', 'Second');
  git(folder, 'tag', 'v1');
  git(folder, 'remote', 'add', 'origin', 'https://user:planted-password@example.invalid/r.git');
  writeFiles(folder, { 'b.txt': 'staged\n', 'other.log': 'ignored\n' });
  git(folder, 'add', 'b.txt');
  for (const hook of ['reference-transaction', 'pre-commit']) {
    writeFileSync(join(folder, '.git/hooks', hook), `#!/bin/sh\n[ -n "$GIT_ASKED_BY_TEST" ] || touch ${marker}\n`, {
      mode: 0o755,
    });
  }
  process.env.GIT_ASKED_BY_TEST = '1';
  ({ task } = await cli('new', '--folder', folder, ...MODEL));
});

test('the copy has working git with its history, and no hook, credential or withheld content', async () => {
  const before = filesIn(folder);
  expect(await sh('git log --format=%s; git describe --tags; git branch --show-current; git status --short; ls')).toBe(
    'Second\nFirst\nv1\nmain\nM  b.txt\na.txt\nb.txt\nkept.log\n',
  );
  const everything = await sh(
    'git log -p; git show HEAD:.env; git --no-replace-objects cat-file --batch-all-objects --batch; cat .git/config; ls -R .git',
  );
  expect(everything).toContain('withheld from the sandbox');
  expect(everything).not.toMatch(/planted|pre-commit/);
  expect(await sh('git cat-file -s $(git hash-object -w --stdin </dev/null)')).toBe('0\n');

  // The user's own uncommitted edit goes and comes back, and must not count as the task's.
  await sh('git stash -q');
  await sh(`git stash pop -q; echo task >> a.txt; git commit -qm 'By the task' a.txt; git repack -adq
    mkdir -p .git/hooks; echo "touch ${marker}" > .git/hooks/post-checkout; git config core.fsmonitor "touch /tmp/monitor"; git config --unset core.fsmonitor
    git init -q nested; echo inner > nested/file`);
  expect(await suite.changes(task)).toEqual(['modified a.txt', 'added nested/file']);
  await sh('rm -rf nested');
  expect(filesIn(folder)).toEqual(before);
});

test('a file that is let in gets its history, and loses it when it is kept out again', async () => {
  const objects = 'git --no-replace-objects cat-file --batch-all-objects --batch';
  await cli('survey', folder, '--include', 'deploy.txt');
  expect(await sh('git status --short deploy.txt; git show HEAD:deploy.txt | head -1; git repack -adq')).toBe(
    'planted\n',
  );
  await cli('survey', folder, '--default', 'deploy.txt');
  expect(await sh(`git status --short deploy.txt; ls; git log -p; ${objects}`)).not.toMatch(/planted|^( D )?deploy/m);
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

test('commits outlast a crash, and a rewind takes them back', REBOOTS, async () => {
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

test("a package's copy with an LFS file and a submodule has the host's status, and follows a switch of branch", async () => {
  const top = suite.world.folder('monorepo');
  const user = (script) =>
    execFileSync('sh', ['-ec', script], { cwd: top, encoding: 'utf8', env: { ...process.env, ...IDENTITY } });
  user(`git init -q ../library; (cd ../library; echo one > l.txt; git add .; git commit -qm Library)
    git init -q -b main; git lfs install --local; git lfs track '*.bin'; mkdir api web; echo api > api/a.txt; seq 999 > web/big.bin
    git -c protocol.file.allow=always submodule add -q ../library web/library; git add .; git commit -qm First; echo new > web/s.txt; git add web`);
  await cli('folders', 'add', task, join(top, 'web'));
  expect(await sh('cd ../web; touch big.bin; git status --short --branch')).toBe('## main\nA  s.txt\n');

  user('git switch -qc further; git commit -qm Second');
  const work = 'seq 5000 > big.bin; echo two >> library/l.txt; git -C library commit -qam Inner; git commit -qam Outer';
  expect(await sh(`cd ../web; git status --short --branch; ${work}; git log --format=%s`)).toBe(
    '## further\nOuter\nSecond\nFirst\n',
  );
  const { branch } = await cli('branch', task, '--folder', 'web');
  expect(
    user(`git log --format=%s --name-only further..${branch}; git -C web/library log -1 --format=%s ${branch}`),
  ).toBe('Outer\n\nweb/big.bin\nweb/library\nInner\n');
  expect(user(`git show ${branch}:web/big.bin`)).toMatch(/^version https:.*size 23893\n$/s);
});

test('commits outlast the loss of the disk', REBOOTS, async () => {
  await sh('git commit -q --allow-empty -m Last');
  await suite.world.crash();
  rmSync(join(suite.world.home, 'tasks', task, 'disk.qcow2'));
  const { branch } = await cli('branch', task);
  expect(git(folder, 'log', '-1', '--format=%s', branch)).toBe('Last\n');
  expect(
    await sh(
      'git log -1 --format=%s; cd ../web; git log -1 --format=%s; git -C library log -1 --format=%s; git status -s',
    ),
  ).toBe('Last\nOuter\nInner\n');
});

test('the engine has logged no error', () => {
  expect(readFileSync(join(suite.world.home, 'engine.log'), 'utf8')).toBe('');
});
