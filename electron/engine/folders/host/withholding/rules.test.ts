import { execFileSync } from 'node:child_process';
import { appendFileSync, chownSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { NEVER_ABORTED } from '../../../base/abort.ts';
import { ancestorsOf } from '../../state/paths.ts';
import { readTexts, temporaryDirectory, writeTree } from '../../testing/tree.ts';
import { World } from '../../testing/world.ts';
import { HostFolder } from '../folder.ts';
import { surveyFolder } from '../survey.ts';
import { WITHHOLD_REASONS, WithholdingRules } from './rules.ts';

const files = (...paths) => Object.fromEntries(paths.map((path) => [path, 'x']));
const git = (cwd, ...args) => execFileSync('git', args, { cwd, encoding: 'utf8', stdio: 'pipe' });

function folderWith(tree, tracked) {
  const root = temporaryDirectory();
  onTestFinished(() => rmSync(root, { recursive: true }));
  writeTree(root, tree);
  if (tracked) git(root, 'init', '--template=');
  if (tracked?.length) git(root, 'add', '--force', ...tracked);
  return root;
}

/** Decides as a scan does: a file goes in only if all its ancestors do. */
async function letIn(root, overrides = {}) {
  const rules = await WithholdingRules.load(
    new HostFolder(root),
    Object.entries(overrides).map(([path, choice]) => ({ path, choice })),
  );
  const passes = (path) =>
    ancestorsOf(path).every((parent) => !rules.getReason(parent, true)) && !rules.getReason(path, false);
  return Object.keys(readTexts(root)).filter(passes).sort();
}

function gitLetsIn(root) {
  return git(root, 'ls-files', '-z', '--cached', '--others', '--exclude-standard').split('\0').slice(0, -1).sort();
}

test('nested rules, negations and tracked files are read as git reads them, from a subfolder too', async () => {
  const tree = {
    '.gitignore': '\xef\xbb\xbf*.log\r\n!keep.log\r\nbuild/\n/top\napp/only\n\\#hash\nspace\\ \n',
    'app/.gitignore': '!build/\n*.tmp\n!a.log\n',
    '.git/info/exclude': 'local\n',
    ...files('a.log', 'keep.log', 'tracked.log', 'top', '#hash', 'space ', 'build/x', 'build/in/tracked', 'build/in/y'),
    ...files('app/a.log', 'app/b.log', 'app/top', 'app/only', 'app/c.tmp', 'app/local', 'app/main', 'A.LOG'),
    ...files('app/build/x', 'app/build/x.log', 'app/build/deep/y.log', 'app/build/deep/y', 'line\nbreak.log', '-dash'),
  };
  const root = folderWith(tree, ['tracked.log', 'build/in/tracked', 'app/main']);
  expect(await letIn(root)).toEqual(gitLetsIn(root));
  expect(await letIn(join(root, 'app'))).toEqual(gitLetsIn(join(root, 'app')));
});

test('random rules are read as git reads them', async () => {
  const paths = ['x', 'y.o', 'a/x', 'a/y.o', 'a/b/x', 'a/b/y.o', 'a/b/a/x', 'b/x', 'b/a/y.o'];
  const root = folderWith(files(...paths), ['a/b/x']);
  const part = fc.constantFrom('a', 'b', 'x', '*', '**', '*.o', '?', '[ab]', '[!a]', '[z-a]', '[', 'x\\');
  const pattern = fc
    .tuple(fc.constantFrom('', '', '!', '/', '!/'), fc.array(part, { minLength: 1, maxLength: 3 }), fc.boolean())
    .map(([start, parts, slash]) => start + parts.join('/') + (slash ? '/' : ''));
  const rules = fc.array(pattern, { maxLength: 4 }).map((patterns) => patterns.join('\n'));
  await fc.assert(
    fc.asyncProperty(rules, rules, rules, async (top, middle, deep) => {
      writeTree(root, { '.gitignore': top, 'a/.gitignore': middle, 'a/b/.gitignore': deep });
      expect(await letIn(root)).toEqual(gitLetsIn(root));
    }),
    { numRuns: 100, seed: 1 },
  );
});

test('a folder that merely lies in a repository is not ruled by it', async () => {
  const root = folderWith({ '.gitignore': '*', 'notes/a': 'x' }, []);
  expect(await letIn(join(root, 'notes'))).toEqual(['a']);
});

test('secrets and listed files stay out even when tracked, and caches unless tracked', async () => {
  const harmless = { '.env.example': 'x', 'a/.npmrc': 'fund=false', 'credentials/form': 'x', 'venv/tracked': 'x' };
  const root = folderWith(
    {
      ...harmless,
      '.guesthouseignore': 'private/\n',
      '.npmrc': '//registry/:_authToken=x',
      ...files('.env', 'a/.ENV.local', 'a/server.pem', '.ssh/config', 'Private/a', 'node_modules/a', 'venv/b'),
      ...files('a/.git/config', '~$open.xlsx'),
    },
    ['.env', 'Private/a', 'venv/tracked'],
  );
  expect(await letIn(root)).toEqual([...Object.keys(harmless), '.guesthouseignore'].sort());
});

test("overrides let in and keep out, but never git's data, nor a secret along with its folder", async () => {
  const root = folderWith({
    '.gitignore': 'dist/\nout/\n',
    ...files('.env', 'dist/a', 'dist/.env', 'out/in/a', 'out/in/b', 'src/a', 'src/b', '.git/config'),
  });
  const included = ['.env', 'dist', 'out/in/a', 'src/b', '.git/config'].map((path) => [path, 'include']);
  const overrides = { ...Object.fromEntries(included), src: 'exclude' };
  expect(await letIn(root, overrides)).toEqual(['.env', '.gitignore', 'dist/a', 'out/in/a', 'src/b']);
});

test('the survey counts what goes in, and lists what does not with sizes, secrets first', async () => {
  const crowd = files(...Array.from({ length: 1100 }, (_, n) => `node_modules/${n}`));
  const root = folderWith({ '.gitignore': 'dist', 'a/b': '12', 'dist/x/y': '123', 'z.pem': '1', ...crowd }, []);
  const host = new HostFolder(root);
  using world = new World();
  const { db } = world.stores;
  expect(await surveyFolder(db, host, NEVER_ABORTED)).toMatchObject({
    files: 2,
    bytes: 6,
    more: 0,
    withheld: [
      { path: 'z.pem', reason: WITHHOLD_REASONS.secret, bytes: 1, overridable: true },
      { path: 'dist', reason: WITHHOLD_REASONS.ignored, bytes: 3, partial: false },
      { path: 'node_modules', reason: WITHHOLD_REASONS.cache, partial: true },
    ],
  });
  await expect(surveyFolder(db, host, AbortSignal.abort())).rejects.toThrow();
});

test("a database's side files go in or stay out with it", async () => {
  const root = folderWith({
    '.gitignore': '*-wal\n*-shm\nlocal.db\n',
    '.guesthouseignore': 'clients.db\nlisted.db-wal\n',
    ...files('app.db', 'app.db-wal', 'app.db-shm', 'local.db', 'local.db-journal', 'clients.db', 'clients.db-journal'),
    ...files('listed.db', 'listed.db-wal', 'alone-wal', 'travel-journal'),
  });
  const names = (await letIn(root)).filter((name) => !name.startsWith('.'));
  expect(names).toEqual(['app.db', 'app.db-shm', 'app.db-wal', 'listed.db', 'travel-journal']);
});

const warningsOf = async (root) => {
  const rules = await WithholdingRules.load(new HostFolder(root), []);
  rules.getReason('a', false);
  return rules.warnings.join();
};
const plain = async (root) => (await letIn(root)).filter((path) => !/(^|\/)\./.test(path));

test('an ignore file behind a link is obeyed, in the folder and out of it', async () => {
  const outside = folderWith({ rules: 'c\n' });
  const root = folderWith({
    ...{
      '.aiignore': 'a\n',
      '.guesthouseignore': { link: '.aiignore' },
      'd/.gitignore': { link: join(outside, 'rules') },
    },
    ...files('a', 'b', 'c', 'd/c'),
  });
  expect(await plain(root)).toEqual(['b', 'c']);
});

test.each([
  ['a link that leads nowhere', { '.guesthouseignore': { link: 'gone' } }],
  ['The system reported ELOOP', { '.guesthouseignore': { link: '.guesthouseignore' } }],
  ['not an ordinary file', { '.guesthouseignore/rules': 'a' }],
  ['not plain text', { '.guesthouseignore': '{\\rtf1 a}' }],
  ['a link that leads nowhere', { '.gitignore': { link: 'gone' } }],
])('rules that cannot be read withhold everything, and say why: %s', async (cause, tree) => {
  const root = folderWith({ ...tree, ...files('a', 'd/b') });
  expect(await letIn(root)).toEqual([]);
  expect(await warningsOf(root)).toContain(cause);
});

test('a line of .guesthouseignore means the same however it is spelled or saved', async () => {
  const [composed, decomposed] = ['NFC', 'NFD'].map((form) => 'Gehälter [2026].xlsx'.normalize(form));
  for (const name of [composed, decomposed]) {
    const root = folderWith(files(`Büro/${name}`, 'Büro/other.txt'));
    const lines = [
      ...[composed, decomposed, composed.toUpperCase(), `  ${composed}\t`, `"${composed}"`, `${composed} # salaries`],
      ...[
        `./Büro/${composed}`,
        `Büro\\${composed}`,
        `.\\Büro\\${composed}`,
        `Büro//${composed}`,
        `${root}/Büro/${composed}`,
      ],
      ...['Geh?lter*', 'Büro/*.XLSX'.normalize('NFD'), '*.{csv,xlsx}', `# First\r${composed}\r`],
    ];
    const wide = Buffer.from(`\ufeff${composed}\r\n`, 'utf16le');
    for (const saved of [
      ...lines,
      `\ufeff${composed}`,
      wide,
      Buffer.from(wide).swap16(),
      Buffer.from('Gehälter*', 'latin1'),
    ]) {
      writeFileSync(join(root, '.guesthouseignore'), saved);
      expect(await plain(root), String(saved)).toEqual(['Büro/other.txt']);
    }
    rmSync(join(root, '.guesthouseignore'));
    for (const file of ['.guesthouseignore.txt', '.GuesthouseIgnore', '.gitignore']) {
      writeFileSync(join(root, file), 'Gehä*'.normalize(name === composed ? 'NFD' : 'NFC'));
      expect(await plain(root), file).toEqual(['Büro/other.txt']);
      rmSync(join(root, file));
    }
  }
});

test('rules hold from above the connected folder, and in a repository below it', async () => {
  const tree = { '.guesthouseignore': 'app/a\nprivate\n', '.gitignore': 'b\n', 'app/lib/.git/info/exclude': 'c\n' };
  const root = folderWith({ ...tree, ...files('app/a', 'app/b', 'app/c', 'app/lib/c', 'private/deep/a') }, []);
  expect(await plain(join(root, 'app'))).toEqual(['c']);
  expect(await plain(join(root, 'private/deep'))).toEqual([]);
});

test("in a folder of repositories, a change to the user's git settings counts at once", async () => {
  const settings = folderWith({ config: '[include]\npath = more\n', first: 'a\n', second: 'b\n' });
  vi.stubEnv('GIT_CONFIG_GLOBAL', join(settings, 'config'));
  onTestFinished(() => void vi.unstubAllEnvs());
  const root = folderWith(files('app/a', 'app/b'));
  git(join(root, 'app'), 'init', '--template=');
  expect(await letIn(root)).toEqual(['app/a', 'app/b']);
  writeTree(settings, { more: `[core]\nexcludesFile = ${join(settings, 'first')}\n` });
  expect(await letIn(root)).toEqual(['app/b']);
  writeTree(settings, { more: `[core]\nexcludesFile = ${join(settings, 'second')}\n` });
  expect(await letIn(root)).toEqual(['app/a']);
});

test("when git fails, the repository's rules are obeyed without it, and the user is told", async () => {
  const tree = { '.git/info/exclude': 'local\n', '.gitignore': 'above\n', '.mine': 'mine\n' };
  const root = folderWith({ ...tree, ...files('app/local', 'app/above', 'app/mine', 'app/a') }, ['app/a']);
  git(root, 'config', 'core.excludesFile', join(root, '.mine'));
  expect(await warningsOf(root)).toBe('');
  const rules = await WithholdingRules.load(new HostFolder(root), []);
  expect([rules.getReason('app/mine', false), rules.indirectIgnoreFiles]).toEqual([
    WITHHOLD_REASONS.ignored,
    ['.mine'],
  ]);
  expect(await warningsOf(folderWith(files('a')))).toBe('');

  if (process.getuid() === 0) {
    chownSync(root, 12345, 12345);
    expect(await plain(root)).toEqual(['app/a']);
    expect(await warningsOf(root)).toContain('dubious ownership');
    chownSync(root, 0, 0);
  }
  writeFileSync(join(root, '.git/index'), 'damaged');
  for (const [folder, left] of [
    [root, 'app/a'],
    [join(root, 'app'), 'a'],
  ]) {
    expect(await plain(folder)).toEqual([left]);
    expect(await warningsOf(folder)).toMatch(/Git cannot read the repository.*index file/);
  }
  // Now nobody can tell which ignore file the settings name.
  appendFileSync(join(root, '.git/config'), '[broken');
  expect(await plain(root)).toEqual([]);
  expect(await plain(join(root, 'app'))).toEqual([]);
});
