import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { githubToken, privateKey } from '../electron/engine/folders/testing/secrets.ts';
import { bash } from './support/model.ts';
import { FENCE, MODEL, openSuite } from './support/suite.ts';
import { git, writeFiles } from './support/world.ts';

// The host decides which files enter a sandbox, so these tests run in a fence. git.vm.test.ts covers git's history.

const suite = openSuite();
const cli = (...args) => suite.world.cli(...args);
const refusal = async (...args) => (await suite.world.attempt(...args)).value.error.message;
const newTask = async (...folders) =>
  (await cli('new', ...FENCE, ...folders.flatMap((folder) => ['--folder', folder]), ...MODEL)).task;
const EVERYTHING =
  'grep -r "" --exclude-dir=.git .; git log -p --all; git --no-replace-objects cat-file --batch-all-objects --batch';

function repository(name, ...commits) {
  const folder = suite.world.folder(name);
  git(folder, 'init', '-q', '--initial-branch=main');
  for (const [message, files] of commits) {
    writeFiles(folder, files);
    git(folder, 'add', '.');
    git(folder, 'commit', '-qm', message);
  }
  return folder;
}

test('secrets in files, in old commits and in messages are listed and withheld, and can be let in', async () => {
  const key = privateKey();
  const [current, old, message, tagged] = ['current', 'old', 'message', 'tag'].map(githubToken);
  const folder = repository(
    'shop',
    ['First', { 'app.py': `import os\nTOKEN = "${old}"\n`, 'config/prod.yml': `token: ${current}\n` }],
    [`Rotate\n\nIt is ${message} now`, { 'app.py': 'import os\n' }],
  );
  git(folder, 'tag', '-am', `Made with ${tagged}`, 'v1');
  writeFiles(folder, { 'deploy-notes.txt': `Log in with\n${key}` });
  const survey = await cli('survey', folder);
  expect(survey.withheld).toMatchObject([
    { path: 'config/prod.yml', line: 1, reason: 'Likely a secret: a GitHub token on line 1' },
    { path: 'deploy-notes.txt', line: 2, reason: 'Likely a secret: a private key on line 2' },
  ]);
  const short = (name) => git(folder, 'rev-parse', name).slice(0, 7);
  expect(survey.history).toMatchObject([
    { path: null, commit: short('HEAD') },
    { path: null, commit: short('v1') },
    { path: 'app.py', line: 2, commit: short('HEAD^') },
  ]);

  const task = await newTask(folder);
  const [seen] = await suite.turn(
    task,
    'Look around',
    [bash(`${EVERYTHING}; git status --short; git describe`)],
    'Done.',
  );
  expect(seen).toMatch(/import os.*This message is withheld.*v1/s);
  const sent = JSON.stringify([suite.model.requests, survey, await cli('show', task)]);
  for (const secret of [key.split('\n')[1], current, old, message, tagged]) expect(sent).not.toContain(secret);
  expect(suite.model.requests[0].messages[0].content).toContain('"deploy-notes.txt": Likely a secret: a private key');

  await cli('survey', folder, '--include', 'config/prod.yml', '--include', 'app.py');
  const script =
    'git status --short; echo more >> config/prod.yml; git commit -qam Edit; git show HEAD~:config/prod.yml HEAD~2:app.py';
  expect(await suite.world.sh(task, script)).toBe(`token: ${current}\nimport os\nTOKEN = "${old}"\n`);
  const { branch } = await cli('branch', task);
  expect(git(folder, 'diff', '--stat', `main..${branch}`)).toMatch(/^ config\/prod.yml \| 1 \+\n 1 file/);
  git(folder, 'fsck', '--strict');
});

test('a path that is kept out later leaves the copy and its history, and its change stays on the host', async () => {
  const rows = (name) => Array.from({ length: 20 }, (_, n) => `${name} planted ${n}\n`).join('');
  const folder = repository('office', ['First', { 'old.csv': `${rows('pay')}gone planted\n`, 'a.md': 'a\n' }]);
  git(folder, 'mv', 'old.csv', 'pay.txt');
  writeFiles(folder, { 'pay.txt': rows('pay') });
  git(folder, 'commit', '-qam', 'Rename');
  const task = await newTask(folder);
  const sh = (script) => suite.world.sh(task, script);
  expect(await sh(`echo raise >> pay.txt; git add pay.txt; touch .git/index.lock; ${EVERYTHING}`)).toContain(
    'gone planted',
  );

  await cli('survey', folder, '--exclude', '*.txt');
  expect((await cli('show', task)).messages.at(-1).text).toMatch(/index.lock.*may still be in the copy's git history/s);
  await sh('rm .git/index.lock');
  expect(await sh(EVERYTHING)).not.toContain('planted');
  expect(await sh('ls; git status --short; git log --format=%s')).toBe('a.md\nRename\nFirst\n');
  expect(await cli('changes', task)).toMatchObject([
    { name: 'pay.txt', kind: 'modified', conflict: false, withheld: true },
  ]);
  expect(git(folder, 'show', `${(await cli('branch', task)).branch}:pay.txt`)).toBe(`${rows('pay')}raise\n`);

  await cli('survey', folder, '--default', '*.txt');
  expect(await sh('git status --short; git diff | tail -1')).toBe(' M pay.txt\n+raise\n');
  await cli('survey', folder, '--exclude', join(folder, 'pay.txt'));
  await cli('apply', task);
  expect(readFileSync(join(folder, 'pay.txt'), 'utf8')).toBe(`${rows('pay')}raise\n`);
  expect(await sh('ls')).toBe('a.md\n');
});

test('a machine is not handed on while it has seen a removed folder, or a secret that is kept out again', async () => {
  const app = suite.world.folder('app', { 'a.txt': 'a', 'notes.txt': githubToken() });
  const hr = suite.world.folder('hr', { 'pay.txt': 'pay' });
  await cli('survey', app, '--include', 'notes.txt');
  const first = await newTask(app, hr);
  await suite.world.sh(first, 'cp /work/*/*.txt ~');
  await cli('folders', 'rm', first, 'hr', '--yes');
  expect(await refusal('prepare', 'keep', first, '--yes')).toContain(`has seen the folder ${hr}`);

  await cli('reset', first, '--yes');
  await suite.world.sh(first, 'cp notes.txt ~');
  await cli('prepare', 'keep', first, '--yes');
  writeFiles(app, { 'notes.txt': 'clean' });
  const second = await newTask(app);
  expect(await suite.world.sh(second, 'ls ~')).toBe('notes.txt\n');
  await cli('survey', app, '--default', 'notes.txt');
  expect(await refusal('prepare', 'keep', second, '--yes')).toContain(`has seen ${join(app, 'notes.txt')}`);
  expect(await suite.world.sh(await newTask(app), 'ls ~')).toBe('');
});

test("a withheld version that git checks out never reaches the folder or a branch as git's notice", async () => {
  const folder = repository(
    'merged',
    ['First', { '.env': 'A=1\n', 'app.py': `${githubToken()}\n` }],
    ['Clean', { 'app.py': 'clean\n' }],
  );
  git(folder, 'switch', '-qc', 'feature');
  git(writeFiles(folder, { '.env': 'A=2\n' }), 'commit', '-qam', 'Two');
  git(folder, 'switch', '-q', 'main');
  const task = await newTask(folder);
  await suite.world.sh(task, 'git merge -q feature; echo a > a');
  const { branch } = await cli('branch', task);
  expect(git(folder, 'show', `${branch}:.env`, `${branch}:a`)).toBe('A=2\na\n');

  await cli('survey', folder, '--include', '.env');
  expect(await suite.world.sh(task, 'cat .env; git checkout -q main~2 -- app.py; echo more >> app.py')).toBe('A=1\n');
  expect(await cli('changes', task)).toMatchObject([
    { name: 'a' },
    { name: 'app.py', caution: expect.stringContaining('notice') },
  ]);
  expect(await refusal('branch', task)).toContain('"app.py" was made from the notice');
});
