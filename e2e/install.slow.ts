// These tests install the app globally with the user's own npm and Node, each into a separate prefix. They need npm's
// registry.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, readdirSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { getCacheFolder } from '../electron/client/app-folders.ts';
import { scriptFix } from './support/failing-test.ts';
import { createUser, fixFailingTestByCli } from './support/installed.ts';
import { startModel } from './support/model.ts';
import { git, ROOT, until } from './support/world.ts';

const base = realpathSync(mkdtempSync(join(tmpdir(), 'guesthouse-install-')));
const source = join(base, 'source');
const PATH = process.env.PATH.split(delimiter)
  .filter((folder) => !folder.includes('node_modules'))
  .join(delimiter);
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_(?!config_registry)/.test(name))),
  PATH,
};
const npm = (cwd, ...args) => execFileSync('npm', args, { cwd, env, encoding: 'utf8', stdio: 'pipe' }).trim();
const install = (name, ...args) => {
  npm(base, 'install', '--global', '--prefix', join(base, name), '--no-audit', ...args);
  return join(base, name, 'bin', 'guesthouse');
};
let model: Awaited<ReturnType<typeof startModel>>;
let tarball: string;

beforeAll(async () => {
  // The copy is like a fresh clone, but includes uncommitted work.
  const files = git(ROOT, 'ls-files', '-z', '--cached', '--others', '--exclude-standard').split('\0');
  for (const file of files.filter((path) => path && existsSync(join(ROOT, path))))
    cpSync(join(ROOT, file), join(source, file));
  git(source, 'init', '--quiet');
  git(source, 'add', '.');
  git(source, 'commit', '--quiet', '-m', 'Everything');
  tarball = join(source, npm(source, 'pack', '--silent'));
  model = await startModel();
  scriptFix(model);
});
afterAll(async () => {
  await model?.stop();
  rmSync(base, { recursive: true, force: true });
});

test.each([
  ['a tarball', () => install('tarball', tarball)],
  ['a git URL', () => install('git', `git+${pathToFileURL(source)}`)],
])('installed from %s, the command sets itself up and does the main job', async (_name, installed) => {
  const command = installed();
  const root = join(realpathSync(command), '../..');
  expect(readdirSync(root).sort()).toEqual(['README.md', 'dist', 'docs', 'node_modules', 'package.json', 'vm-images']);
  expect(readdirSync(join(root, 'node_modules'))).not.toContain('ssh2');
  expect(readdirSync(join(root, 'node_modules', '@koromix'))).toEqual([`koffi-${process.platform}-${process.arch}`]);

  // The user shares the checkout's cache, since the recipe is the same and building an image takes minutes.
  const user = createUser(command, { ...model.env, PATH, GUESTHOUSE_CACHE: getCacheFolder() }, true);
  try {
    const lacking = await user.start(command, ['doctor'], { GUESTHOUSE_QEMU: join(base, 'no-qemu') }).done;
    expect(lacking.stdout).toContain('"guesthouse setup"');
    expect(lacking.stdout).not.toContain('npm run');
    await user.cli('engine', 'stop');

    expect(await user.cli('setup')).toEqual({ ready: true });
    await fixFailingTestByCli(user);
  } finally {
    await user.dispose();
  }
});

test('an install that ran no scripts says what it lacks', async () => {
  const user = createUser(install('bare', '--ignore-scripts', tarball), { PATH }, true);
  const { status, stderr } = await user.start(user.command, ['tasks']).done;
  await user.dispose();
  expect([status, stderr]).toEqual([1, expect.stringContaining('--allow-scripts=node')]);
});

test('SIGTERM to "npm start" ends all that it started', async () => {
  const variables = { PATH, GUESTHOUSE_CACHE: getCacheFolder(), DISPLAY: '', WAYLAND_DISPLAY: '' };
  const user = createUser(join(source, 'dist', 'cli.js'), variables, true);
  const { child, output, done } = user.start('npm', ['start', '--prefix', source]);
  try {
    await until(() => output.stdout.includes('http://') || child.exitCode !== null, 600);
    expect(child.exitCode, output.stderr).toBeNull();
    child.kill('SIGTERM');
    // The child's output closes only when the last process that shares it has ended.
    await until(() => child.stdout.closed);
    await done;
  } finally {
    await user.dispose();
  }
});
