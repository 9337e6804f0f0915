import { execFileSync, spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connectIfRunning } from '../../electron/client/engine.ts';
import { openSession } from '../../electron/client/session.ts';
import { NO_RUNTIMES } from '../../scripts/steps/runtimes.ts';
import { runCliInProcess } from './cli-in-process.ts';
import { exec } from './exec.ts';

export const ROOT = resolve(import.meta.dirname, '../..');
export const CLI = join(ROOT, 'dist', 'cli.js');

/** These variables let an engine ask the host's npm and pip for their registries, which takes it most of a second. */
export const HOST_REGISTRIES = {
  npm_config_registry: process.env.npm_config_registry,
  PIP_INDEX_URL: process.env.PIP_INDEX_URL,
};

/** These commands start programs of their own, which must inherit the world's variables. */
const NEEDS_OWN_PROCESS = ['doctor', 'database'];

/** Polls until `check` gives something truthy, and returns that. */
export async function until(check, seconds = 120) {
  const began = Date.now();
  for (;;) {
    const started = Date.now();
    const value = await check();
    if (value) return value;
    if (Date.now() - began > seconds * 1000) throw new Error(`Still waiting after ${seconds} s for: ${check}`);
    // The pause grows with the check's duration and with the wait, which leaves processor time for the awaited work.
    await sleep(Math.min(Math.max(50, Date.now() - started, (Date.now() - began) / 10), 400));
  }
}

/**
 * A killed process shows as a zombie while its other threads, which may wait for the disk, still hold its files. Such a
 * process counts as alive.
 */
export function isAlive(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8')) || readdirSync(`/proc/${pid}/task`).length > 1;
  } catch {
    return false;
  }
}

export function writeFiles(root, files) {
  mkdirSync(root, { recursive: true });
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  return root;
}

/**
 * Reads every file below a folder, .git included, by relative path. Files that vanish meanwhile are skipped, since an
 * apply may be under way.
 */
export function filesIn(root) {
  const entries = readdirSync(root, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = entries.map((entry) => join(entry.parentPath, entry.name)).sort();
  const read = (path) => {
    try {
      return [[relative(root, path).replaceAll(sep, '/'), readFileSync(path, 'latin1')]];
    } catch (error) {
      if (error.code === 'ENOENT') return [];
      throw error;
    }
  };
  return Object.fromEntries(paths.flatMap(read));
}

export const git = (cwd, ...args) =>
  execFileSync('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.invalid', ...args], {
    cwd,
    encoding: 'utf8',
  });

/** A world is a temporary data folder with an engine of its own, and room beside it for the folders to connect. */
export function createWorld(variables = {}) {
  const base = realpathSync(mkdtempSync(join(tmpdir(), 'guesthouse-test-')));
  const home = join(base, 'data');
  // No real key or address may reach an engine under test.
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(ANTHROPIC|OPENAI|(GOOGLE_)?GEMINI|GUESTHOUSE_MODEL)_/.test(name),
  );
  const env = {
    ...Object.fromEntries(inherited),
    GUESTHOUSE_HOME: home,
    NODE_COMPILE_CACHE: join(ROOT, 'node_modules', '.cache', 'compiled'),
    GUESTHOUSE_KEYCHAIN: 'off',
    ...NO_RUNTIMES,
    npm_config_registry: 'http://npm.test/',
    PIP_INDEX_URL: 'http://pip.test/simple',
    ...variables,
  };

  /** Starts the CLI as a process. */
  function start(args, options = {}) {
    const child = spawn(process.execPath, [CLI, ...args], { cwd: base, env: { ...env, ...options.env } });
    if (options.input !== null) child.stdin.on('error', () => {}).end(options.input);
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr']) {
      child[name].setEncoding('utf8').on('data', (text) => {
        output[name] += text;
      });
    }
    const done = new Promise((settle) => child.on('close', (status) => settle({ status, ...output })));
    return { child, output, done };
  }

  /** Runs a command with --json, and gives its status and value. For speed, it runs in this process. */
  async function attempt(...args) {
    const argv = ['--json', ...args];
    const running = NEEDS_OWN_PROCESS.includes(args[0]) ? start(argv).done : runCliInProcess(CLI, argv, env, base);
    const { status, stdout } = await running;
    return { status, value: JSON.parse(stdout) };
  }

  /** Runs a command with --json that must succeed, and gives its value. */
  async function cli(...args) {
    const { status, value } = await attempt(...args);
    if (status !== 0) throw new Error(`guesthouse ${args.join(' ')} exited with ${status}: ${JSON.stringify(value)}`);
    return value;
  }

  async function dispose() {
    await cli('engine', 'stop').catch(() => {});
    rmSync(base, { recursive: true, force: true });
  }

  /** Connects a protocol client to the running engine. */
  async function connect(client = 'app') {
    const socket = await connectIfRunning(env.GUESTHOUSE_HOME);
    if (!socket) throw new Error('No engine runs.');
    return openSession(socket, client, env);
  }

  /** Calls `use` with a new connection. Starts the engine if none runs. */
  async function withSession(use) {
    const session = await connect('cli').catch(() => cli('tasks').then(() => connect('cli')));
    return use(session).finally(session.close);
  }

  return {
    base,
    home,
    env,
    start,
    attempt,
    cli,
    connect,
    call: (method, params) => withSession(({ peer }) => peer.call(method, params)),
    engineLog: () => readFileSync(join(home, 'engine.log'), 'utf8'),
    folder: (name, files = {}) => writeFiles(join(base, name), files),

    /** Runs a shell script in a task's sandbox, as the user would, and gives its output. */
    async sh(task, script) {
      const { status, stdout, stderr } = await withSession((session) => exec(session, task, ['sh', '-ec', script]));
      if (status !== 0) throw new Error(`${script} exited with ${status}: ${stdout}${stderr}`);
      return stdout;
    },

    /** Runs `guesthouse serve`, and gives the address with its token. */
    async serve() {
      const { child, output } = start(['serve']);
      const url = await until(() => {
        if (child.exitCode !== null) throw new Error(`guesthouse serve ended: ${output.stderr}`);
        return /http:\/\/\S+/.exec(output.stdout)?.[0];
      });
      return { url, stop: () => child.kill() };
    },

    /** Kills this world's engine with SIGKILL, and waits until the engine and its VMs are gone. */
    async crash() {
      const { pid, vms } = await cli('engine', 'status');
      process.kill(pid, 'SIGKILL');
      await until(() => ![pid, ...vms.map((vm) => vm.pid)].some(isAlive));
    },

    dispose,
    [Symbol.asyncDispose]: dispose,
  };
}
