import { spawnSync } from 'node:child_process';
import { appendFileSync, closeSync, openSync, readdirSync, readFileSync, readlinkSync, readSync } from 'node:fs';
import { basename, join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startCompanyProxy } from './support/company.ts';
import { ask } from './support/http.ts';
import { startKeychain } from './support/keychain.ts';
import { bash, KEY, textOf } from './support/model.ts';
import { MODEL, openSuite } from './support/suite.ts';
import { addRoute, privateSites, SECRET } from './support/upstreams.ts';
import { git, until } from './support/world.ts';

/** Put on purpose in each place that is searched for the secrets. */
const CONTROL = 'planted-control-27be';

const suite = openSuite({ PIP_INDEX_URL: `http://pip.test/${CONTROL}` });
let company: Awaited<ReturnType<typeof startCompanyProxy>>;
let keychain: Awaited<ReturnType<typeof startKeychain>>;
let upstreams: ReturnType<typeof privateSites>;
let task: string;

const cli = (...args) => suite.world.cli(...args);
const sh = (script) => suite.world.sh(task, script);
const cards = () => suite.cards(task, 'network');

beforeAll(async () => {
  const { world, model } = suite;
  upstreams = privateSites(world.base);
  company = await startCompanyProxy(world.base, model.url, upstreams.sites);
  keychain = await startKeychain();
  Object.assign(world.env, company.env, keychain.variables, { NODE_EXTRA_CA_CERTS: company.cert });
  ({ task } = await cli('new', '--folder', world.folder('work'), ...MODEL));
});
afterAll(async () => {
  company.stop();
  await keychain.stop();
});

test('the model is told of a route, its first use asks, and the upstream alone gets the secret', async () => {
  const { address, said } = await addRoute(suite.world, 'https://api.test/v1', '--task', task);
  expect([said, keychain.entries()]).toEqual(["Keys are stored in your system's keychain.\n", 1]);
  expect((await suite.world.attempt('doctor')).value.checks).toContainEqual({
    name: 'secrets',
    ok: true,
    detail: said.trim(),
  });

  const command = `curl -sS -d ${CONTROL} ${address}/notes?private=1`;
  expect(await suite.begin(task, 'Post a note', bash(command))).toBe('waiting');
  expect(textOf(suite.model.requests.at(-1).messages[0])).toContain(`${address} stands for https://api.test/v1`);
  const [card] = await cards();
  expect([card.arguments, company.seen]).toEqual([
    { host: 'api.test', port: 443, route: 'api.test', upstream: 'https://api.test/v1', command },
    [],
  ]);
  await cli('approve', card.id);
  expect(await suite.settled(task)).toBe('idle');
  expect(suite.model.resultsAfter('Post a note')[0]).toContain(`You sent Bearer ${'*'.repeat(SECRET.length)}`);
  expect(upstreams.seen).toEqual(['POST api.test/v1/notes?private=1 with the secret']);

  expect(await cli('network', task)).toMatchObject([{ host: 'api.test', route: 'api.test', verdict: 'allowed' }]);
  expect(await cli('audit', '--event', 'route')).toMatchObject([
    { actor: 'cli', detail: { change: 'added', upstream: 'https://api.test/v1' } },
    { task, detail: { change: 'used', request: 'POST /v1/notes' } },
  ]);
});

test('a route that is added to a running VM lets git clone and push the real address', async () => {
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

test('neither a route secret nor a provider key is on the disk, in an environment, a log or the database', async () => {
  const { world, model } = suite;
  const engine = await world.connect();
  onTestFinished(engine.close);
  await engine.peer.call('model/save', { provider: 'compatible', name: 'mock', url: model.url, key: KEY });
  const script = `echo ${CONTROL} > /var/tmp/control; curl -s http://127.0.0.1:29001/v1 > /var/tmp/answer; sync`;
  await suite.turn(task, 'Use both secrets', bash(script));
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
});

test("nor is either in the guest's memory", async ({ skip }) => {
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

test('a deny rule and a removal take effect at once, on open connections too', async () => {
  async function endedBy(...command) {
    const flow = suite.world.start(['exec', task, '--', 'curl', '-sN', 'http://127.0.0.1:29001/v1/endless']);
    await until(() => flow.output.stdout);
    const result = await cli(...command);
    expect(await flow.done).toMatchObject({ stdout: 'flowing\n', status: 18 });
    return result;
  }
  const rule = await endedBy('rules', 'add', 'deny', 'host', 'api.test');
  const [result] = await suite.turn(task, 'Try again', bash('curl -s http://127.0.0.1:29001/v1'));
  expect(result).toContain('[Network: the route api.test was blocked. A rule denies the host "api.test".]');
  await cli('rules', 'revoke', rule.id);
  await endedBy('routes', 'remove', 'api.test');
  await cli('routes', 'remove', 'git.test');
  expect(
    await sh('curl -s http://127.0.0.1:29001/v1 || echo $?; git ls-remote --get-url https://git.test/team/app'),
  ).toBe('7\nhttps://git.test/team/app\n');
  // The provider key remains.
  expect(keychain.entries()).toBe(1);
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
  expect((await ask(port, `/${search}`, { headers: { host } })).text).toBe('Hello\n');
  expect((await ask(port, '/', { headers: { host } })).status).toBe(403);
  preview.child.kill();
  await until(() => hostPorts().length === 0);
  server.child.kill();
  await until(async () => (await offered()) === '');
  expect(readFileSync(join(suite.world.home, 'engine.log'), 'utf8').replace(CONTROL, '')).toBe('');
});
