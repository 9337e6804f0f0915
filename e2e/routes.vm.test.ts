import { spawnSync } from 'node:child_process';
import {
  appendFileSync,
  closeSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  readSync,
  truncateSync,
} from 'node:fs';
import { basename, join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startCompanyProxy } from './support/company-proxy.ts';
import { sendHttpRequest } from './support/http.ts';
import { startKeychain } from './support/keychain.ts';
import { bash, KEY } from './support/model.ts';
import { MODEL, openSuite } from './support/suite.ts';
import { addRoute, createPrivateSites, SECRET } from './support/upstreams.ts';
import { git, until } from './support/world.ts';

/** Put on purpose in each place that is searched for the secrets. */
const CONTROL = 'planted-control-27be';

const suite = openSuite({ PIP_INDEX_URL: `http://pip.test/${CONTROL}` });
let company: Awaited<ReturnType<typeof startCompanyProxy>>;
let keychain: Awaited<ReturnType<typeof startKeychain>>;
let upstreams: ReturnType<typeof createPrivateSites>;
let task: string;

const cli = (...args) => suite.world.cli(...args);
const sh = (script) => suite.world.sh(task, script);

beforeAll(async () => {
  const { world, model } = suite;
  upstreams = createPrivateSites(world.base);
  company = await startCompanyProxy(world.base, model.url, upstreams.sites);
  keychain = await startKeychain();
  Object.assign(world.env, company.env, keychain.variables, { NODE_EXTRA_CA_CERTS: company.cert });
  ({ task } = await cli('new', '--folder', world.folder('work'), ...MODEL));
  suite.sharedTask = task;
});
afterAll(async () => {
  company.stop();
  await keychain.stop();
});

test('a route that is added to a running VM lets git clone and push the real address', async () => {
  upstreams.seen.length = 0;
  await addRoute(suite.world, 'https://git.test/team/app', '--user', 'me', '--read-only');
  await cli('rules', 'add', 'allow', 'tool', 'route:git.test');
  await cli('rules', 'add', 'allow', 'host', 'git.test');
  const script = `cd /tmp; git clone -q https://git.test/team/app; git clone -q https://git.test/team/app-docs 2>/dev/null
    cat app-docs/README.md; cd app; git config remote.origin.url
    head -c 1500000 /dev/urandom > large; git add .; git commit -qm Pushed; git push -q origin HEAD:work 2>/dev/null || echo refused`;
  expect(await sh(script)).toBe('Public.\nhttps://git.test/team/app\nrefused\n');
  await addRoute(suite.world, 'https://git.test/team/app', '--writable');
  await cli('rules', 'add', 'allow', 'tool', 'route:git.test');
  await sh('git -C /tmp/app push -q origin HEAD:work');
  expect(git(upstreams.remote, 'log', '-1', '--format=%s', 'work')).toBe('Pushed\n');
  expect(upstreams.seen.filter((line) => line.includes('app-docs') !== line.includes('without'))).toEqual([]);

  await cli('routes', 'remove', 'git.test');
  expect(await sh('git ls-remote --get-url https://git.test/team/app')).toBe('https://git.test/team/app\n');
});

test("npm and pip are pointed at their routes, and not at the host's registries", async () => {
  const npm = await addRoute(suite.world, 'https://packages.test/npm', '--npm', '@company');
  const pip = await addRoute(suite.world, 'https://packages.test/python', '--user', 'me', '--pip');
  await cli('rules', 'add', 'allow', 'tool', `route:${npm.name}`);
  const script = `mkdir /tmp/scoped; cd /tmp/scoped; echo {} > package.json; npm install --silent --no-audit @company/tool
    cat node_modules/@company/tool/index.js; echo; echo $PIP_INDEX_URL`;
  expect((await sh(script)).split('\n')).toEqual([
    "console.log('@company/tool runs')",
    expect.stringContaining(pip.address),
    '',
  ]);
});

/** Which of `texts` are in the memory of a process. For QEMU, that includes all of the guest's. */
function inMemory(pid, texts) {
  const memory = openSync(`/proc/${pid}/mem`, 'r');
  const block = Buffer.alloc(1 << 24);
  const found = new Set();
  const read = (at, length) => {
    try {
      return block.subarray(0, readSync(memory, block, 0, length, at));
    } catch (error) {
      // The process runs on, and may have unmapped this since the listing, as it does the stack of an idle thread.
      if (error.code === 'EIO') return Buffer.alloc(0);
      throw error;
    }
  };
  for (const [, from, to] of readFileSync(`/proc/${pid}/maps`, 'utf8').matchAll(/^(\w+)-(\w+) rw/gm)) {
    const end = Number.parseInt(to, 16);
    for (let at = Number.parseInt(from, 16); at < end; at += block.length - 100) {
      const bytes = read(at, Math.min(block.length, end - at));
      for (const text of texts) if (bytes.includes(text)) found.add(text);
    }
  }
  closeSync(memory);
  return [...found];
}

const PLANTED = [CONTROL, SECRET, btoa(`me:${SECRET}`), KEY];

test('neither a route secret nor a provider key is on the disk, in an environment, a log, the database or memory', async ({
  skip,
}) => {
  const { world, model } = suite;
  const engine = await world.connect();
  onTestFinished(engine.close);
  await engine.peer.call('model/save', { provider: 'compatible', name: 'mock', url: model.url, key: KEY });
  await addRoute(world, 'https://git.test/team/app', '--user', 'me');
  const { address } = await addRoute(world, 'https://api.test/v1');
  for (const name of ['api.test', 'git.test']) await cli('rules', 'add', 'allow', 'tool', `route:${name}`);
  expect(await sh('git ls-remote https://git.test/team/app')).toContain('refs/heads/main');
  const script = `echo ${CONTROL} > /var/tmp/control; curl -s ${address} > /var/tmp/answer; sync`;
  await suite.turn(task, 'Use both secrets', bash(script));
  expect(await sh('cat /var/tmp/answer')).toContain('You sent Bearer');
  appendFileSync(join(world.home, 'engine.log'), CONTROL);

  const environments = await sh('sudo sh -c "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null || true"');
  for (const text of [environments, JSON.stringify(model.requests)])
    expect(PLANTED.filter((each) => text.includes(each))).toEqual([CONTROL]);

  // grep skips the holes of the sparse disk.
  const filesWith = (...texts) => {
    const args = ['-rlF', '--devices=skip', ...texts.flatMap((text) => ['-e', text]), world.home];
    const { stdout, stderr } = spawnSync('grep', args, { encoding: 'utf8', env: { ...process.env, LC_ALL: 'C' } });
    expect(stderr).toBe('');
    return stdout
      .split('\n')
      .filter(Boolean)
      .map((path) => basename(path));
  };
  expect(filesWith(CONTROL)).toEqual(
    expect.arrayContaining(['disk.qcow2', 'engine.log', expect.stringContaining('guesthouse.db')]),
  );
  expect(filesWith(...PLANTED.slice(1))).toEqual([]);
  expect(world.engineLog()).toBe(CONTROL);
  truncateSync(join(world.home, 'engine.log'));

  const [{ pid }] = (await cli('engine', 'status')).vms;
  // Made in the guest, so that finding it shows that the guest's own memory was read.
  const made = (await sh('head -c 12 /dev/urandom | base64 | tee /dev/shm/control')).trim();
  try {
    expect(inMemory(pid, [made, ...PLANTED.slice(1)])).toEqual([made]);
  } catch (error) {
    skip(error.code === 'EACCES', "This system lets only root read another process's memory.");
    throw error;
  }
});

/** The TCP ports on which these processes listen. */
function portsOf(pids) {
  const link = (path) => {
    try {
      return readlinkSync(path);
    } catch {
      return '';
    }
  };
  const sockets = pids.flatMap((pid) => readdirSync(`/proc/${pid}/fd`).map((fd) => link(`/proc/${pid}/fd/${fd}`)));
  const rows = ['tcp', 'tcp6'].flatMap((table) => readFileSync(`/proc/net/${table}`, 'utf8').split('\n'));
  const own = rows
    .map((row) => row.trim().split(/\s+/))
    .filter((row) => row[3] === '0A' && sockets.includes(`socket:[${row[9]}]`));
  return [...new Set(own.map((row) => Number.parseInt(row[1].split(':')[1], 16)))];
}

test("a guest's port is offered, and appears on the host only while it is published", async () => {
  const { address } = await addRoute(suite.world, 'https://api.test/v1');
  const { pid, vms } = await cli('engine', 'status');
  const hostPorts = () => portsOf([pid, vms[0].pid]);
  const offered = async () => (await cli('preview', task)).map(({ port }) => port).join();
  await sh('mkdir /tmp/site; echo Hello > /tmp/site/index.html');
  const server = suite.world.start([
    'exec',
    task,
    '--',
    'busybox',
    'httpd',
    '-f',
    '-p',
    '[::1]:5173',
    '-h',
    '/tmp/site',
  ]);
  expect([await until(offered), hostPorts()]).toEqual(['5173', []]);
  for (const [port, code] of [
    ['3128', 'usage'],
    [new URL(address).port, 'usage'],
    ['5174', 'not_found'],
  ])
    expect((await suite.world.attempt('preview', task, port)).value.error.code).toBe(code);

  const preview = suite.world.start(['preview', task, '5173']);
  const { host, port, search } = new URL(await until(() => preview.output.stdout));
  expect([preview.output.stderr, hostPorts()]).toEqual([
    expect.stringMatching(/^Your browser is not isolated/),
    [Number(port)],
  ]);
  expect((await sendHttpRequest(port, `/${search}`, { headers: { host } })).text).toBe('Hello\n');
  expect((await sendHttpRequest(port, '/', { headers: { host } })).status).toBe(403);
  preview.child.kill();
  await until(() => hostPorts().length === 0);
  server.child.kill();
  await until(async () => (await offered()) === '');
});
