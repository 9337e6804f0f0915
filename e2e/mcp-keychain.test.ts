import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { startKeychain } from './support/keychain.ts';
import { startProtectedServer, visitSignInPage } from './support/mcp-sign-in.ts';
import { createWorld, until } from './support/world.ts';

test("a long token is kept in the keychain alone, and outlasts a locked keychain and the engine's end", async () => {
  const [keychain, fixture] = [await startKeychain(), await startProtectedServer()];
  const world = createWorld(keychain.variables);
  onTestFinished(async () => {
    await world.dispose();
    await keychain.stop();
    fixture.stop();
  });
  const testServer = () => world.attempt('mcp', 'test', 'wiki');
  const readSecrets = () => readFileSync(join(world.home, 'secrets.json'), 'utf8');
  fixture.padding = 'x'.repeat(6000);
  await world.cli('mcp', 'add', 'wiki', fixture.url);
  const login = world.start(['mcp', 'login', 'wiki', '--no-browser'], { input: null });
  await fetch(await visitSignInPage(await until(() => /^http\S+(?=\n)/m.exec(login.output.stderr)?.[0])));
  expect((await login.done).status).toBe(0);
  expect(keychain.entries()).toBe(2);

  // The service takes each refresh token once, so the sign-in lapses unless the new one is stored in the end.
  const before = JSON.parse(readSecrets()).accounts;
  keychain.lock();
  fixture.access.clear();
  expect([(await testServer()).status, fixture.refreshes()]).toEqual([0, 1]);
  expect(JSON.parse(readSecrets()).accounts).toEqual(before);
  await keychain.restart();
  await until(async () => (await testServer()) && !isDeepStrictEqual(JSON.parse(readSecrets()).accounts, before));

  await world.cli('engine', 'stop');
  keychain.lock();
  expect((await testServer()).value.error.message).toContain('keychain is locked');
  await keychain.restart();
  fixture.access.clear();
  expect([(await testServer()).status, fixture.refreshes()]).toEqual([0, 2]);

  const report = join(world.base, 'report.txt');
  await world.start(['doctor', '--report', report]).done;
  const written = readFileSync(report, 'utf8') + readSecrets() + world.engineLog();
  expect(written).toContain("Keys are stored in your system's keychain");
  expect(fixture.issued.filter((token) => written.includes(token.slice(0, 30)))).toEqual([]);

  expect(await world.cli('mcp', 'logout', 'wiki')).toMatchObject({ revoked: true });
  expect(keychain.entries()).toBe(1);
});
