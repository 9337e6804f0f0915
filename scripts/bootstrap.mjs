// This is the only script that runs on the user's own Node (20 or later). It installs the packages, which include
// Node 24, and then runs scripts/<command>.ts on Node 24.
import { spawn, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { undoLinkToClone } from './steps/git-install.mjs';

const root = dirname(dirname(fileURLToPath(import.meta.url)));
const windows = process.platform === 'win32';
const node = join(root, 'node_modules', 'node', 'bin', windows ? 'node.exe' : 'node');
const stampFile = join(root, 'node_modules', '.guesthouse-installed');

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(message);
  process.exit(1);
}

if (Number.parseInt(process.versions.node, 10) < 20)
  fail(`Guesthouse needs Node 20 or later. This is ${process.version}.`);

const [command, ...args] = process.argv.slice(2);
// npm runs "prepare" before it packs, and also at the end of an install, such as the one below.
if (command === 'prepare' && process.env.npm_command === 'ci') process.exit(0);
if (command === 'prepare') undoLinkToClone(root, 'guesthouse');

const stamp = createHash('sha256')
  .update(readFileSync(join(root, 'package-lock.json')))
  .digest('hex');
const current =
  command === 'prepare' && process.env.npm_command === 'install'
    ? existsSync(join(root, 'node_modules', 'vite'))
    : existsSync(stampFile) && readFileSync(stampFile, 'utf8') === stamp;
if (!existsSync(node) || !current) {
  console.error('Installing packages and Node 24...');
  const options = [
    ...['--include=dev', '--ignore-scripts=false', '--no-audit', '--no-fund'],
    // Engine warnings are noise here: the packages run on the Node 24 that this installs.
    '--loglevel=error',
  ];
  // The npm that runs this script hands its own options down, and these would send the packages elsewhere or nowhere.
  const handedDown = /^npm_config_(global|location|dry_run|allow_scripts)$/i;
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !handedDown.test(name)));
  // npm runs through a shell, since it is a batch file on Windows.
  const install = spawnSync(`npm ci ${options.join(' ')}`, { cwd: root, env, stdio: ['ignore', 2, 2], shell: true });
  if (install.status !== 0) fail('The packages could not be installed. Check your connection, then try again.');
  if (!existsSync(node)) fail('Node 24 was not installed. Allow npm to run the install script of the package "node".');
  writeFileSync(stampFile, stamp);
}

const script = command === 'prepare' ? 'build' : command;
const PATH = [dirname(node), join(root, 'node_modules', '.bin'), process.env.PATH].join(delimiter);
const child = spawn(node, [join(root, 'scripts', `${script}.ts`), ...args], {
  cwd: root,
  stdio: 'inherit',
  env: { ...process.env, PATH },
});
process.on('SIGINT', () => child.kill('SIGINT')).on('SIGTERM', () => child.kill('SIGTERM'));
// npm passes a signal on to the shell that runs this script, and some shells just end without passing it further.
const parent = process.ppid;
const watch = setInterval(() => {
  if (process.ppid === parent) return;
  clearInterval(watch);
  child.kill('SIGTERM');
}, 500);
child.on('exit', (code) => process.exit(code ?? 1));
