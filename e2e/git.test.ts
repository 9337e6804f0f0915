import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { privateKey } from '../electron/engine/folders/testing/secrets.ts';
import { bash } from './support/model.ts';
import { MODEL, openSuite } from './support/suite.ts';
import { filesIn, git, REBOOTS, writeFiles } from './support/world.ts';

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
    'Second\nFirst\nv1\nmain\n M b.txt\na.txt\nb.txt\nkept.log\n',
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
  const { task: other } = await cli('new', '--folder', folder);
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
  const lost = async () => (await suite.world.attempt('rm', other)).value.error.message;
  expect(await lost()).not.toContain('commits');
  await suite.world.sh(
    other,
    'git config user.email me@example.invalid; git switch -qc side; git commit -qam Side; git checkout -q --orphan x',
  );
  expect(await lost()).toContain('The commits, branches and stashes made in repository');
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
  const { branch } = await cli('branch', task);
  expect(git(folder, 'log', '--format=%s', branch)).toBe('So far so good\nBy the task\nSecond\nFirst\n');
  expect(git(folder, 'diff', '--name-only', 'main', branch)).toBe('a.txt\nloose.txt\n');
  expect(await cli('audit', task, '--tool', 'branch')).toHaveLength(2);
});

test('a commit that would put files into .git is refused, and leaves nothing behind', async () => {
  await sh(`hooks=$(printf '100755 blob %s\\tpost-checkout\\n' $(echo true | git hash-object -w --stdin) | git mktree)
    tree=$(printf '040000 tree %s\\t.GIT\\n' $hooks | git mktree)
    good=$(git rev-parse HEAD); git update-ref HEAD $(git commit-tree HEAD^{tree} -p $(git commit-tree $tree -p $good -m bad) -m cover)`);
  const before = filesIn(folder);
  expect((await suite.world.attempt('branch', task, 'bad')).value.error).toMatchObject({
    code: 'git_failed',
    message: expect.stringMatching(/\.git/i),
  });
  expect(filesIn(folder)).toEqual(before);
});

test('a linked worktree is a repository too, and its copy follows a switch of branch', async () => {
  const worktree = join(suite.world.base, 'linked');
  git(folder, 'worktree', 'add', '-q', '-b', 'side', worktree);
  await cli('folders', 'add', task, worktree);
  expect(await sh('cd ../linked; git status --short --branch; test -d .git')).toBe('## side\n');

  git(worktree, 'switch', '-qc', 'further');
  writeFiles(worktree, { 'c.txt': 'c\n' });
  git(worktree, 'add', 'c.txt');
  git(worktree, 'commit', '-qm', 'Third');
  expect(await sh('cd ../linked; git status --short --branch; git log -1 --format=%s; echo d > d.txt')).toBe(
    '## further\nThird\n',
  );
  const { branch } = await cli('branch', task, '--folder', 'linked');
  expect(git(folder, 'diff', '--name-only', 'further', branch)).toBe('d.txt\n');
  expect(readFileSync(join(suite.world.home, 'engine.log'), 'utf8')).toBe('');
});
