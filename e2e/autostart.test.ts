import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isolateAccount } from './support/login.ts';
import { createWorld, isAlive, until } from './support/world.ts';

/** Starts `guesthouse engine run`, and returns it with its engine's process id. */
async function supervise(world) {
  const running = world.start(['engine', 'run']);
  const [, pid] = await until(() => /process (\d+)/.exec(running.output.stderr));
  return { ...running, pid: Number(pid) };
}

test('"engine run" shares an engine that runs, stops it on a signal, and fails only on a crash', async () => {
  await using world = createWorld();
  const first = await supervise(world);
  const second = await supervise(world);
  expect(second.pid).toBe(first.pid);
  second.child.kill('SIGTERM');
  expect([(await first.done).status, (await second.done).status]).toEqual([0, 0]);
  expect(existsSync(join(world.home, 'engine.json'))).toBe(false);

  const crashing = await supervise(world);
  await world.crash();
  expect(await crashing.done).toMatchObject({ status: 1, stderr: expect.stringContaining('ended unexpectedly') });
});

test('a signal to the engine is a deliberate stop only for the supervisor that started it', async () => {
  await using world = createWorld();
  const parent = await supervise(world);
  const other = await supervise(world);
  process.kill(parent.pid, 'SIGTERM');
  expect([(await parent.done).status, (await other.done).status]).toEqual([0, 1]);
});

test('"autostart on" hands the engine to the service, doctor sees a broken entry, and "off" lets the engine go', async () => {
  await using world = createWorld({ GUESTHOUSE_IDLE_SECONDS: '1' });
  const account = isolateAccount(world);
  const { entries, ...state } = await world.cli('autostart', 'on');
  expect(state).toMatchObject({ on: true, supervised: true, problem: null });
  expect(entries).toEqual([{ part: 'engine', place: expect.stringContaining(`${account}/.config/systemd/user/`) }]);
  expect((await world.attempt('autostart', 'maybe')).status).toBe(2);

  rmSync(join(world.home, 'login.json'));
  const { checks } = await world.call('doctor/run', {});
  expect(checks.find(({ name }) => name === 'autostart')).toMatchObject({
    ok: false,
    detail: expect.stringContaining('guesthouse autostart on'),
  });

  const { pid } = await world.cli('engine', 'status');
  expect(await world.cli('autostart', 'off')).toMatchObject({ on: false, supervised: false, entries: [] });
  const status = join(account, 'status');
  await until(() => !isAlive(pid) && existsSync(status) && readFileSync(status, 'utf8'));
  expect(readFileSync(status, 'utf8')).toBe('0\n');
  expect(await world.cli('engine', 'run', '--login', world.home)).toEqual({ pid: null, vms: [] });
});
