import { spawnSync } from 'node:child_process';
import { appendFileSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { inspect } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { gradeCheck } from '../electron/protocol/doctor.ts';
import { installFakeQemu } from './support/fake-qemu.ts';
import { KEY, startModel } from './support/model.ts';
import { MODEL } from './support/suite.ts';
import { CLI, createWorld, writeFiles } from './support/world.ts';

/** Creates a world with an empty cache, so that doctor has no image to spend time checking. */
function ownWorld(variables = {}) {
  const world = createWorld(variables);
  world.env.GUESTHOUSE_CACHE = join(world.base, 'empty');
  onTestFinished(() => world.dispose());
  return world;
}

/** Returns the problems that doctor finds, by the name of each check. */
async function faultsOf(world, ...flags) {
  const { status, value } = await world.attempt('doctor', ...flags);
  expect(status).toBe(1);
  return Object.fromEntries(value.checks.map((check) => [check.name, `${gradeCheck(check)} ${check.detail}`]));
}

const words = (patterns) =>
  Object.fromEntries(Object.entries(patterns).map(([name, pattern]) => [name, expect.stringMatching(pattern)]));

test('each thing that is wrong with a computer is named at once, with its remedy', async () => {
  const world = ownWorld({ https_proxy: 'ftp://127.0.0.1' });
  const bin = world.folder('bin', { file: '' });
  Object.assign(world.env, { PATH: bin, GUESTHOUSE_QEMU: 'qemu', GUESTHOUSE_CACHE: join(bin, 'file', 'cache') });
  expect(await faultsOf(world)).toMatchObject(
    words({
      qemu: /^PROBLEM .*not found.*install/,
      image: /^PROBLEM .*missing.*built/,
      cache: /^PROBLEM .*a file stands where a folder should be.*GUESTHOUSE_CACHE/,
      proxy: /^PROBLEM .*cannot use the proxy.*https_proxy/,
      rsync: /^warning .*not found.*Install rsync/,
      git: /^warning .*not found.*Install git/,
      engine: /^ok/,
      database: /^ok Whole/,
      disk: /free for the data folder/,
      memory: /a sandbox may take 2.0 GB/,
      watches: /can be watched/,
    }),
  );

  const program = (name, script) => writeFileSync(join(bin, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  program('qemu', 'echo QEMU emulator version 4.2.1');
  program('rsync', 'echo rsync version 2.6.9');
  program('git', 'echo "no developer tools" >&2; exit 1');
  const { stdout } = await world.start(['doctor']).done;
  expect(stdout).toMatch(/^PROBLEM +qemu-version +QEMU 4.2.1 is too old. Install 6.2/m);
  expect(stdout).toMatch(/^warning +rsync .*2.6.9 is too old.*\nwarning +git .*no developer tools/m);
  expect(stdout).toMatch(/Never run by the project:\n.*macOS and Windows.*Hardware acceleration.*Electron/s);
});

test('an engine that cannot start is explained without one, and its data is not touched', async () => {
  const world = ownWorld();
  await world.cli('new');
  await world.cli('engine', 'stop');
  const path = join(world.home, 'guesthouse.db');
  const database = new DatabaseSync(path);
  database.exec('PRAGMA user_version = 999');
  database.close();
  const newer = readFileSync(path);
  expect(await world.attempt('tasks')).toMatchObject({ status: 1, value: { error: { code: 'data_too_new' } } });
  expect(await faultsOf(world)).toMatchObject(words({ engine: /^PROBLEM/, database: /^PROBLEM .*newer.*Update/ }));
  expect(readFileSync(path).equals(newer)).toBe(true);

  const damaged = Buffer.from(newer).fill('damage', 100).fill(0, 60, 63).fill(1, 63, 64);
  writeFileSync(path, damaged);
  expect(await faultsOf(world, '--report', 'report.txt')).toMatchObject(
    words({ engine: /^PROBLEM .*damaged/, database: /^PROBLEM .*damaged.*database restore/, git: /^ok/ }),
  );
  expect(readFileSync(path).equals(damaged)).toBe(true);
  expect(readFileSync(join(world.base, 'report.txt'), 'utf8')).toMatch(/malformed\n {4}at .*engine-code\.js:\d+/);

  world.env.GUESTHOUSE_HOME = join(path, 'data');
  expect(await faultsOf(world)).toMatchObject(words({ 'data-folder': /^PROBLEM .*a file stands.*GUESTHOUSE_HOME/ }));
  world.env.GUESTHOUSE_HOME = join(world.base, ...Array(3).fill('x'.repeat(200)));
  expect(await faultsOf(world)).toMatchObject(words({ 'data-folder': /^PROBLEM .*allows 480.*Move/ }));
});

test('a report tells of the last failed start, and holds no secret, chat text or file contents', async () => {
  // A report treats paths below /dev as the system's own and does not redact them, so this world must be elsewhere.
  vi.stubEnv('TMPDIR', '/tmp');
  const model = await startModel();
  onTestFinished(() => model.stop());
  const planted = {
    variable: KEY,
    stored: 'stored-key-91c2e7',
    proxy: 'pr0xy/pass word',
    route: 'route-secret-40d1b8',
    token: 'plain-words-only',
    chat: 'my plans for the merger',
    file: 'salary: 91,000',
  };
  const proxy = model.url.replace('//', `//me:${encodeURIComponent(planted.proxy)}@`);
  const world = ownWorld({ ...model.env, https_proxy: proxy, DEPLOY_TOKEN: planted.token });
  const spilled = [planted.variable, planted.stored, planted.route, planted.proxy, planted.token, proxy].join(' ');
  installFakeQemu(world)(`echo 'cannot set up guest memory: ${spilled}' >&2; exit 1`);
  const folder = world.folder('work', { 'pay.txt': planted.file });
  const { task } = (await world.attempt('run', '--folder', folder, ...MODEL, planted.chat)).value;
  const { peer, close } = await world.connect();
  onTestFinished(close);
  await peer.call('model/save', { provider: 'compatible', name: 'mock', url: model.url, key: planted.stored });
  const route = world.start(['routes', 'add', 'https://api.test/v1'], { input: planted.route });
  expect((await route.done).status).toBe(0);
  const fault = Object.assign(new TypeError(`Unexpected "${planted.file}"\n${planted.chat}`), planted);
  appendFileSync(join(world.home, 'engine.log'), `${inspect(fault)}\n`);

  const found = await faultsOf(world, '--report', 'report.txt');
  expect(found['last-start']).toMatch(new RegExp(`^PROBLEM .*${task}.*free memory.*cannot set up guest memory`, 's'));
  const path = join(world.base, 'report.txt');
  const report = readFileSync(path, 'utf8');
  expect(report).toMatch(
    /guesthouse: \d.*PROBLEM last-start.*Never run.*failed \(vm_boot_failed\).*guest memory.*TypeError/s,
  );
  const secrets = [...Object.values(planted), encodeURIComponent(planted.proxy)];
  const logs = ['engine.log', 'machines.log'].map((name) => readFileSync(join(world.home, name), 'utf8')).join();
  const heldBy = (text) => secrets.filter((secret) => text.includes(secret));
  expect([heldBy(logs), heldBy(report)]).toEqual([secrets, []]);
  expect([world.base, new URL(model.url).host].filter((name) => report.includes(name))).toEqual([]);
  expect(statSync(path).mode & 0o777).toBe(0o600);

  expect((await world.attempt('doctor', '--report', path)).value.error.message).toContain('exists already');
  expect(readFileSync(path, 'utf8')).toBe(report);
});

test('an engine that hangs is named by its process, and nothing waits for it for ever', async () => {
  const world = ownWorld();
  await world.cli('tasks');
  const { pid } = await world.cli('engine', 'status');
  process.kill(pid, 'SIGSTOP');
  const asked = Promise.all([faultsOf(world), world.attempt('engine', 'stop')]);
  const [found, stop] = await asked.finally(() => process.kill(pid, 'SIGCONT'));
  expect(found).toMatchObject(words({ engine: new RegExp(`^PROBLEM .*process ${pid}, has not`), database: /^ok/ }));
  expect(stop).toMatchObject({ status: 1, value: { error: { code: 'engine_unreachable' } } });
});

test('an installation that has lost its engine says so', async () => {
  const world = ownWorld();
  const app = writeFiles(join(world.base, 'app'), {
    'package.json': '{"type": "module"}',
    'dist/cli.js': readFileSync(CLI),
  });
  const { status, stdout } = spawnSync(process.execPath, [join(app, 'dist/cli.js'), 'doctor'], { env: world.env });
  expect([status, String(stdout)]).toEqual([1, expect.stringMatching(/PROBLEM +installation .*Install it again/)]);
});
