import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { randomText } from '../electron/engine/folders/testing/secrets.ts';
import { makeSignIns, writeHomeFile } from '../electron/engine/folders/testing/sign-ins.ts';
import { addTestAgent, withSteps } from './support/acp-agent.ts';
import { bash, call } from './support/model.ts';
import { FENCE, openSuite } from './support/suite.ts';
import { filesIn, git } from './support/world.ts';

const HELD = "Holds the token of an agent's sign-in, which never leaves the sandbox";
const NO_TEMPLATE = 'cannot be a starting point';
const { tokens, files } = makeSignIns();
const signIn = (path, from = files) => writeHomeFile(path, from[path]);

const suite = openSuite();
let agentFlags = [];
beforeEach(async () => {
  agentFlags = await addTestAgent(suite.world);
});

const newSubscriptionTask = async (folder, mode = 'sandbox') =>
  (await suite.world.cli('new', '--folder', folder, ...agentFlags, '--subscription', ...FENCE, '--mode', mode)).task;
const review = (task) => suite.world.call('changes/list', { task, refresh: true });
const listHeld = async (task) =>
  (await review(task)).left.filter(({ reason }) => reason === HELD).map(({ path }) => path.replace(/^notes\//, ''));

function commitAll(folder) {
  git(folder, 'init', '-q');
  git(folder, 'add', '.');
  git(folder, 'commit', '-qm', 'First');
}

/** Lists the files of the data folder, apart from the sandboxes' own, that hold one of these tokens. */
function findStored(secrets) {
  return readdirSync(suite.world.home, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && !/\/room(\/|$)/.test(entry.parentPath))
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => secrets.some((secret) => readFileSync(path).includes(secret.slice(-30))));
}

test('in mode auto, what holds a token stays in the sandbox and out of the chat, and the rest is applied', async () => {
  const folder = suite.folder('notes', { 'a.txt': 'a\n', '.gitignore': 'ignored\n' });
  const task = await newSubscriptionTask(folder, 'auto');
  const own = randomText('own', 40);
  const script = [
    ...Object.keys(files).map((path) => signIn(path)),
    writeHomeFile('.config/tester/auth.json', JSON.stringify({ access_token: own })),
    `echo ${own} > ~/own; echo ${tokens.openaiRefresh} > ~/refresh; echo ${tokens.claude} > ~/claude`,
  ];
  await suite.world.sh(task, script.join('; '));
  const run = `cp ~/.gemini/oauth_creds.json copy.bin; cat ~/refresh >> a.txt; cp ~/own own.txt; cp ~/claude ignored
    { head -c 262100 /dev/zero; cat ~/claude; } > across-chunks; ln -s "$(cat ~/claude)" link; touch "$(cat ~/claude)"
    tar czf home.tgz -C ~ .codex; python3 -m zipfile -c home.zip ~/.claude; echo fine > b.txt; tar czf fine.tgz b.txt
    cat ~/.codex/auth.json ~/.gemini/oauth_creds.json ~/.claude/.credentials.json`;
  // The preview of this edit shows the file that it would replace.
  const edit = { title: 'Write', kind: 'edit', content: [{ type: 'diff', path: 'copy.bin', newText: 'x' }] };
  await suite.world.call('task/send', { task, prompt: withSteps('Work', { run }, { call: edit }) });
  expect(await suite.settled(task)).toBe('idle');

  expect(Object.keys(filesIn(folder)).sort()).toEqual(['.gitignore', 'a.txt', 'b.txt', 'fine.tgz']);
  expect(filesIn(folder)['a.txt']).toBe('a\n');
  expect(await listHeld(task)).toEqual([
    'a.txt',
    'across-chunks',
    'copy.bin',
    'home.tgz',
    'home.zip',
    'link',
    'own.txt',
  ]);
  expect(await suite.world.call('changes/pull', { task, name: 'notes/ignored' })).toMatchObject({
    pulled: [],
    held: [{ reason: HELD }],
  });
  expect((await suite.actions(task)).find(({ tool }) => tool === 'bash').output).toContain('[hidden]');
  expect(findStored([own, ...Object.values(tokens)])).toEqual([]);

  // The token is renewed, and then the user signs out. A file comes through once it no longer holds a token.
  const renewed = makeSignIns('renewed');
  await suite.world.sh(
    task,
    `${signIn('.codex/auth.json', renewed.files)}; echo ${renewed.tokens.openaiRefresh} > new`,
  );
  await suite.world.sh(task, 'rm -r ~/.codex ~/.local ~/.config; echo clean > own.txt');
  expect(await listHeld(task)).toEqual(expect.arrayContaining(['a.txt', 'new']));
  expect(await suite.changes(task)).toEqual(['added notes/own.txt']);
});

test('an earlier version of a file that now stays in the sandbox is not applied unasked', async () => {
  const original = { 'a.txt': 'a\n', 'b.txt': 'b\n', 'c.txt': 'c\n' };
  const folder = suite.folder('notes', original);
  const task = await newSubscriptionTask(folder, 'auto');
  await suite.world.sh(task, `${signIn('.codex/auth.json')}; : > a.txt; rm b.txt; echo half > c.txt`);
  // The deletion also has the guest look for the file among those that stay, and a named pipe must not block that.
  await suite.world.sh(task, 'cp ~/.codex/auth.json a.txt; cp a.txt b.txt; rm c.txt; mkfifo c.txt');
  await suite.world.call('task/send', { task, prompt: 'Finish' });
  expect(await suite.settled(task)).toBe('idle');
  expect(filesIn(folder)).toEqual(original);
  const cautions = (await review(task)).changes.map(({ caution }) => caution);
  expect(cautions).toEqual(Array(3).fill(expect.stringContaining("not the task's latest version")));
});

test('commits stay in the sandbox while one holds a token, and the branch has the other changes', async () => {
  const folder = suite.folder('notes', { 'a.txt': 'a\n' });
  commitAll(folder);
  const task = await newSubscriptionTask(folder);
  const problem = async () => (await review(task)).repositories[0].problem;
  await suite.world.sh(
    task,
    `${signIn('.codex/auth.json')}; cp ~/.codex/auth.json x; echo b > b.txt; git add .; git commit -qm Add; git rm -q x; git commit -qm Remove`,
  );
  expect(await problem()).toMatch(/"x" in commit \w{7} holds the token/);
  const { branch, notes } = await suite.world.call('changes/branch', { task, folder: 'notes' });
  expect(notes.join()).toContain('holds the token');
  expect(git(folder, 'log', '--format=', '--name-only', branch).trim().split(/\s+/)).toEqual(['b.txt', 'a.txt']);

  await suite.world.sh(task, `git reset -q --soft HEAD~2; git commit -qm 'Use ${tokens.openaiRefresh}'`);
  expect(await problem()).toMatch(/the message of commit \w{7} holds the token/);
  await suite.world.sh(task, 'git commit -q --amend -m Clean');
  expect(await problem()).toBeNull();
  expect(findStored(Object.values(tokens))).toEqual([]);
});

test('a stash with a token stays in the sandbox until it is dropped', async () => {
  const folder = suite.folder('notes', { 'a.txt': 'a\n' });
  commitAll(folder);
  const task = await newSubscriptionTask(folder);
  const problemAfter = async (script) => {
    await suite.world.sh(task, script);
    return (await review(task)).repositories[0].problem;
  };
  const untracked = `${signIn('.codex/auth.json')}; bzip2 < ~/.codex/auth.json > x; git stash -qu`;
  expect(await problemAfter(`${untracked}; echo b >> a.txt; git stash -q`)).toMatch(/"x" in commit \w{7} holds/);
  expect(await problemAfter('git stash drop -q stash@{1}')).toBeNull();
  expect(await problemAfter(`echo c >> a.txt; git stash -qm ${tokens.openaiRefresh}`)).toContain('holds the token');
  expect(findStored(Object.values(tokens))).toEqual([]);
});

test('an archive is searched as far as it can be read, and a reset names what is held', async () => {
  const task = await newSubscriptionTask(suite.folder('notes'));
  const pack = `
import bz2, gzip, lzma, os, zipfile
secret = open(os.path.expanduser("~/.codex/auth.json"), "rb").read()
for name, text in (("held", secret), ("fine", b"fine")):
    for kind in (bz2, gzip, lzma):
        open(f"{name}.{kind.__name__}", "wb").write(kind.compress(text))
    open(f"{name}.cut", "wb").write(gzip.compress(text + os.urandom(50000).hex().encode())[:-1000])
    with zipfile.ZipFile(f"{name}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("damaged", "a")
        archive.writestr("whole", text)
        archive.infolist()[0].CRC = 0`;
  await suite.world.sh(task, `${signIn('.codex/auth.json')}; python3 -c '${pack}'`);
  const named = (name) => ['bz2', 'cut', 'gzip', 'lzma', 'zip'].map((kind) => `${name}.${kind}`);
  expect(await listHeld(task)).toEqual(named('held'));
  expect(await suite.changes(task)).toEqual(named('added notes/fine'));
  for (const method of ['task/reset', 'task/remove'])
    await expect(suite.world.call(method, { task })).rejects.toThrow(/that hold a sign-in's token.*held\.bz2/);

  await suite.world.call('task/reset', { task, yes: true });
  await suite.world.call('folder/add', { task, path: suite.folder('other') });
  expect(await suite.changes(task)).toEqual(named('added notes/fine'));
});

test('without a sign-in, whatever looks like a token is ordinary work', async () => {
  const folder = suite.folder('notes', { 'ci.txt': `${tokens.claude}\n` });
  commitAll(folder);
  await suite.world.call('folder/override', { path: folder, entry: 'ci.txt', choice: 'include' });
  const task = await suite.newTask('--folder', folder, ...FENCE, '--mode', 'sandbox');
  const example = JSON.stringify({ access_token: tokens.google });
  await suite.world.sh(
    task,
    `{ cat ci.txt; echo ${tokens.openai}; } > fixture.txt; echo '${example}' > auth.json; git add .; git commit -qm Add`,
  );
  expect(await suite.changes(task)).toEqual(['added auth.json', 'added fixture.txt']);
  expect((await review(task)).repositories[0].problem).toBeNull();
  await suite.world.call('folder/add', { task, path: suite.folder('other') });
});

test.for([
  ['in a copy', `mkdir moved; echo '${files['.codex/auth.json']}' > moved/auth.json`, tokens.openaiRefresh],
  ['unreadable', `${signIn('.gemini/oauth_creds.json')}; chmod 0 ~/.gemini/*`, tokens.google],
  ["a custom agent's", writeHomeFile('.tester/token', tokens.openaiRefresh), tokens.openaiRefresh],
])('a sign-in without a subscription counts if its file is %s', async ([, script, token]) => {
  const task = await suite.newTask('--folder', suite.folder('notes'), ...agentFlags, ...FENCE, '--mode', 'sandbox');
  await suite.world.sh(task, `${script}; echo ${token} > copy`);
  expect(await listHeld(task)).toContain('copy');
  expect(findStored([token])).toEqual([]);
});

test('a sign-in from a terminal of an ordinary task is contained too, until the sandbox is reset', async () => {
  const { world } = suite;
  const [folder, other] = [suite.folder('notes', { 'a.txt': 'a\n' }), suite.folder('other')];
  const [task, sibling] = [
    await suite.newTask('--folder', folder, ...FENCE),
    await suite.newTask('--folder', folder, ...FENCE),
  ];
  await expect(world.call('agent/signIn', { task })).rejects.toThrow('uses no subscription');
  await world.sh(task, signIn('.gemini/oauth_creds.json'));
  await world.cli('mode', task, 'auto');
  const path = '/home/agent/.gemini/oauth_creds.json';
  const edit = call('edit_file', { path, old_text: '{', new_text: '{ ' });
  const [offered, printed] = await suite.turn(task, 'Show it', call('offer_file', { path }), bash(`cat ${path}`), edit);
  expect(offered).toContain(HELD);
  expect(printed).toContain('[hidden]');
  expect(findStored([tokens.google, tokens.googleRefresh])).toEqual([]);

  await world.sh(task, `rm ${path}`);
  const fork = (await world.call('task/fork', { task, yes: true })).id;
  for (const each of [task, fork])
    await expect(world.call('project/keep', { task: each, yes: true })).rejects.toThrow(NO_TEMPLATE);
  await expect(world.call('folder/add', { task: sibling, path: other })).rejects.toThrow('reset the sandbox of');
  await expect(world.call('folder/remove', { task, name: 'notes', yes: true })).rejects.toThrow('reset the sandbox of');

  // A task in the trash stays in its project.
  const { project } = (await world.call('task/read', { task })).task;
  await world.cli('rm', fork, '--yes');
  await world.call('task/reset', { task, yes: true });
  expect((await world.call('folder/add', { task: sibling, path: other })).project).not.toBe(project);
  await world.sh(task, 'test ! -e ~/.gemini');
  await world.cli('trash', 'restore', fork);
  expect((await world.call('task/read', { task: fork })).task.project).toBe(project);
});

test('a task with no folder does not take its sign-in to a project', async () => {
  const task = await suite.newTask(...FENCE);
  await suite.world.sh(task, signIn('.local/share/opencode/auth.json'));
  await expect(suite.world.call('folder/add', { task, path: suite.folder('notes') })).rejects.toThrow(
    'reset the sandbox',
  );
});

test("no starting point is made with a sign-in, wherever its file is, or from a custom agent's task", async () => {
  const { world } = suite;
  const folder = suite.folder('notes', { '.gitignore': 'ignored\n' });
  const keep = (task) => world.call('project/keep', { task, yes: true });
  const subscribed = await newSubscriptionTask(folder);
  await expect(keep(subscribed)).rejects.toThrow(NO_TEMPLATE);
  await expect(world.call('task/outlook', { task: subscribed, step: 'keep' })).rejects.toThrow(NO_TEMPLATE);
  await expect(keep(await suite.newTask('--folder', folder, ...agentFlags, ...FENCE))).rejects.toThrow('conversations');

  const moved = await suite.newTask('--folder', folder, ...FENCE);
  await world.sh(moved, `mkdir ~/moved; echo '${files['.codex/auth.json']}' > ~/moved/auth.json`);
  await expect(keep(moved)).rejects.toThrow(NO_TEMPLATE);

  const run = world.start(['prepare', 'run', moved, '--script', '-'], { input: signIn('.codex/auth.json') });
  expect((await run.done).stderr).toContain(NO_TEMPLATE);
  expect((await world.cli('projects'))[0].points).toEqual([]);
});

test("a custom agent's sign-in is a shell in its sandbox", async () => {
  const task = await newSubscriptionTask(suite.folder('notes'));
  const { status } = await suite.world.start(['agents', 'sign-in', task], { input: 'touch ~/signed-in; exit 3\n' })
    .done;
  expect(status).toBe(3);
  expect(await suite.world.sh(task, 'ls ~')).toContain('signed-in');
});
