import { execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { cacheFolder } from '../electron/client/places.ts';
import { NEVER } from '../electron/engine/sandbox/deadline.ts';
import { GUEST_ARCH } from '../electron/engine/sandbox/image/arch.ts';
import { Images } from '../electron/engine/sandbox/image/images.ts';
import { keepTail, spawnTethered } from '../electron/engine/sandbox/lifeline.ts';
import { generateKeyPair } from '../electron/engine/sandbox/link/keys.ts';
import { writeSeed } from '../electron/engine/sandbox/link/seed.ts';
import { taskArguments } from '../electron/engine/sandbox/qemu/arguments.ts';
import { QemuBackend } from '../electron/engine/sandbox/qemu/backend.ts';
import { createDisk } from '../electron/engine/sandbox/qemu/disk.ts';
import { createWorld, ROOT, until, writeFiles } from './support/world.ts';

/** 1 is 10,000 small files and one of 500 MB. */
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

/** The same guest, with OpenSSH's client at the host's end. Gives the seconds that tar takes, and the copy's hash. */
async function copyByTar(world, folder) {
  const { accelerator, checks } = await world.cli('doctor');
  const image = await new Images(join(ROOT, 'vm-images/recipe'), cacheFolder()).current();
  const [disk, seed, key, known] = ['disk', 'seed', 'key', 'known'].map((name) => join(world.base, name));
  const [hostKey, clientKey] = [generateKeyPair(), generateKeyPair()];
  await createDisk(disk);
  writeFileSync(key, clientKey.private, { mode: 0o600 });
  writeFileSync(known, `guest ${hostKey.public}\n`);
  const scripts = join(ROOT, 'vm-images/guest');
  await writeSeed(seed, { scripts, hostKey, clientKey, imageDigest: image.digest, newDisk: true, network: NETWORK });
  const plan = { arch: GUEST_ARCH, accelerator, cpus: Math.min(4, availableParallelism()), memoryMb: 2048, image };
  const qemu = spawnTethered(
    checks.find(({ name }) => name === 'qemu').detail,
    taskArguments(plan, disk, seed),
    'KILL',
  );
  onTestFinished(qemu.cut);
  keepTail(qemu.child);
  const link = qemu.child.stdio[3];
  await once(link, 'readable');
  const relay = createServer((socket) =>
    socket
      .on('error', () => {})
      .pipe(link)
      .pipe(socket),
  );
  onTestFinished(() => void relay.close());
  await once(relay.listen(0, '127.0.0.1'), 'listening');

  const ssh = spawn('ssh', [
    ...['-F', '/dev/null', '-i', key, '-c', 'aes128-gcm@openssh.com', '-p', String(relay.address().port)],
    ...['IdentityAgent=none', 'BatchMode=yes', 'HostKeyAlias=guest', `UserKnownHostsFile=${known}`].map(
      (o) => `-o${o}`,
    ),
    ...['root@127.0.0.1', `cd /work && echo ready && tar x && echo copied && ${HASH}`],
  ]);
  const [said, closed] = [keepTail(ssh), once(ssh, 'close')];
  const hear = (word) => until(() => said().includes(word) || (ssh.exitCode !== null && expect.fail(said())), 3600);
  await hear('ready');
  const time = await seconds(() => {
    spawn('tar', ['c', '.'], { cwd: folder, stdio: ['ignore', 'pipe', 'inherit'] }).stdout.pipe(ssh.stdin);
    return hear('copied');
  });
  await closed;
  return { time, hash: `${said().split('\n').at(-1)}\n` };
}

test('a first copy takes at most twice as long as tar over OpenSSH', async () => {
  const world = ownWorld();
  const folder = world.folder('large');
  for (let index = 0; index < 10_000 * SCALE; index++)
    writeFiles(folder, { [`d${index % 100}/f${index}`]: randomBytes(500).toString('hex') });
  for (let megabytes = 0; megabytes < 500 * SCALE; megabytes++)
    appendFileSync(join(folder, 'large.bin'), randomBytes(1024 ** 2));
  const hash = execFileSync('sh', ['-c', HASH], { cwd: folder, encoding: 'utf8' });
  const tar = await copyByTar(world, folder);

  const { task } = await world.cli('new', '--folder', folder);
  const first = world.start(['exec', task, '--', 'echo']);
  // A new disk gets this name as soon as the guest is logged in to.
  await until(() => existsSync(join(world.home, 'tasks', task, 'disk.qcow2')), 600);
  const ours = await seconds(() => until(() => first.output.stdout || first.child.exitCode, 3600));
  expect((await first.done).status).toBe(0);
  const { pid } = await world.cli('engine', 'status');
  const peak = Math.round(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024);
  console.log(
    `tar over OpenSSH: ${tar.time.toFixed(1)} s. Our first copy: ${ours.toFixed(1)} s. The engine's peak memory: ${peak} MB`,
  );
  expect([tar.hash, await world.sh(task, HASH)]).toEqual([hash, hash]);
  expect(peak).toBeLessThan(MOST_MEMORY_MB);
  // A small folder mostly measures the start of our file service and of the command.
  if (SCALE >= 1) expect(ours).toBeLessThan(2 * tar.time);
});

test('more commands than may run at once queue in a real guest, and Stop gets past them', async () => {
  const world = ownWorld();
  const backend = new QemuBackend({ sources: join(ROOT, 'vm-images'), cache: cacheFolder(), bootSeconds: 300 });
  const quiet = { onProgress() {}, onNotice() {} };
  const guest = await backend.start({ network: NETWORK, directory: world.folder('vm'), signal: NEVER, ...quiet });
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

  // With the least priority, and a rival on its one processor, the guest gets 1% of it at most.
  const rival = spawnTethered('taskset', ['-c', '0', 'sh', '-c', 'while :; do :; done'], 'KILL');
  onTestFinished(rival.cut);
  execFileSync('taskset', ['--all-tasks', '--cpu-list', '--pid', '0', String(qemu)]);
  execFileSync('chrt', ['--all-tasks', '--idle', '--pid', '0', String(qemu)]);
  if (existsSync(`/proc/${qemu}/autogroup`)) writeFileSync(`/proc/${qemu}/autogroup`, '19');
  await sleep(40_000);
  rival.cut();
  command.child.stdin.end('alive\n');
  expect(await command.done).toMatchObject({ status: 0, stdout: 'up\nalive\n' });

  const hanging = world.start(['exec', task, '--', 'sh', '-c', 'echo up; sleep 600']);
  await until(() => hanging.output.stdout);
  process.kill(qemu, 'SIGSTOP');
  const silence = await seconds(async () => expect((await hanging.done).status).toBe(125));
  console.log(`A silent guest was given up after ${silence.toFixed(1)} s`);
  expect(silence).toBeLessThan(20);
});
