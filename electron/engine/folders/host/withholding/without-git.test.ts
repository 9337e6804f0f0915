import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { checkGit } from '../../../doctor/system.ts';
import { findCheckouts } from '../../git/host/checkout.ts';
import { parseConfig } from '../../git/host/config-files.ts';
import { temporaryDirectory, writeTree } from '../../testing/tree.ts';
import { World } from '../../testing/world.ts';
import { HostFolder } from '../folder.ts';
import { WITHHOLD_REASONS, WithholdingRules } from './rules.ts';

const { PATH } = process.env;
const REPOSITORY = { '.git/HEAD': 'ref: refs/heads/main\n' };
const filter = (name, smudge = name) => `[filter "${name}"]\n\tclean = ${name}\n\tsmudge = ${smudge}\n`;
let home: string;

beforeEach(() => {
  home = temporaryDirectory();
  const variables = { HOME: home, PATH: home, XDG_CONFIG_HOME: undefined, GIT_CONFIG_GLOBAL: undefined };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
});
afterEach(() => {
  vi.unstubAllEnvs();
  rmSync(home, { recursive: true });
});

const copiedFiles = (world) => world.states().flatMap(({ path, copy }) => (copy?.startsWith('file:') ? path : []));

test('a plain folder is copied, applied and undone without a word about git', async () => {
  using world = await World.with({ 'a.txt': 'old', '.env': 'KEY=1' });
  expect([copiedFiles(world), world.copy.facts.warnings]).toEqual([['a.txt'], []]);
  await world.agent({ 'a.txt': 'new' });
  expect((await world.apply()).applied).toEqual(['a.txt']);
  await world.undo();
  expect(world.tree()['a.txt']).toBe('old');
  expect(JSON.stringify(await checkGit())).toContain('it was not found');
});

test("a repository's ignore files are obeyed, also those that only its settings name", async () => {
  writeTree(home, {
    '.gitconfig': '[core]\n\texcludesFile = ~/global\n[includeIf "gitdir:~/work/"]\n\tpath = work.inc\n',
    'work.inc': '[Core] ExcludesFile = "~/for work" ; a comment\n',
    global: 'global.txt\n',
    'for work': 'work.txt\n',
  });
  using world = await World.with({
    ...REPOSITORY,
    '.git/config': '[core]\n\tignorecase\n',
    '.git/info/exclude': 'local.txt\n',
    '.gitignore': '*.log\n',
    ...Object.fromEntries(['a.txt', 'BUILD.LOG', 'local.txt', 'global.txt', 'work.txt'].map((name) => [name, 'x'])),
  });
  expect(copiedFiles(world)).toEqual(['.gitignore', 'a.txt']);
  expect(world.copy.facts.warnings).toEqual([expect.stringMatching(/gets no history.*Git is not installed\.$/)]);
  expect(await findCheckouts(world.root, { submodules: [], hasTrackedFiles: false })).toEqual([]);
});

test.each(['is missing', 'cannot read the repository'])('encrypted files are withheld when git %s', async (how) => {
  // This repository has no objects, so git refuses it.
  if (how !== 'is missing') vi.stubEnv('PATH', PATH);
  writeTree(home, {
    ...REPOSITORY,
    '.git/config': filter('git-crypt') + filter('lfs', 'git-lfs smudge') + filter('strip', 'cat'),
    '.git/info/attributes': 'app/local.txt filter=git-crypt\n',
    '.git/modules/libs/one/HEAD': '',
    '.git/modules/libs/one/config': filter('unknown'),
    '.gitattributes': '[attr]hush filter=git-crypt\napp/pay/** hush\n*.psd filter=lfs\n*.ipynb filter=strip\n',
    'app/.gitattributes': '"caf\\303\\251 menu.txt" filter=git-crypt\r\n# a.txt filter=git-crypt\n',
    'app/one/.gitattributes': '/b.txt filter=unknown\n',
  });
  const rules = await WithholdingRules.load(new HostFolder(join(home, 'app')), []);
  const encrypted = ['pay/2026/may.csv', 'local.txt', 'caf\u00e9 menu.txt', 'one/b.txt'];
  const plain = ['a.txt', 'b.txt', 'art.psd', 'notes.ipynb'];
  expect(encrypted.map((path) => rules.getReason(path, false))).toEqual(
    encrypted.map(() => WITHHOLD_REASONS.encrypted),
  );
  expect(plain.filter((path) => rules.getReason(path, false))).toEqual([]);
});

test('settings that cannot be read withhold the whole repository', async () => {
  using world = await World.with({ ...REPOSITORY, '.git/config/is-a-folder': '', 'a.txt': 'x' });
  expect(copiedFiles(world)).toEqual([]);
});

test('settings are parsed as git parses them', () => {
  const text = String.raw`# [no] key = 1
[Core] bare
  excludesFile = "C:\\Users\\A B\\#ignore" # Why
[filter "Git.\"crypt\""]
  smudge = \"git-crypt\" \
smudge ; more
  clean =
[a.b]
  c = x" ; "y\tz
`.replaceAll('\n', '\r\n');
  writeFileSync(join(home, 'config'), text);
  const listed = execFileSync('git', ['config', '-lz', '--file', join(home, 'config')], { env: { PATH } });
  const entries = String(listed).split('\0').slice(0, -1);
  expect(parseConfig(text)).toEqual(entries.map((entry) => [...entry.split('\n'), 'true'].slice(0, 2)));
});
