import { existsSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createFakeGguf, writeLlamaServer, writeProgram } from '../../../../../e2e/support/local-model.ts';
import { isAlive, until } from '../../../../../e2e/support/world.ts';
import { NEVER_ABORTED } from '../../../base/abort.ts';
import { temporaryDirectory } from '../../../folders/testing/tree.ts';
import { openTestDatabase } from '../../../store/testing/database.ts';
import { LocalModels } from './local-models.ts';

/** Sets up local models with only the folder `bin` on PATH. */
async function setUp(models, idleMs = 600_000) {
  const home = temporaryDirectory();
  const bin = join(home, 'bin');
  vi.stubEnv('PATH', bin);
  const db = openTestDatabase(join(home, 'db'));
  const local = new LocalModels(db, home, idleMs);
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await local.unload();
    db.close();
    rmSync(home, { recursive: true });
  });
  for (const [name, behaviour] of Object.entries(models)) {
    writeFileSync(join(home, `${name}.gguf`), createFakeGguf(behaviour));
    await local.library.add(join(home, `${name}.gguf`));
  }
  const program = writeLlamaServer(bin);
  const ask = async (name, path, signal = NEVER_ABORTED) => {
    const { url, fetch } = await local.open(name, signal, () => {});
    return fetch(`${url}/${path}`, { body: '{}', signal });
  };
  return { home, bin, program, local, ask, self: async (name) => (await ask(name, 'self')).json() };
}

describe('the server', () => {
  test('is started once, on a private socket, with a key that is not in its arguments and no stray setting', async () => {
    const { self } = await setUp({ one: {} });
    for (const name of ['LLAMA_ARG_TOOLS', 'HF_TOKEN', 'LLAMA_ARG_THREADS']) vi.stubEnv(name, '1');
    const [{ pid, argv, env }, second] = await Promise.all([self('one'), self('one')]);
    const option = (name) => argv[argv.indexOf(name) + 1];
    expect(second.pid).toBe(pid);
    expect([option('--host').endsWith('.sock'), statSync(dirname(option('--host'))).mode & 0o777]).toEqual([
      true,
      0o700,
    ]);
    expect(env.LLAMA_API_KEY).toHaveLength(48);
    expect(argv.join()).not.toContain(env.LLAMA_API_KEY);
    expect([env.LLAMA_ARG_TOOLS, env.HF_TOKEN, env.LLAMA_ARG_THREADS]).toEqual([undefined, undefined, '1']);
    expect(option('--ctx-size')).toBe('8192');
  });

  test('stops when idle and leaves nothing, but never under an answer', async () => {
    const { local, ask, self } = await setUp({ one: {} }, 1000);
    const stop = new AbortController();
    await ask('one', 'endless', stop.signal);
    const { pid } = local.status().running;
    // A timer that is set later with the same delay fires later.
    await new Promise((resolve) => setTimeout(resolve, 1000));
    const waiting = self('one');
    stop.abort();
    const { pid: same, argv } = await waiting;
    expect(same).toBe(pid);
    await until(() => !isAlive(pid) && !existsSync(dirname(argv[argv.indexOf('--host') + 1])));
    expect(local.status().running).toBe(null);
    expect((await self('one')).pid).not.toBe(pid);
  });

  test('makes way for another model or context, and goes with its model', async () => {
    const { local, self } = await setUp({ one: {}, two: {} });
    const [one, two] = [await self('one'), await self('two')];
    expect([isAlive(one.pid), isAlive(two.pid)]).toEqual([false, true]);
    expect(() => local.configure({ context: 12 })).toThrow('from 4096');
    local.configure({ context: 5000 });
    const smaller = await self('two');
    expect(smaller.argv).toContain('5000');
    await local.remove('two');
    expect([isAlive(two.pid), isAlive(smaller.pid)]).toEqual([false, false]);
  });

  test('that dies under an answer is named, and the next request gets a new one', async () => {
    const { local, ask, self } = await setUp({ one: {} });
    const answer = await ask('one', 'endless');
    const { pid } = local.status().running;
    process.kill(pid, 'SIGKILL');
    await expect(answer.text()).rejects.toThrow(/llama-server .* with local\/one. If memory is short/);
    expect((await self('one')).pid).not.toBe(pid);
  });

  test.each([
    [{ failure: "unknown model architecture: 'new'" }, /could not start .* too old .*\n.*architecture: 'new'/],
    [{ failure: 'failed to allocate buffer' }, /could not start .* memory .*\nfailed to allocate/],
    [{ tools: false }, /has no tool calls/],
  ])('that is of no use says why, and does not stay: %j', async (behaviour, message) => {
    const { local, self } = await setUp({ one: behaviour });
    await expect(self('one')).rejects.toThrow(message);
    await until(() => local.status().running === null);
  });

  test('that is still loading holds up neither Stop nor another model', async () => {
    const { local, ask, self } = await setUp({ slow: { hangs: true }, two: {} });
    const stop = new AbortController();
    const asking = ask('slow', 'self', stop.signal);
    const { pid } = await until(() => local.status().running);
    stop.abort(new Error('Stop'));
    await expect(asking).rejects.toThrow('Stop');
    await self('two');
    expect(isAlive(pid)).toBe(false);
  });
});

describe('a missing llama-server', () => {
  test('is named with the way to get it, and can be named by its path', async () => {
    const { home, program, local, self } = await setUp({ one: {} });
    rmSync(program);
    await expect(self('one')).rejects.toThrow('brew install llama.cpp');
    await expect(local.program.install()).rejects.toThrow('brew install llama.cpp');
    expect(() => local.configure({ program: home })).toThrow('not a program');
    local.configure({ program: writeLlamaServer(join(home, 'else where')) });
    expect(isAlive((await self('one')).pid)).toBe(true);
  });

  test("is installed with the user's package manager, and half an installation is not used", async () => {
    const { home, bin, program, local, self } = await setUp({ one: {} });
    rmSync(program);
    const packaged = dirname(writeLlamaServer(join(home, 'package')));
    const unpack = `PATH=/usr/bin:/bin; mkdir -p "$4" && cp -R '${packaged}' "$4/bin"`;
    writeProgram(bin, 'micromamba', `${unpack}; echo "no room for $*"; exit 1`);
    await expect(local.program.install()).rejects.toThrow(/no room for create .* --channel conda-forge llama.cpp/);
    expect(local.status().program).toMatchObject({ path: null, installer: 'micromamba', installing: false });
    writeProgram(bin, 'micromamba', unpack);
    await local.program.install();
    expect(isAlive((await self('one')).pid)).toBe(true);
  });
});
