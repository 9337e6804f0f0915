import { spawn } from 'node:child_process';
import {
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { getCacheFolder } from '../electron/client/app-folders.ts';
import { ImageStore } from '../electron/engine/sandbox/image/images.ts';
import { copyApp } from './support/app.ts';
import { listProcessesBelow } from './support/processes.ts';
import { createWorld, isAlive, ROOT, until, writeFiles } from './support/world.ts';

function ownWorld(variables = {}) {
  const world = createWorld(variables);
  onTestFinished(() => world.dispose());
  const newTask = async (files = {}) => (await world.cli('new', '--folder', world.folder('work', files))).task;
  const machines = () => listProcessesBelow(world.base).filter(({ isQemu }) => isQemu);
  const stateOf = async (task) => (await world.cli('show', task)).sandbox.state;
  return { world, newTask, machines, stateOf };
}

test('an image with a wrong byte, or whose build was cut off, never boots and is built again', async () => {
  const { world, newTask, machines } = ownWorld();
  const { digest } = await new ImageStore(join(ROOT, 'vm-images/recipe'), getCacheFolder()).current();
  const cache = world.folder('cache');
  for (const name of readdirSync(getCacheFolder()).filter((each) => /^(blanks|accelerator-)/.test(each)))
    symlinkSync(join(getCacheFolder(), name), join(cache, name));
  const elsewhere = mkdtempSync('/dev/shm/guesthouse-test-');
  onTestFinished(() => rmSync(elsewhere, { recursive: true }));
  expect(statSync(elsewhere).dev).not.toBe(statSync(world.base).dev);
  Object.assign(world.env, { GUESTHOUSE_CACHE: cache, TMPDIR: elsewhere });

  // A recipe that makes the real image in a moment. At 70% of its last file it does what the test has laid out.
  const app = copyApp(world);
  const real = join(getCacheFolder(), 'images', digest);
  const step = (script) => writeFiles(world.base, { step: script });
  writeFiles(join(app.root, 'vm-images/recipe'), {
    'build.sh': `set -e; ln -s '${real}'/{kernel,root.squashfs} .; cp '${real}/sources' .; [ ! -e '${real}/bzImage' ] || ln -s '${real}/bzImage' .;  echo 'STEP Packing'
      head -c $(($(stat -c %s '${real}/initrd') * 7 / 10)) '${real}/initrd' >initrd; . '${world.base}/step'; cp '${real}/initrd' .`,
  });
  step(`touch '${world.base}/under-way'; sleep 600`);
  await app.start();
  const task = await newTask({ 'a.txt': 'a' });
  const exec = () => world.start(['exec', task, '--', 'cat', 'a.txt']).done;
  const cutOff = exec();
  await until(() => existsSync(join(world.base, 'under-way')));
  await world.crash();
  await until(() => listProcessesBelow(world.base).every(({ cwd }) => !cwd.startsWith(cache)), 10);
  expect((await cutOff).status).toBe(125);

  step('');
  await app.start();
  expect((await world.attempt('doctor')).value.checks).toContainEqual(
    expect.objectContaining({ name: 'image', ok: false }),
  );
  expect(await exec()).toMatchObject({ status: 0, stdout: 'a' });

  await world.cli('engine', 'stop');
  const initrd = join(cache, 'images', digest, 'initrd');
  const bytes = readFileSync(initrd);
  bytes[bytes.length - 1] ^= 1;
  // Writing in place damages the kept image too, which is the same file.
  writeFileSync(initrd, bytes);
  step('echo "E: the mirror is gone" >&2; exit 1');
  await app.start();
  expect(await exec()).toMatchObject({
    status: 125,
    stderr: expect.stringMatching(/could not be built.*GUESTHOUSE_DEBIAN_MIRROR.*mirror is gone/s),
  });
  expect(machines()).toEqual([]);
  const { checks } = (await world.attempt('doctor')).value;
  expect(checks.find(({ name }) => name === 'image').detail).toMatch(/damaged.*built/);

  step('');
  expect(await exec()).toMatchObject({ status: 0, stdout: 'a' });
  expect((await world.cli('show', task)).messages.at(-1).text).toMatch(/image.*damaged/);
  expect(readFileSync(initrd).equals(readFileSync(join(real, 'initrd')))).toBe(true);
});

test('a machine ends with its engine, booting or booted, and two relaunches make exactly one', async () => {
  const { world, newTask, machines, stateOf } = ownWorld();
  const sleeper = spawn('sleep', ['600']);
  onTestFinished(() => void sleeper.kill());
  const task = await newTask({ 'a.txt': 'a' });
  const address = join(world.home, 'engine.json');
  async function kill() {
    const left = JSON.parse(readFileSync(address, 'utf8'));
    process.kill(left.pid, 'SIGKILL');
    await until(() => listProcessesBelow(world.base).length === 0, 10);
    writeFileSync(address, JSON.stringify({ ...left, pid: sleeper.pid }));
    expect(await world.cli('engine', 'stop')).toEqual({ pid: null, vms: [] });
    expect(await Promise.all([stateOf(task), stateOf(task)])).toEqual(['off', 'off']);
  }

  await world.sh(task, 'echo collected > a.txt');
  expect(machines()).toHaveLength(1);
  await kill();

  const booting = world.start(['exec', task, '--', 'true']);
  await until(() => machines().length > 0);
  expect(await stateOf(task)).toBe('starting');
  await kill();
  expect((await booting.done).status).toBe(125);
  expect(readdirSync(join(world.home, 'tasks', task))).not.toContain('seed.tar');

  await world.cli('engine', 'stop');
  const read = () => world.sh(task, 'cat a.txt /proc/sys/kernel/random/boot_id');
  const [first, second] = await Promise.all([read(), read()]);
  expect([first, second]).toEqual([expect.stringMatching(/^collected\n/), first]);
  expect((await world.cli('engine', 'status')).vms).toEqual(machines().map(({ pid }) => ({ task, pid })));
  expect([machines().length, isAlive(sleeper.pid)]).toEqual([1, true]);
});

test('a start that is asked for while its task is removed brings no machine back', async () => {
  const { world, newTask, machines } = ownWorld();
  const task = await newTask();
  await world.sh(task, 'true');
  const { peer, close } = await world.connect();
  onTestFinished(close);
  const warming = [];
  const typing = setInterval(() => warming.push(peer.call('task/warm', { task }).catch(() => {})), 5);
  await peer.call('task/remove', { task, yes: true }).finally(() => clearInterval(typing));
  await Promise.all(warming);
  expect(machines()).toEqual([]);
  await world.cli('trash', 'empty', '--yes');
  expect(readdirSync(join(world.home, 'tasks'))).toEqual([]);
});

test('a machine runs only while it is used, in a data folder with the oddest of paths', async () => {
  const { world, newTask, machines, stateOf } = ownWorld({ GUESTHOUSE_IDLE_SECONDS: '2' });
  const odd = `-dätä 日本, a:b="c" 'd' $(e) \`f\` %41?#\\;`;
  const real = world.folder(join(odd, 'x'.repeat(200), `${odd}\n`));
  const link = join(world.base, `link ${odd}${'y'.repeat(100)}`);
  symlinkSync(real, link);
  Object.assign(world.env, { GUESTHOUSE_HOME: link, TMPDIR: world.folder('tmp') });
  const served = await world.serve();
  const task = await newTask({ 'a.txt': 'a' });
  for (const look of ['show', 'changes', 'checkpoints', 'audit']) await world.cli(look, task);
  expect([machines(), readdirSync(join(real, 'tasks'))]).toEqual([[], []]);

  const id = 'cat /proc/sys/kernel/random/boot_id';
  const before = await world.sh(task, `sleep 4; echo kept > a.txt; ${id} | tee /dev/shm/id`);
  await until(async () => machines().length === 0 && (await stateOf(task)) === 'off');
  expect(await world.sh(task, 'cat /dev/shm/id a.txt')).toBe(`${before}kept\n`);
  expect((await world.cli('doctor')).checks).toContainEqual({ name: 'data-folder', ok: true, detail: link });

  // A killed engine cannot remove its socket, which for so long a path is in the temporary folder.
  await world.crash();
  served.stop();
  expect(await world.cli('apply', task)).toEqual({ applied: ['a.txt'], held: [] });
  expect(await world.sh(task, 'cat a.txt')).toBe('kept\n');
  await until(() => listProcessesBelow(world.base).length === 0);
  expect(readdirSync(world.env.TMPDIR)).toEqual([]);
});
