import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { isAlive } from '../../../e2e/support/world.ts';
import { adoptShellPath } from './shell-path.ts';

/** Returns the variables of an app that was started from the Dock, by a user with this start-up file. */
function startFromDock(profile: string): Record<string, string> {
  const home = mkdtempSync(join(tmpdir(), 'guesthouse-shell-'));
  onTestFinished(() => rmSync(home, { recursive: true }));
  writeFileSync(join(home, '.bash_profile'), profile);
  return { HOME: home, SHELL: '/bin/bash', PATH: '/usr/bin:/bin:/sbin' };
}

const usual = ({ HOME }) => `/opt/homebrew/bin:/usr/local/bin:/opt/podman/bin:${HOME}/.docker/bin`;

test("the login shell's folders come first, and nothing else of it is taken", async () => {
  const env = startFromDock('echo Welcome; export API_KEY=secret PATH="/my tools:.:node_modules/.bin:/usr/bin"');
  const before = { ...env };
  await adoptShellPath(env, 'darwin', 30_000);
  expect(env).toEqual({ ...before, PATH: `/my tools:/usr/bin:/bin:/sbin:${usual(env)}` });
});

test('a shell that hangs is ended at the deadline, and the usual folders are used', async () => {
  const env = startFromDock('echo $$ > ~/pid; sleep 600');
  await adoptShellPath(env, 'darwin', 1000);
  expect(env.PATH).toBe(`/usr/bin:/bin:/sbin:${usual(env)}`);
  // On a busy computer the shell may not have started by then.
  const file = join(env.HOME, 'pid');
  await expect.poll(() => existsSync(file) && isAlive(Number(readFileSync(file, 'utf8')))).toBe(false);
});

test.each([
  ['darwin', { TERM: 'xterm' }],
  ['linux', {}],
])('on %s with %j, the shell is not asked', async (platform, more) => {
  const env = { ...startFromDock('PATH=/mine:$PATH'), ...more };
  await adoptShellPath(env, platform);
  expect(env.PATH).toBe('/usr/bin:/bin:/sbin');
});
