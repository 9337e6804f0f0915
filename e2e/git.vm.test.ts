import { execFileSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { createHookedRepository } from './support/hooked-repository.ts';
import { openSuite } from './support/suite.ts';
import { filesIn, git } from './support/world.ts';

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

beforeEach(async () => {
  ({ folder, marker } = createHookedRepository(suite));
  task = await suite.newTask('--folder', folder);
});

test('the copy has working git with its history, no hook, credential or withheld content, and only what is let in', async () => {
  const before = filesIn(folder);
  // Git has read no file yet, and already knows all but the staged one to be unchanged.
  expect(await sh('git diff-files --name-only')).toBe('b.txt\n');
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

  const objects = 'git --no-replace-objects cat-file --batch-all-objects --batch';
  await cli('survey', folder, '--include', 'deploy.txt');
  expect(await sh('git status --short deploy.txt; git show HEAD:deploy.txt | head -1; git repack -adq')).toBe(
    'planted\n',
  );
  await cli('survey', folder, '--default', 'deploy.txt');
  expect(await sh(`git status --short deploy.txt; ls; git log -p; ${objects}`)).not.toMatch(/planted|^( D )?deploy/m);

  const { branch } = await cli('branch', task);
  expect([git(folder, 'log', '--format=%s', branch), existsSync(marker)]).toEqual([
    'By the task\nSecond\nFirst\n',
    false,
  ]);
});

test("a package's copy with an LFS file and a submodule has the host's status, follows a switch of branch, and keeps its commits without its disk", async () => {
  const top = suite.world.folder('monorepo');
  const user = (script) =>
    execFileSync('sh', ['-ec', script], { cwd: top, encoding: 'utf8', env: { ...process.env, ...IDENTITY } });
  user(`git init -q ../library; (cd ../library; echo one > l.txt; git add .; git commit -qm Library)
    git init -q -b main; git lfs install --local; git lfs track '*.bin'; mkdir api web; echo api > api/a.txt; seq 999 > web/big.bin
    git -c protocol.file.allow=always submodule add -q ../library web/library; git add .; git commit -qm First; echo new > web/s.txt; git add web`);
  await sh('true');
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

  await sh('echo task >> a.txt; git commit -qm Work a.txt; git commit -q --allow-empty -m Last --only');
  await suite.world.crash();
  rmSync(join(suite.world.home, 'tasks', task, 'disk.qcow2'));
  const last = await cli('branch', task, '--folder', 'repository');
  expect(git(folder, 'log', '-1', '--format=%s', last.branch)).toBe('Last\n');
  expect(
    await sh(
      'git log -1 --format=%s; cd ../web; git log -1 --format=%s; git -C library log -1 --format=%s; git status -s',
    ),
  ).toBe('Last\nOuter\nInner\n');
});
