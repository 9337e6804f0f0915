import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { describeIsolationStatus } from '../../protocol/isolation.ts';
import { NEVER_ABORTED } from '../base/abort.ts';
import { findProgram } from '../base/child-process.ts';
import { openTestDatabase } from '../store/testing/database.ts';
import { Containers } from './container/containers.ts';
import { createSeatbeltEnclosure } from './fence/seatbelt.ts';
import { addToolchain } from './fence/toolchains.ts';
import { Isolations } from './isolations.ts';
import { LocalBackend } from './local/backend.ts';
import { createFenceHost, makeTestFolder, NETWORK, SOURCES } from './testing/local.ts';
import { VmBackend } from './vm/backend.ts';

/** Seatbelt's back end stands in for the VM, with a fake sandbox-exec that runs its command and confines nothing. */
async function openIsolations(vmBackend?) {
  const home = makeTestFolder({ 'sandbox-exec': '#!/bin/sh\nuntil [ "$1" = -- ]; do shift; done; shift; exec "$@"\n' });
  const socket = join(home, 'engine.sock');
  const server = createServer((client) => client.destroy());
  await once(server.listen(socket), 'listening');
  writeFileSync(join(home, 'engine.json'), JSON.stringify({ socket }));
  const db = openTestDatabase(join(home, 'db'));
  onTestFinished(() => {
    server.close();
    db.close();
    vi.unstubAllEnvs();
  });
  const vm =
    vmBackend ?? new LocalBackend(createSeatbeltEnclosure(createFenceHost(), join(home, 'sandbox-exec')), SOURCES);
  const cache = join(home, 'cache');
  const containers = new Containers({ db, appRoot: dirname(SOURCES), cache, roots: [], listExpected: () => [] });
  const isolations = new Isolations({ db, vm, containers, sources: SOURCES, cache, network: () => NETWORK });
  const start = (name) =>
    isolations
      .getBackend(name, {})
      .start({ directory: makeTestFolder(), network: NETWORK, signal: NEVER_ABORTED, onProgress() {}, onNotice() {} });
  return { isolations, db, home, start };
}

const results = ({ selfTest }) => Object.fromEntries(selfTest.probes.map(({ name, result }) => [name, result]));

/** Installs a wrapper around bubblewrap. `change` is Python code that alters the engine's arguments. */
function alteredBubblewrap(change: string) {
  const script = `#!/usr/bin/python3\nimport os, sys\nargs = sys.argv\n${change}\nos.execv('${findProgram('bwrap')}', args)\n`;
  vi.stubEnv('GUESTHOUSE_BWRAP', join(makeTestFolder({ bwrap: script }), 'bwrap'));
}

test('a pass is remembered until the program or the toolchains change, and leaves nothing behind', async () => {
  const { isolations, db, home } = await openIsolations();
  const fence = async () => (await isolations.diagnose(false, 'none')).isolation[1];
  expect(await fence()).toMatchObject({ available: true, verified: false, selfTest: null });
  const { selfTest } = await isolations.runSelfTest('fence', {});
  expect(await fence()).toMatchObject({ verified: true, selfTest });
  expect([readdirSync(join(home, 'spare')), readdirSync(home).filter((name) => name.includes('canary'))]).toEqual([
    [],
    [],
  ]);

  alteredBubblewrap('');
  expect(await fence()).toMatchObject({ verified: false, selfTest: null });
  vi.unstubAllEnvs();
  expect((await fence()).verified).toBe(true);
  await addToolchain(db, makeTestFolder(), {});
  expect((await fence()).verified).toBe(false);
});

test('a fence that leaks fails by the very probe, is a problem for doctor, and starts no task until it passes', async () => {
  const { isolations, start } = await openIsolations();
  alteredBubblewrap("args = [each for each in args if each != '--unshare-net']");
  const report = await isolations.runSelfTest('fence', {});
  expect(Object.entries(results(report)).filter(([, result]) => result === 'open')).toEqual([['loopback', 'open']]);
  expect(report).toMatchObject({ enforced: false, verified: false });
  vi.unstubAllEnvs();
  expect((await isolations.diagnose(false, 'none')).checks).toContainEqual({
    name: 'self-test of fence',
    ok: false,
    detail: expect.stringContaining('loopback'),
  });
  await expect(start('fence')).rejects.toThrow(/failed its last self-test.*isolation TASK vm/s);
  await expect(isolations.assertAvailable('fence', {})).rejects.toMatchObject({ code: 'isolation_unavailable' });
  await isolations.runSelfTest('fence', {});
  await (await start('fence')).kill();
});

test('a sandbox that fails to start offers the VM only where a hypervisor is installed', async () => {
  const { start } = await openIsolations(new VmBackend({ sources: SOURCES, cache: makeTestFolder(), bootSeconds: 1 }));
  const offersVm = () => start('fence').catch(({ message }) => message.includes('isolation TASK vm'));
  vi.stubEnv('GUESTHOUSE_BWRAP', '/nonexistent/bwrap');
  expect(await offersVm()).toBe(true);
  vi.stubEnv('GUESTHOUSE_QEMU', '/nonexistent/qemu');
  expect(await offersVm()).toBe(false);
});

test('probes that cannot run verify nothing', async () => {
  const { isolations } = await openIsolations();
  await isolations.runSelfTest('fence', {});
  alteredBubblewrap("if '--seccomp' in args: sys.exit('bwrap: broken')");
  expect(await isolations.runSelfTest('fence', {})).toMatchObject({
    verified: false,
    selfTest: null,
    problem: expect.stringMatching(/could not run.*broken/),
  });
});

test('Seatbelt is unverified until tested, and a profile that is not enforced is found out', async () => {
  const { isolations } = await openIsolations();
  const [before] = (await isolations.diagnose(false, 'none')).isolation;
  expect([before.available, before.enforced, describeIsolationStatus(before)]).toEqual([
    true,
    false,
    expect.stringContaining('enforcement is unverified'),
  ]);
  const after = await isolations.runSelfTest('vm', {});
  expect(results(after)).toEqual({
    read: 'open',
    write: 'open',
    loopback: 'open',
    process: 'open',
    variable: 'blocked',
    socket: 'open',
  });
  expect([after.enforced, describeIsolationStatus(after)]).toEqual([false, expect.stringContaining('has failed')]);
});

test('each reader is new, has no toolchain and no proxy, and leaves nothing for the next', async () => {
  const { isolations, db, home } = await openIsolations();
  const kit = await addToolchain(db, makeTestFolder({ 'bin/python3': '', 'planted.py': '' }), {});
  const script = `ls -A /tmp /work ~ /var/tmp ${kit} 2>/dev/null | grep -v :; touch /tmp/left ~/left; echo >/dev/tcp/127.0.0.1/3128`;
  const look = () =>
    isolations.withReader('fence', {}, NEVER_ABORTED, async (sandbox) => {
      let output = '';
      const { outcome } = await sandbox.runScript(script, '/', (data) => {
        output += data;
      });
      await outcome;
      return output.trim();
    });
  for (const found of [await look(), await look()]) expect(found).toMatch(/^(bash: .*Connection refused\s*)+$/);
  expect(readdirSync(join(home, 'spare'))).toEqual([]);
});

test('two readers run at once, and one that is cancelled ends or never starts', async () => {
  const { isolations, home } = await openIsolations();
  const sandboxes = [];
  const cancels = [1, 2, 3, 4].map(() => new AbortController());
  const lendings = cancels.map(({ signal }) =>
    isolations
      .withReader('fence', {}, signal, (sandbox) => new Promise(() => sandboxes.push(sandbox)))
      .catch(() => 'cancelled'),
  );
  const count = () => [
    sandboxes.length,
    sandboxes.filter(({ isAlive }) => isAlive).length,
    readdirSync(join(home, 'spare')).length,
  ];
  await expect.poll(count, { timeout: 30_000 }).toEqual([2, 2, 2]);
  for (const index of [2, 0]) cancels[index].abort();
  await expect.poll(count, { timeout: 30_000 }).toEqual([3, 2, 2]);
  for (const cancel of cancels) cancel.abort();
  expect(await Promise.all(lendings)).toEqual(Array(4).fill('cancelled'));
  await expect.poll(count, { timeout: 30_000 }).toEqual([3, 0, 0]);
});

test("a document is never read in a weaker isolation than its task's, nor in none", async () => {
  const { isolations } = await openIsolations();
  const readers = () => Promise.all(['vm', 'fence', 'none'].map((name) => isolations.chooseReaderIsolation(name)));
  expect(await readers()).toEqual(['vm', 'fence', 'fence']);
  vi.stubEnv('GUESTHOUSE_BWRAP', '/nonexistent/bwrap');
  expect(await readers()).toEqual(['vm', 'vm', 'vm']);
});
