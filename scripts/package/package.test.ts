import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { findPackageFolder } from '../steps/notices.ts';
import { createBuilderConfig, findEntitlements } from './config.ts';
import { findReleaseBlockers } from './release-blockers.ts';
import { sealRelease } from './seal.ts';
import { fetchVfkit } from './vfkit.ts';

const sha256 = (text) => createHash('sha256').update(text).digest('hex');
const MANAGERS = ['npm', 'yarn', 'maven', 'pip', 'pip-files', 'go', 'go-sums', 'cargo', 'cargo-files'];
const USUAL = ['http://any.debian.org/debian/', ...MANAGERS.map((name) => `https://${name}.test/`)];

test('another Electron, a private mirror or a login makes a package unfit for release', () => {
  expect(findReleaseBlockers({ otherElectron: null, sources: USUAL })).toEqual([]);
  expect(findReleaseBlockers({ otherElectron: '/copy', sources: USUAL })).toEqual([
    expect.stringContaining('Electron'),
  ]);
  for (const source of [
    'http://apt.corp.test/',
    'http://debian.org.corp.test/',
    'http://me:pw@any.debian.org/',
    'file:/m',
  ])
    expect(findReleaseBlockers({ otherElectron: null, sources: [...USUAL, source] })).toEqual([
      expect.stringContaining('mirror'),
    ]);
});

function release(record = {}, files = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const usual = { format: 1, version: '1.0.0', image: 'abc', unfit: [], files: { 'app.deb': sha256('built') } };
  const all = { 'app.build.json': JSON.stringify({ ...usual, ...record }), 'app.deb': 'built', ...files };
  for (const [name, text] of Object.entries(all)) if (text !== null) writeFileSync(join(folder, name), text);
  return folder;
}

test('a release gets checksums that sha256sum accepts', async () => {
  const folder = release({}, { 'image-amd64-packages.txt': 'bash 5' });
  await sealRelease(folder, '1.0.0');
  const checked = execFileSync('sha256sum', ['--check', 'SHA256SUMS'], { cwd: folder, encoding: 'utf8' });
  expect(checked).toBe('app.build.json: OK\napp.deb: OK\nimage-amd64-packages.txt: OK\n');
});

test.each([
  ['an unfit build', { unfit: ['Its Electron is a copy.'] }, {}, /Its Electron is a copy/],
  ['another version', { version: '0.9.0' }, {}, /of version 0.9.0, not 1.0.0/],
  ['a swapped installer', {}, { 'app.deb': 'other' }, /not the file that was built/],
  ['a missing installer', {}, { 'app.deb': null }, /app.deb is missing/],
  ['an installer of no build', {}, { 'renamed.deb': 'x' }, /renamed.deb belongs to no build/],
  ['no record', {}, { 'app.build.json': null }, /no build in it/],
])('%s is not published', async (_name, record, files, reason) => {
  const folder = release(record, files);
  await expect(sealRelease(folder, '1.0.0')).rejects.toThrow(reason);
  expect(existsSync(join(folder, 'SHA256SUMS'))).toBe(false);
});

test('vfkit is taken only with the pinned hash', async () => {
  const files = { '/releases/download/v1.2.3/vfkit': 'program', '/raw/v1.2.3/LICENSE': 'terms' };
  const server = createServer(({ url }, answer) => answer.writeHead(files[url] ? 200 : 404).end(files[url]));
  onTestFinished(() => void server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const get = (version, text) =>
    fetchVfkit(`http://127.0.0.1:${server.address().port}`, { version, sha256: sha256(text) });
  expect(await get('1.2.3', 'program')).toEqual({ program: Buffer.from('program'), licence: 'terms' });
  await expect(get('1.2.3', 'another')).rejects.toThrow(/was not packaged/);
  await expect(get('9.9.9', 'program')).rejects.toThrow(/status 404/);
});

test('a Mac is told why the app uses the local network', () => {
  const { mac } = createBuilderConfig({ contents: {}, otherElectron: null, output: '', stem: '' });
  expect(mac.extendInfo.NSLocalNetworkUsageDescription).toContain('model server');
});

test('only vfkit is entitled to run virtual machines', () => {
  const mayRun = (file) => readFileSync(findEntitlements(file), 'utf8').includes('com.apple.security.virtualization');
  expect(['G.app/bin/vfkit', 'G.app/bin/node', 'G.app'].map(mayRun)).toEqual([true, false, false]);
});

test('a bundled file is traced to its innermost package', () => {
  const files = ['node_modules/a/node_modules/@b/c/d.js', '\0C:\\x\\node_modules\\e\\f.js?x', 'electron/cli/main.ts'];
  expect(files.map(findPackageFolder)).toEqual(['node_modules/a/node_modules/@b/c', 'C:/x/node_modules/e', null]);
});
