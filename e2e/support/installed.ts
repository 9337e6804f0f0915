import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { chmodSync, copyFileSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { chromium } from '@playwright/test';
import { createRepository, FIXED, REQUEST, testsPass } from './failing-test.ts';
import { filesIn, until, writeFiles } from './world.ts';

const WINDOWS = process.platform === 'win32';
const NOBODY = 65534;

/** Returns the paths inside an installed package, given the program that opens its window. */
export function getPackagePaths(program) {
  const resources = join(dirname(program), process.platform === 'darwin' ? '../Resources' : 'resources');
  const root = join(resources, 'guesthouse');
  return {
    root,
    command: join(root, 'bin', WINDOWS ? 'guesthouse.cmd' : 'guesthouse'),
    node: join(root, 'node_modules/node/bin', WINDOWS ? 'node.exe' : 'node'),
  };
}

export function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/**
 * Simulates a user who has installed Guesthouse, and has no checkout, no data and an empty cache. `command` is the path
 * of their `guesthouse`. When the tests run as root, the user is "nobody" unless `asSelf` is set.
 */
export function createUser(command, variables = {}, asSelf = false) {
  const base = realpathSync.native(mkdtempSync(join(tmpdir(), 'guesthouse user ')));
  const account = process.getuid?.() === 0 && !asSelf ? { uid: NOBODY, gid: NOBODY } : {};
  const handOver = (path) => {
    if (account.uid) execFileSync('chown', ['-R', `${NOBODY}:${NOBODY}`, path]);
    return path;
  };
  const foreign = /^(npm_|NODE_|ELECTRON_|XDG_|ANTHROPIC_|OPENAI_|(GOOGLE_)?GEMINI_|GUESTHOUSE_MODEL_|PATH$)/i;
  const env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !foreign.test(name))),
    // This PATH leaves out the checkout's programs, and on Windows any QEMU that only PATH would find.
    PATH: WINDOWS ? `${process.env.SystemRoot}\\System32` : '/usr/bin:/bin',
    GUESTHOUSE_HOME: join(base, 'data'),
    GUESTHOUSE_CACHE: join(base, 'cache'),
    GUESTHOUSE_KEYCHAIN: 'off',
    ...variables,
  };
  if (account.uid) {
    env.HOME = writeFiles(join(base, 'home'), {});
    if (env.XAUTHORITY) {
      copyFileSync(env.XAUTHORITY, join(base, 'display'));
      env.XAUTHORITY = join(base, 'display');
    }
  }
  chmodSync(handOver(base), 0o755);

  function start(program, args, more = {}) {
    const options = { cwd: base, env: { ...env, ...more }, stdio: ['ignore', 'pipe', 'pipe'], ...account };
    const child = program.endsWith('.cmd')
      ? spawn([program, ...args].map((word) => `"${word}"`).join(' '), { ...options, shell: true })
      : spawn(program, args, options);
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr']) {
      child[name].setEncoding('utf8').on('data', (text) => {
        output[name] += text;
      });
    }
    const done = new Promise((settle, fail) =>
      child.on('error', fail).on('close', (status) => settle({ status, ...output })),
    );
    return { child, output, done };
  }

  const user = {
    base,
    env,
    command,
    start,
    async cli(...args) {
      const { status, stdout, stderr } = await start(user.command, ['--json', ...args]).done;
      assert.equal(status, 0, `guesthouse ${args.join(' ')}: ${stdout}${stderr}`);
      return JSON.parse(stdout);
    },
    /** Runs a program in a task's sandbox, and gives its output. */
    async exec(task, ...argv) {
      const { status, stdout, stderr } = await start(user.command, ['exec', task, '--', ...argv]).done;
      assert.equal(status, 0, `${argv.join(' ')}: ${stdout}${stderr}`);
      return stdout;
    },
    repository: (name) => handOver(createRepository({ folder: (_, files) => writeFiles(join(base, name), files) })),
    async dispose() {
      await user.cli('engine', 'stop');
      rmSync(base, { recursive: true, force: true, maxRetries: 10 });
    },
  };
  return user;
}

/**
 * Returns the page of an app that was started with `--remote-debugging-port=0`. Playwright's own launcher cannot be
 * used, because of the app's Electron fuses.
 */
export async function connectToWindow({ child, output }) {
  const address = await until(() => {
    if (child.exitCode !== null || child.signalCode) throw new Error(`The app ended: ${output.stderr}`);
    return /ws:\/\/\S+(?=\s)/.exec(output.stderr)?.[0];
  });
  const browser = await chromium.connectOverCDP(address, { noDefaults: true });
  return until(() => browser.contexts()[0].pages()[0]);
}

/**
 * Fixes the failing test through the CLI, applies and undoes the fix, and returns the task. `scriptFix` must have
 * prepared the model.
 */
export async function fixFailingTestByCli(user) {
  const folder = user.repository('shop');
  const before = filesIn(folder);
  assert.equal(testsPass(folder), false);
  const { task, reply } = await user.cli('run', '--folder', folder, '--model', 'compatible/mock', REQUEST);
  assert.match(reply, /the test passes/);
  assert.deepEqual(filesIn(folder), before);

  assert.deepEqual((await user.cli('apply', task)).applied, ['src/total.js']);
  assert.deepEqual(filesIn(folder), { ...before, 'src/total.js': FIXED });
  assert.equal(testsPass(folder), true);
  await user.cli('undo', task);
  assert.deepEqual(filesIn(folder), before);
  return task;
}
