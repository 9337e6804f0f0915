import { copyFileSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startKeychain } from '../../../../e2e/support/keychain.ts';
import { Keychain, systemKeychain } from './keychain.ts';
import { Secrets } from './secrets.ts';

function newPath() {
  const folder = mkdtempSync(join(tmpdir(), 'guesthouse-secrets-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, 'secrets.json');
}

test('with the keychain off, secrets are in an owner-only file, and that is said', async () => {
  const path = newPath();
  writeFileSync(`${path}.new`, '', { mode: 0o644 });
  const secrets = new Secrets(path, systemKeychain({ GUESTHOUSE_KEYCHAIN: 'off' }));
  await Promise.all([secrets.set('a', 'one'), secrets.set('b', 'two'), secrets.set('a', '')]);
  const names = ['a', 'b', 'constructor'];
  expect(await Promise.all(names.map((name) => new Secrets(path).get(name)))).toEqual([null, 'two', null]);
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(await secrets.describe()).toContain(`unencrypted in ${path}`);
  expect(() => systemKeychain({ GUESTHOUSE_KEYCHAIN: 'no' })).toThrow('must be on or off');
});

test.each([
  ['{"version":2,"secrets":[]}', 'newer Guesthouse'],
  ['{"secrets":{"a":"hidden', 'cannot be read'],
  ['null', 'cannot be read'],
])('the file %s is refused and left alone', async (text, message) => {
  const path = newPath();
  writeFileSync(path, text);
  await expect(new Secrets(path).set('a', 'one')).rejects.toThrow(message);
  expect(readFileSync(path, 'utf8')).toBe(text);
});

describe.runIf(process.platform === 'linux')('with a real Secret Service', () => {
  // Each call to the keychain is a new Node process, which without this cache strips the program's types again.
  let cache: string;
  beforeAll(() => {
    cache = mkdtempSync(join(tmpdir(), 'guesthouse-compiled-'));
    return () => rmSync(cache, { recursive: true });
  });

  async function setUp() {
    const service = await startKeychain();
    onTestFinished(service.stop);
    const path = newPath();
    const env = { ...service.env, NODE_COMPILE_CACHE: cache };
    /** As a new engine would. */
    const open = (at = path, deadline = undefined) => new Secrets(at, new Keychain(env, deadline));
    return { service, path, open };
  }

  test('a secret is only there, outlives a restart, and is deleted when replaced or forgotten', async () => {
    const { service, path, open } = await setUp();
    await open().set('a', 'first-value');
    await open().set('a', 'sécond-value');
    await service.restart();
    expect([await open().get('a'), service.entries()]).toEqual(['sécond-value', 1]);
    expect(readFileSync(path, 'utf8')).not.toContain('-value');
    expect(await open().describe()).toBe("Keys are stored in your system's keychain.");
    await open().set('a', '');
    expect([await open().get('a'), service.entries()]).toEqual([null, 0]);
  });

  test('one data folder neither sees nor replaces the secrets of another, even as its copy', async () => {
    const { path, open } = await setUp();
    const other = newPath();
    await open().set('a', 'mine');
    expect(await open(other).get('a')).toBeNull();
    copyFileSync(path, other);
    await open(other).set('a', 'theirs');
    expect([await open().get('a'), await open(other).get('a')]).toEqual(['mine', 'theirs']);
  });

  test.each(['lock', 'freeze'])(
    'after a %s, calls fail by name and nothing is lost or put in the file',
    async (how) => {
      const { service, path, open } = await setUp();
      await open().set('a', 'kept-value');
      service[how]();
      const secrets = open(path, 1500);
      const results = await Promise.allSettled([secrets.get('a'), secrets.set('a', 'new-value')]);
      expect(results.map(({ reason }) => reason?.code)).toEqual(['keychain_unavailable', 'keychain_unavailable']);
      expect([secrets.has('a'), await secrets.get('b')]).toEqual([true, null]);
      if (how === 'freeze')
        expect(await secrets.check()).toMatchObject({ ok: false, detail: expect.stringContaining('not answer') });
      expect(readFileSync(path, 'utf8')).not.toContain('-value');
      await service.restart();
      expect(await open().get('a')).toBe('kept-value');
    },
  );

  test('a secret that is forgotten while it is locked is deleted later', async () => {
    const { service, path, open } = await setUp();
    await open().set('a', 'one');
    service.lock();
    await open(path, 1500).set('a', '');
    await service.restart();
    expect([await open().get('a'), service.entries()]).toEqual([null, 1]);
    await open().set('b', 'two');
    expect(service.entries()).toBe(1);
  });

  test("without the service the file is used, not the kernel's keyring, and what is left there is named", async () => {
    const { service, path, open } = await setUp();
    await service.end();
    await open().set('a', 'plain-value');
    expect(await open().describe()).toMatch(/^No keychain was found. Keys are stored unencrypted/);
    expect(readFileSync(path, 'utf8')).toContain('plain-value');
    await service.restart();
    expect([await open().get('a'), await open().describe()]).toEqual([
      'plain-value',
      expect.stringContaining('earlier ones stay unencrypted'),
    ]);
    await open().set('a', 'plain-value');
    expect(readFileSync(path, 'utf8')).not.toContain('plain-value');
  });
});
