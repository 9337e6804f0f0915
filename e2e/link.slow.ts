import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { getCacheFolder } from '../electron/client/app-folders.ts';
import { NEVER_ABORTED } from '../electron/engine/base/abort.ts';
import { spawnTethered } from '../electron/engine/base/child-process.ts';
import { QemuBackend } from '../electron/engine/sandbox/qemu/backend.ts';
import { createWorld, ROOT, until, writeFiles } from './support/world.ts';

/** At a scale of 1, the folder has 10,000 small files and one of 500 MB. */
const SCALE = Number(process.env.GUESTHOUSE_TEST_SCALE || 1);
const MOST_MEMORY_MB = 400;
const HASH = 'find . -type f | LC_ALL=C sort | xargs sha256sum | sha256sum';
const NETWORK = { variables: {}, authorities: '' };

function ownWorld() {
  const world = createWorld();
  onTestFinished(() => world.dispose());
  return world;
}

async function seconds(work) {
  const started = performance.now();
  await work();
  return (performance.now() - started) / 1000;
}

test('a first copy of many files and a large one is exact, and takes little memory', async () => {
  const world = ownWorld();
  const folder = world.folder('large');
  for (let index = 0; index < 10_000 * SCALE; index++)
    writeFiles(folder, { [`d${index % 100}/f${index}`]: randomBytes(500).toString('hex') });
  for (let megabytes = 0; megabytes < 500 * SCALE; megabytes++)
    appendFileSync(join(folder, 'large.bin'), randomBytes(1024 ** 2));
  const hash = execFileSync('sh', ['-c', HASH], { cwd: folder, encoding: 'utf8' });

  const { task } = await world.cli('new', '--folder', folder);
  expect(await world.sh(task, HASH)).toBe(hash);
  const { pid } = await world.cli('engine', 'status');
  const peak = Math.round(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024);
  expect(peak).toBeLessThan(MOST_MEMORY_MB);
});

test('more commands than may run at once queue in a real guest, and Stop gets past them', async () => {
  const world = ownWorld();
  const backend = new QemuBackend({ sources: join(ROOT, 'vm-images'), cache: getCacheFolder(), bootSeconds: 300 });
  const quiet = { onProgress() {}, onNotice() {} };
  const guest = await backend.start({
    network: NETWORK,
    directory: world.folder('vm'),
    signal: NEVER_ABORTED,
    ...quiet,
  });
  onTestFinished(() => guest.kill());
  const started = new Set();
  const scripts = await Promise.all(
    Array.from({ length: 210 }, (_, index) => guest.runScript('echo; exec sleep 9999', '/', () => started.add(index))),
  );
  const reach = (count) => until(() => started.size >= count || !guest.isAlive, 1200);
  await reach(30);
  const early = await seconds(() => scripts[0].stop());
  await reach(201);
  expect([started.size, guest.isAlive]).toEqual([201, true]);
  const full = await seconds(() => scripts[1].stop());
  console.log(`Stop: ${early.toFixed(1)} s while commands start, ${full.toFixed(1)} s with 200 running`);
  await reach(202);
  for (const script of scripts.slice(2, 10)) await script.stop();
  await reach(210);
  expect([started.size, guest.isAlive]).toEqual([210, true]);
});

test('a guest is given up within 20 s of silence, but not after a sleep or on an overloaded host', async () => {
  const world = ownWorld();
  const { task } = await world.cli('new');
  const script = 'echo up; timeout 600 sh -c "while :; do :; done" & read line; kill $!; echo $line';
  const command = world.start(['exec', task, '--', 'sh', '-c', script], { input: null });
  await until(() => command.output.stdout);
  const { pid, vms } = await world.cli('engine', 'status');
  const qemu = vms[0].pid;

  for (const each of [pid, qemu]) process.kill(each, 'SIGSTOP');
  await sleep(30_000);
  for (const each of [pid, qemu]) process.kill(each, 'SIGCONT');

  // With the lowest priority and a busy loop on its only processor, the guest gets at most 1% of that processor.
  const rival = spawnTethered('taskset', ['-c', '0', 'sh', '-c', 'while :; do :; done'], 'KILL');
  onTestFinished(rival.terminate);
  execFileSync('taskset', ['--all-tasks', '--cpu-list', '--pid', '0', String(qemu)]);
  execFileSync('chrt', ['--all-tasks', '--idle', '--pid', '0', String(qemu)]);
  if (existsSync(`/proc/${qemu}/autogroup`)) writeFileSync(`/proc/${qemu}/autogroup`, '19');
  await sleep(40_000);
  rival.terminate();
  command.child.stdin.end('alive\n');
  expect(await command.done).toMatchObject({ status: 0, stdout: 'up\nalive\n' });

  const hanging = world.start(['exec', task, '--', 'sh', '-c', 'echo up; sleep 600']);
  await until(() => hanging.output.stdout);
  process.kill(qemu, 'SIGSTOP');
  const silence = await seconds(async () => expect((await hanging.done).status).toBe(125));
  console.log(`A silent guest was given up after ${silence.toFixed(1)} s`);
  expect(silence).toBeLessThan(20);
});
