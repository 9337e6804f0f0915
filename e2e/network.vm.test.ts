import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from 'vitest';
import { startCompanyProxy } from './support/company-proxy.ts';
import { bash } from './support/model.ts';
import { MODEL, openSuite } from './support/suite.ts';
import { createTcpSites, describeTcpPrograms } from './support/tcp-programs.ts';
import { until } from './support/world.ts';

const suite = openSuite({
  npm_config_registry: 'http://me:registry-password@npm.test/',
  PIP_INDEX_URL: 'http://pip.test/simple',
});
let company: Awaited<ReturnType<typeof startCompanyProxy>>;
let task: string;

const cli = (...args) => suite.world.cli(...args);
const sh = (script) => suite.world.sh(task, script);
const cards = () => suite.cards(task, 'network');
const status = (url, flags = '') =>
  sh(`curl -s -m 30 --noproxy '' -o /dev/null -w '%{http_code}' ${flags} ${url} || true`);

beforeAll(async () => {
  company = await startCompanyProxy(suite.world.base, suite.model.url, createTcpSites(suite.world.base));
  Object.assign(suite.world.env, company.env, { NODE_EXTRA_CA_CERTS: company.cert });
  ({ task } = await cli('new', '--folder', suite.world.folder('work'), ...MODEL));
  suite.sharedTask = task;
});
afterAll(() => company.stop());

beforeEach(() => {
  company.seen.length = 0;
});

test('a new host raises one card that names its command, and approving lets the waiting connections through', async () => {
  const command = 'curl -sS https://secure.test/a & curl -sS -d four https://secure.test/b; wait';
  expect(await suite.begin(task, 'Fetch', bash(command))).toBe('waiting');
  const [card, ...others] = await cards();
  expect([card.arguments, others, company.seen]).toEqual([{ host: 'secure.test', port: 443, command }, [], []]);

  await cli('approve', card.id);
  expect(await suite.settled(task)).toBe('idle');
  expect(suite.model.resultsAfter('Fetch')[0].split('\n').sort()).toEqual([
    '[Exit status 0]',
    'secure.test got 0 bytes',
    'secure.test got 4 bytes',
  ]);
  const clients = `node -e "fetch('https://secure.test').then((r) => r.text()).then(console.log)"; sudo curl -sS https://secure.test`;
  expect((await sh(clients)).match(/secure.test got/g)).toHaveLength(2);
  expect([await cards(), await cli('rules')]).toEqual([[], []]);
});

test('connections that the other side ends are not counted for ever, and no proxy is asked to echo a request', async () => {
  await cli('rules', 'add', 'allow', 'host', 'brief.test');
  const many = await sh(`curl -s -H 'Connection: close' 'http://brief.test/[1-280]' | grep -c 'brief.test got'`);
  expect([many, await status('http://brief.test', '-X TRACE')]).toEqual(['280\n', '403']);
});

test("the guest follows the host's package settings without their passwords", async () => {
  expect(await sh('echo $npm_config_registry $PIP_INDEX_URL; env | grep -c password || true')).toBe(
    'http://npm.test/ http://pip.test/simple\n0\n',
  );
});

test("the host's loopback needs a rule that names it, and the engine's port stays closed", async () => {
  let hits = 0;
  const server = createServer((_request, response) => response.end(String(++hits))).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const { port } = server.address();
  for (const host of ['127.0.0.1', 'localhost', '2130706433', '[::ffff:127.0.0.1]'])
    expect(await status(`http://${host}:${port}`)).toBe('403');
  expect(await sh(`curl -s http://127.0.0.1:${port} || echo refused`)).toBe('refused\n');
  expect([hits, await cards()]).toEqual([0, []]);

  await cli('rules', 'add', 'allow', 'host', '127.0.0.1');
  expect([
    await status(`http://127.0.0.1:${port}`),
    await status(`http://127.0.0.1:${port}`, '--proxytunnel'),
    hits,
  ]).toEqual(['200', '200', 2]);
  const { url, stop } = await suite.world.serve();
  onTestFinished(stop);
  expect(await status(new URL(url).origin)).toBe('403');
});

test('apt fetches its lists by itself, and the system is ready for native modules, Java and services', async () => {
  await cli('mode', task, 'auto');
  await sh('sudo apt-get install absent || true');
  expect(company.seen.join()).toContain('/InRelease');
  await sh('test -d /usr/share/man/man1; test -e ~/.cache/node-gyp/$(node -v | tr -d v)/include/node/node.h');
  // Java's trust store is filled from links to files that have one certificate each.
  const authority = readFileSync(company.cert, 'utf8').split('\n')[1];
  expect(await sh(`grep -c BEGIN $(grep -lF '${authority}' $(find /etc/ssl/certs -lname '/usr/local/*'))`)).toBe('1\n');
  expect(await sh('sudo systemctl start fstrim 2>&1 || true')).toMatch(/systemd does not run here.*ExecStart=/s);
});

test('megabytes pass both ways and are logged, and revoking a rule ends an open connection', async () => {
  const rule = await cli('rules', 'add', 'allow', 'host', 'plain.test');
  expect(
    await sh(
      'head -c 3000000 /dev/zero | curl -sS -H "Host: other.test" --data-binary @- http://plain.test; curl -sS http://plain.test/large | wc -c',
    ),
  ).toBe('plain.test got 3000000 bytes\n5000000\n');
  const entry = (await cli('network', task)).find(
    ({ host, verdict }) => host === 'plain.test' && verdict === 'allowed',
  );
  expect([Math.round(entry.sent / 1e5), Math.round(entry.received / 1e5)]).toEqual([30, 50]);

  const flow = suite.world.start(['exec', task, '--', 'curl', '-sN', 'http://plain.test/endless']);
  await until(() => flow.output.stdout);
  await cli('rules', 'revoke', rule.id);
  expect((await flow.done).status).not.toBe(0);
});

test("chat, commands and sync work with the guest's network down", async () => {
  await cli('rules', 'add', 'allow', 'host', 'offline.test');
  await sh('sudo ip link set lo down');
  onTestFinished(() => sh('sudo ip link set lo up'));
  const [result] = await suite.turn(
    task,
    'Offline',
    bash('curl -s -m 5 http://offline.test || echo cut off | tee off.txt'),
  );
  expect([result, await suite.changes(task)]).toEqual([expect.stringContaining('cut off'), ['added off.txt']]);
});

describeTcpPrograms('vm', suite, () => ({ task, seen: company.seen }));

test("a container's look-ups and connections reach the gate, and its neighbours are reached directly", async () => {
  await cli('rules', 'add', 'allow', 'host', 'greeter.test');
  onTestFinished(() => sh('sudo sh -c "ip netns del one; ip netns del two; ip link del box0; nft flush ruleset"'));
  // This is the network that Docker and Podman build: a bridge, with addresses that are translated on the way out.
  await sh(`sudo sh -e <<'END'
    ip link add box0 up type bridge; ip address add 172.30.0.1/24 dev box0; echo 1 >/proc/sys/net/ipv4/ip_forward
    for each in one:2 two:3; do
      name=\${each%:*}; ip netns add $name; ip link add $name up master box0 type veth peer eth0 netns $name
      printf 'link set eth0 up\\naddress add 172.30.0.%s/24 dev eth0\\nroute add default via 172.30.0.1\\n' \${each#*:} | ip -n $name -batch -
    done
    nft 'add table nat; add chain nat out { type nat hook postrouting priority 100; }; add rule nat out oifname != box0 ip saddr 172.30.0.0/24 masquerade'
END`);
  const output = await sh(`sudo ip netns exec two busybox nc -l -p 7000 -e echo neighbour >/dev/null 2>&1 &
    sudo ip netns exec one bash -c 'head -1 </dev/tcp/greeter.test/7000; until cat </dev/tcp/172.30.0.3/7000; do sleep 0.2; done 2>/dev/null'`);
  expect([output, company.seen]).toEqual(['hello\nneighbour\n', ['CONNECT greeter.test:7000']]);
});
