import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { bash } from './model.ts';
import { until } from './world.ts';

export const CONTAINER = ['--isolation', 'container'];

/** Returns a function that runs a runtime's own client, as a user would beside Guesthouse. */
export function createClient(program, variables) {
  return async (...args) =>
    (await promisify(execFile)(program, args, { env: { ...process.env, ...variables } })).stdout.trim();
}

export const readRecord = (world, task) =>
  JSON.parse(readFileSync(join(world.home, 'tasks', task, 'container.json'), 'utf8'));

export const getContainerName = (world, task) => `guesthouse-${readRecord(world, task).id}`;

/** Lists the containers, volumes and images that carry a data folder's label. */
export async function listOwned(client, owner) {
  const filter = ['--filter', `label=app.guesthouse.owner=${owner}`];
  const lists = [
    ['ps', '--all', '--format', '{{.Names}}'],
    ['volume', 'ls', '--quiet'],
    ['images', '--format', '{{.Repository}}'],
  ];
  const outputs = await Promise.all(lists.map((list) => client(...list, ...filter)));
  return outputs.flatMap((output) => output.split('\n').filter(Boolean)).sort();
}

/** Removes every task of a world for good, and waits until the runtime has nothing of it. */
export async function removeAll(world, client, owner) {
  for (const { id } of await world.cli('tasks')) await world.cli('rm', id, '--yes');
  await world.cli('trash', 'empty', '--yes');
  // Podman's listing fails if something is removed while it runs.
  await until(async () => (await listOwned(client, owner).catch(() => null))?.length === 0);
}

/** Checks from inside and outside what the manual promises of a container. */
export async function expectConfined(world, task, client) {
  const [{ Config, HostConfig, Mounts, Image }] = JSON.parse(await client('inspect', getContainerName(world, task)));
  const digest = readRecord(world, task).image.digest.replace('sha256:', '');
  expect([Image, Config.Image]).toEqual([expect.stringContaining(digest), expect.any(String)]);
  expect(HostConfig).toMatchObject({ NetworkMode: 'none', Privileged: false, PidsLimit: 4096, Memory: 2048 * 2 ** 20 });
  expect(Mounts.map(({ Type, Destination }) => `${Type} ${Destination}`).sort()).toEqual([
    'volume /home/agent',
    'volume /work',
  ]);
  const script = `grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/self/status; ls /sys/class/net; cat /etc/resolv.conf
    cat /proc/1/environ /proc/self/environ | grep -ac password || :; sudo id -u; unshare --net true 2>&1 || :`;
  expect((await world.sh(task, script)).split('\n')).toEqual([
    ...['CapBnd:\t00000000000000eb', 'NoNewPrivs:\t1', 'Seccomp:\t2', 'lo', '0', '0'],
    ...[expect.stringContaining('not permitted'), ''],
  ]);
}

/** Drops the connection in the middle of a command. `client` reaches the runtime without that connection. */
export async function expectDropIsSurvived(suite, task, folder, remote, client) {
  const { world, model } = suite;
  await suite.turn(task, 'Begin', bash('echo collected >early.txt'));
  model.script(
    'Count',
    bash('echo once >>/home/agent/runs; echo late >late.txt; echo started; sleep 4242'),
    bash('ls'),
  );
  await world.cli('send', task, 'Count', '--detach');
  await suite.output(task, 'started');
  remote.drop({ staysDown: true });
  await suite.settled(task);
  const name = getContainerName(world, task);
  const processes = () => client('top', name);
  expect(await processes()).toContain('sleep 4242');
  expect((await suite.actions(task)).find(({ arguments: { command } }) => command?.includes('4242')).state).toBe(
    'unknown',
  );

  // What was collected can be applied with the machine out of reach, and Repair gives up nothing.
  const unreachable = {
    error: { code: 'container_unavailable', message: expect.stringContaining('"big" cannot be reached') },
  };
  expect((await world.attempt('repair', task, '--yes')).value).toMatchObject(unreachable);
  await world.cli('apply', task, 'early.txt');
  expect(readFileSync(join(folder, 'early.txt'), 'utf8')).toBe('collected\n');
  await world.cli('undo', task);

  // This waits for the clean-ups in the background, which must not meet the machine half-way through its return.
  expect((await world.cli('clean', '--yes')).warnings).toEqual([expect.stringContaining('"big" cannot be reached')]);
  remote.reconnect();
  expect(await world.sh(task, 'cat /home/agent/runs; rm /home/agent/runs')).toBe('once\n');
  expect(await processes()).not.toContain('sleep 4242');
  expect(await suite.changes(task)).toEqual(['added early.txt', 'added late.txt']);
  await world.cli('discard', task);
  // The clean-up may have logged that it could not reach the machine.
  writeFileSync(join(world.home, 'engine.log'), '');
}
