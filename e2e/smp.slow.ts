// Tasks get one processor under emulation, and several with acceleration. This soaks the link on two emulated ones.
import { createHash, randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { getCacheFolder } from '../electron/client/app-folders.ts';
import { NEVER_ABORTED } from '../electron/engine/base/abort.ts';
import { GUEST_ARCH } from '../electron/engine/sandbox/image/arch.ts';
import { ImageStore } from '../electron/engine/sandbox/image/images.ts';
import { findQemu } from '../electron/engine/sandbox/qemu/backend.ts';
import { bootQemu } from '../electron/engine/sandbox/qemu/boot.ts';
import { listProfiles } from '../electron/engine/sandbox/qemu/profiles.ts';
import { createWorld, ROOT } from './support/world.ts';

const SOAK_MS = 60_000;
const MB = 1024 * 1024;
const digest = (data) => createHash('sha256').update(data).digest('hex');

async function bootWithTwoProcessors(directory, threads) {
  const image = await new ImageStore(join(ROOT, 'vm-images/recipe'), getCacheFolder()).current();
  const profile = { ...listProfiles('tcg', GUEST_ARCH)[0], accel: `tcg,thread=${threads}`, isSingleCpu: false };
  return bootQemu({
    qemu: findQemu(),
    plan: { arch: GUEST_ARCH, accelerator: 'tcg', profile, cpus: 2, memoryMb: 1024, image },
    scripts: join(ROOT, 'vm-images/guest'),
    network: { variables: {}, authorities: '' },
    directory,
    deadlineMs: 180_000,
    signal: NEVER_ABORTED,
    snapshotKey: null,
  });
}

// With "multi" the processors really run at once. With "single" they take turns, at any instruction.
test.each(['multi', 'single'])(
  'with thread=%s, the link carries bulk data, short commands and single bytes at once, and loses nothing',
  { timeout: 10 * 60 * 1000 },
  async (threads) => {
    const world = createWorld();
    onTestFinished(() => world.dispose());
    const guest = await bootWithTwoProcessors(world.folder('vm'), threads);
    onTestFinished(() => guest.kill());
    async function run(argv, input = '') {
      const { stdin, stdout, stderr, exit } = await guest.spawn(argv, '/');
      stdin.end(input);
      const [output, errors, status] = await Promise.all([buffer(stdout), text(stderr), exit]);
      expect(status, errors).toBe(0);
      return output;
    }
    expect(String(await run(['nproc']))).toBe('2\n');

    const echo = await guest.spawn(['cat'], '/');
    const echoes = echo.stdout[Symbol.asyncIterator]();
    // Each load is pinned in turn to either processor, so that it meets the port's interrupts on both.
    const loads = {
      async bulk(cpu) {
        const data = randomBytes(4 * MB);
        expect(digest(await run(['taskset', '-c', cpu, 'cat'], data))).toBe(digest(data));
      },
      async commands(cpu) {
        expect(String(await run(['taskset', '-c', cpu, 'echo', cpu]))).toBe(`${cpu}\n`);
      },
      async bytes(cpu) {
        echo.stdin.write(cpu);
        expect(String((await echoes.next()).value)).toBe(cpu);
      },
    };
    const end = performance.now() + SOAK_MS;
    async function repeat([name, load]) {
      let [rounds, slowestMs] = [0, 0];
      while (performance.now() < end) {
        const started = performance.now();
        await load(String(rounds++ % 2));
        slowestMs = Math.max(slowestMs, performance.now() - started);
      }
      return `${name}: ${rounds} rounds, the slowest in ${Math.round(slowestMs)} ms`;
    }
    const results = await Promise.all(Object.entries(loads).map(repeat)).catch(async (error) => {
      if (guest.isAlive) throw error;
      await guest.ended;
      throw new Error(`The guest was lost. ${guest.whyEnded()}`, { cause: error });
    });
    console.log(results.join('\n'));
    await guest.shutDown();
    expect(guest.whyEnded()).toBe('The guest powered off.');
  },
);
