import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { NEVER_ABORTED } from '../../../base/abort.ts';
import { DebianArchive, parseIndex, resolveDependencies } from './archive.ts';
import { HttpClient } from './http-client.ts';
import { sortModulesByDependency } from './initramfs.ts';
import { readDebEntries } from './unpack.ts';

const base = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
const run = (program, args, input) =>
  execFileSync(program, args, { input, cwd: base, env: { ...process.env, GNUPGHOME: base }, stdio: 'pipe' });
const gpg = (args, input) => run('gpg', ['--batch', '--passphrase', '', ...args], input);
const sign = (text, who = 'archive', hash = 'SHA256') => gpg(['--clearsign', '-u', who, '--digest-algo', hash], text);
const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

const [RELEASE, INDEX] = ['/dists/trixie/InRelease', '/dists/trixie/main/binary-arm64/Packages.xz'];
const DEB = '/pool/tool_1%2bb1.deb';
let key = '';
let files = {};
let release = '';

beforeAll(() => {
  for (const who of ['archive', 'stranger']) gpg(['--quick-generate-key', who, 'rsa2048', 'sign']);
  key = `${gpg(['--export', '--armor', 'archive'])}`;
  mkdirSync(join(base, 'tool/DEBIAN'), { recursive: true, mode: 0o755 });
  writeFileSync(join(base, 'tool/DEBIAN/control'), 'Package: tool\nVersion: 1\nArchitecture: all\n');
  writeFileSync(join(base, 'tool/program'), 'line\n'.repeat(100_000));
  run('dpkg-deb', ['-Zxz', '--nocheck', '--build', 'tool']);
  const deb = readFileSync(join(base, 'tool.deb'));
  const index = run(
    'xz',
    [],
    `Package: tool\nFilename: pool/tool_1+b1.deb\nSize: ${deb.length}\nSHA256: ${sha256(deb)}\n`,
  );
  release = `Codename: trixie\nSHA256:\n ${sha256(index)} ${index.length} main/binary-arm64/Packages.xz\n`;
  files = { [RELEASE]: sign(release), [INDEX]: index, [DEB]: deb };
});

afterAll(() => {
  run('gpgconf', ['--kill', 'all']);
  rmSync(base, { recursive: true, force: true });
});

async function fetchTool(changed = {}, arch = 'arm64') {
  const served = { ...files, ...changed };
  const server = createServer(({ url }, response) => {
    if (url.startsWith('/moved')) response.writeHead(302, { location: url.slice('/moved'.length) }).end();
    else response.writeHead(served[url] ? 200 : 404).end(served[url] ?? '');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  using web = new HttpClient(NEVER_ABORTED);
  const archive = new DebianArchive(web, `http://user:secret@127.0.0.1:${server.address().port}/moved`);
  return await archive.fetchPackage((await archive.fetchIndex(arch, key)).get('tool'));
}

test('a package comes by a chain from the key, and is unpacked', async () => {
  const entries = await Array.fromAsync(readDebEntries(await fetchTool()));
  expect(entries.map(({ header, content }) => [header.name, content.length])).toEqual([
    ['./', 0],
    ['./program', 500_000],
  ]);
});

test('a mirror that changes any link of the chain is refused', async () => {
  const flipped = (bytes) => Buffer.from(bytes).map((byte, at) => (at === 100 ? byte ^ 1 : byte));
  const unsigned = "InRelease is not signed by Debian's archive key";
  const cases = [
    [{ [DEB]: flipped(files[DEB]) }, 'tool_1+b1.deb is not the file that Debian signed'],
    [{ [DEB]: Buffer.concat([files[DEB], files[DEB]]) }, 'more than the'],
    [{ [DEB]: null }, /^http:\/\/127\S+ could not be fetched: the server answered 404$/],
    [{ [INDEX]: flipped(files[INDEX]) }, 'Packages.xz is not the file that Debian signed'],
    [{ [RELEASE]: release }, unsigned],
    [{ [RELEASE]: sign(release, 'stranger') }, unsigned],
    [{ [RELEASE]: sign(release, 'archive', 'SHA1') }, unsigned],
    [{ [RELEASE]: `${files[RELEASE]}`.replace('SHA256:', 'Extra: 1\nSHA256:') }, unsigned],
    [{ [RELEASE]: `${release}\n${sign('Codename: trixie\n')}` }, unsigned],
    [{ [RELEASE]: `${sign('Codename: trixie\n')}${release}` }, 'lists no packages'],
    [{ [RELEASE]: sign(release.replace('trixie', 'bookworm')) }, 'not that of trixie'],
  ];
  for (const [changed, complaint] of cases) await expect(fetchTool(changed)).rejects.toThrow(complaint);
  await expect(fetchTool({}, 'amd64')).rejects.toThrow('lists no packages for amd64');
});

test('the builder gets the essential packages and what the named ones need, and no second choice', () => {
  const index = parseIndex(
    [
      'Package: base\nEssential: yes\nPre-Depends: awk, libc (>= 2)',
      'Package: libc\nDepends: base',
      'Package: mawk\nProvides: awk (= 1)',
      'Package: tool\nDepends: big | mawk, gone | perl:any\nRecommends: big',
      'Package: perl',
      'Package: big',
    ].join('\n\n'),
  );
  expect(resolveDependencies(index, ['mawk', 'tool']).map(({ name }) => name)).toEqual([
    'base',
    'mawk',
    'tool',
    'libc',
    'perl',
  ]);
  expect(() => resolveDependencies(index, ['tool'])).toThrow('no package awk');
});

test('a driver is loaded after those that it depends on, and once', async () => {
  const module = (name, needs) => [name, run('xz', ['--check=crc32'], `${name}\0depends=${needs}\0`)];
  const modules = new Map([module('top', 'in-between,low'), module('in_between', 'low'), module('low', '')]);
  const order = await sortModulesByDependency(modules, ['built_in', 'top', 'low']);
  expect(order.map((each) => `${each}`.split('\0')[0])).toEqual(['low', 'in_between', 'top']);
});
