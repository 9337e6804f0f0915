import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { unlessAborted } from '../../base/abort.ts';
import { Machine } from './machine.ts';

const IDLE_MS = 60_000;
const NEVER = new Promise(() => {});

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const tick = (ms = 0) => vi.advanceTimersByTimeAsync(ms);

/** A machine on a fake back end. Each step is logged, and waits for `holds[step]` if a test has set that. */
function open({ capacity = 4, running = new Set() } = {}) {
  const world = { steps: [], holds: {}, sandboxes: [], reasons: [], isInUse: false, hasUncollected: false, running };
  const step = async (name) => {
    world.steps.push(name);
    await world.holds[name];
  };
  const start = async ({ signal }) => {
    await unlessAborted(step('start'), signal);
    const { promise: ended, resolve } = Promise.withResolvers();
    const crash = () => {
      sandbox.isAlive = false;
      resolve();
    };
    const ending = (name) => () => Promise.race([step(name), ended]).then(crash);
    const sandbox = {
      ...{ isAlive: true, ended, crash, stopAll: () => step('stopAll') },
      ...{ shutDown: ending('shutDown'), suspend: ending('suspend'), kill: ending('kill') },
    };
    world.sandboxes.push(sandbox);
    return sandbox;
  };
  world.machine = new Machine({
    task: 't',
    idleMs: IDLE_MS,
    log: { recordLifetime() {}, addFailure() {} },
    disk: {
      directory: join(tmpdir(), 't'),
      prepare: () => step('prepare'),
      restoreTemplateFiles: () => step('restore'),
    },
    workspace: {
      get hasUncollected() {
        return world.hasUncollected;
      },
      scanAhead: () => ({ [Symbol.dispose]() {} }),
      attach: (_sandbox, signal) => unlessAborted(step('fill'), signal),
      lockAndSync: () => step('collect'),
      prepareToStop: async () => {},
    },
    egress: { serve: () => step('serve') },
    inventory: { take: () => step('inventory'), forget() {} },
    pool: () => ({ backend: { capacity, start }, running: world.running }),
    isInUse: () => world.isInUse,
    onStatus() {},
    onNotice() {},
    onProcessesEnded: (reason) => world.reasons.push(reason),
  });
  /** Holds a step until the returned function is called. */
  world.hold = (name) => {
    const { promise, resolve } = Promise.withResolvers();
    world.holds[name] = promise;
    return resolve;
  };
  return world;
}

async function started(options) {
  const world = open(options);
  await world.machine.ensure();
  world.steps.length = 0;
  return world;
}

describe('a start', () => {
  test('is shared by all who ask, and nobody gets the sandbox before its copies are in', async () => {
    const { machine, steps, hold } = open();
    const finishFill = hold('fill');
    const asked = [machine.ensure(), machine.ensure()];
    await tick();
    expect([machine.status.state, machine.sandbox]).toEqual(['starting', null]);
    finishFill();
    const [first, second] = await Promise.all(asked);
    expect(first).toBe(second);
    expect([machine.status.state, steps]).toEqual(['ready', ['prepare', 'start', 'serve', 'fill', 'restore']]);
  });

  test.each(['prepare', 'start', 'serve', 'fill', 'restore'])(
    'that fails at "%s" leaves nothing running',
    async (at) => {
      const { machine, holds, sandboxes, running } = open();
      holds[at] = Promise.reject(new Error('broken'));
      holds[at].catch(() => {});
      await expect(machine.ensure()).rejects.toThrow('broken');
      expect([machine.status.state, running.size, sandboxes.filter(({ isAlive }) => isAlive)]).toEqual(['off', 0, []]);
      delete holds[at];
      expect((await machine.ensure()).isAlive).toBe(true);
    },
  );

  test.each(['start', 'fill'])(
    'can be cancelled at "%s", and nothing is collected from a half-filled copy',
    async (at) => {
      const { machine, holds, steps, sandboxes } = open();
      holds[at] = NEVER;
      const starting = machine.ensure().catch((error) => error.code);
      await tick();
      await machine.cancelStart();
      expect([await starting, machine.status.state]).toEqual(['stopped', 'off']);
      expect([steps.includes('collect'), sandboxes.some(({ isAlive }) => isAlive)]).toEqual([false, false]);
    },
  );

  test('that has finished is not cancelled', async () => {
    const { machine, steps } = await started();
    await machine.cancelStart();
    expect([machine.status.state, steps]).toEqual(['ready', []]);
  });

  test('follows a crash, and never hands out the sandbox that has died', async () => {
    const { machine, sandboxes, reasons } = await started();
    sandboxes[0].isAlive = false;
    const next = machine.ensure();
    expect(machine.sandbox).toBe(null);
    sandboxes[0].crash();
    expect(await next).toBe(sandboxes[1]);
    expect(reasons).toEqual(['The sandbox stopped unexpectedly.']);
  });
});

describe('a stop', () => {
  test.each([
    ['stop', 'shutDown'],
    ['suspend', 'suspend'],
  ])('by %s ends the processes, then collects, then powers off', async (method, last) => {
    const world = await started();
    world.hasUncollected = true;
    await world.machine[method]('why');
    expect([world.steps, world.reasons[0]]).toEqual([['stopAll', 'collect', 'inventory', last], 'why']);
    expect([world.machine.status.state, world.running.size]).toEqual(['off', 0]);
  });

  test('waits 30 seconds for a guest that does not hand over its changes, and takes no inventory of it', async () => {
    const { machine, holds, steps } = await started();
    holds.collect = NEVER;
    const stopping = machine.stop('why');
    await tick(29_000);
    expect(steps).toEqual(['collect']);
    await tick(1000);
    await stopping;
    expect(steps).toEqual(['collect', 'shutDown']);
  });

  test('without collecting asks the guest for nothing', async () => {
    const world = await started();
    world.hasUncollected = true;
    await world.machine.stopWithoutCollecting();
    expect(world.steps).toEqual(['shutDown']);
  });

  test('that hangs is ended by a kill', async () => {
    const { machine, holds } = await started();
    holds.shutDown = NEVER;
    const stopping = machine.stop('why');
    await tick();
    await Promise.all([machine.kill('full disk'), stopping]);
    expect(machine.status.state).toBe('off');
  });

  test('holds up a start, so that two sandboxes never have one disk', async () => {
    const { machine, hold, sandboxes } = await started();
    const finishSuspend = hold('suspend');
    void machine.suspend('why');
    const next = machine.ensure();
    await tick(5000);
    expect([sandboxes.length, machine.sandbox, machine.isStopping]).toEqual([1, null, true]);
    finishSuspend();
    expect(await next).toBe(sandboxes[1]);
  });

  test('for good refuses a start that was waiting for it, and every later one', async () => {
    const { machine, hold, sandboxes } = await started();
    const finishSuspend = hold('suspend');
    void machine.suspend('idle');
    const waiting = machine.ensure().catch((error) => error.message);
    const retiring = machine.retire('The task was removed.', { collect: true });
    finishSuspend();
    await retiring;
    expect(await waiting).toBe('The task was removed.');
    await expect(machine.ensure()).rejects.toThrow('The task was removed.');
    expect(sandboxes.length).toBe(1);
  });
});

describe('an idle sandbox', () => {
  test('is suspended after the idle time, which each use restarts', async () => {
    const { machine, steps } = await started();
    await tick(IDLE_MS - 1);
    machine.touch();
    await tick(IDLE_MS - 1);
    expect(steps).toEqual([]);
    await tick(1);
    expect([steps, machine.status.state]).toEqual([['collect', 'inventory', 'suspend'], 'off']);
  });

  test('is not one that is held or in use', async () => {
    const world = await started();
    const hold = world.machine.hold();
    await tick(5 * IDLE_MS);
    hold[Symbol.dispose]();
    world.isInUse = true;
    await tick(5 * IDLE_MS);
    expect(world.steps).toEqual([]);
    world.isInUse = false;
    await tick(IDLE_MS);
    expect(world.machine.status.state).toBe('off');
  });
});

describe('at full capacity', () => {
  test('a start waits until another sandbox is idle, and suspends that one with its changes collected', async () => {
    const first = await started({ capacity: 1 });
    const second = open({ capacity: 1, running: first.running });
    first.isInUse = true;
    const starting = second.machine.ensure();
    await tick(10_000);
    expect([first.steps, second.steps]).toEqual([[], ['prepare']]);
    expect(second.machine.status.progress).toMatch(/^Waiting for another task/);
    first.isInUse = false;
    await tick(1000);
    await starting;
    expect([first.steps, [...first.running]]).toEqual([['collect', 'inventory', 'suspend'], [second.machine]]);
  });

  test('warming suspends no other sandbox', async () => {
    const first = await started({ capacity: 1 });
    const second = open({ capacity: 1, running: first.running });
    await second.machine.warm();
    expect([first.steps, second.steps]).toEqual([[], []]);
  });
});

describe('work on the disk', () => {
  test('begins once the sandbox is off, and a start waits for it and then uses the isolation that it chose', async () => {
    const world = await started();
    const [oldPool, newPool] = [world.running, new Set()];
    const finishWork = Promise.withResolvers();
    const working = world.machine.whileOff('stop', 'why', async () => {
      world.steps.push('work');
      await finishWork.promise;
      world.running = newPool;
    });
    await tick();
    const starting = world.machine.ensure();
    await tick(5000);
    expect(world.steps).toEqual(['collect', 'inventory', 'shutDown', 'work']);
    finishWork.resolve();
    await Promise.all([working, starting]);
    expect([oldPool.size, newPool.size]).toEqual([0, 1]);
  });

  test('that fails does not keep the sandbox from starting', async () => {
    const { machine } = await started();
    await expect(machine.whileOff('suspend', 'why', () => Promise.reject(new Error('full')))).rejects.toThrow('full');
    expect((await machine.ensure()).isAlive).toBe(true);
  });
});
