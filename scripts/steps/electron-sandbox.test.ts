import { chmodSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { temporaryDirectory } from '../../electron/engine/folders/testing/tree.ts';
import { explainElectronSandbox } from './electron-sandbox.ts';

const folder = realpathSync(temporaryDirectory());
const [electron, helper] = [join(folder, 'electron'), join(folder, 'chrome-sandbox')];
for (const file of [electron, helper]) writeFileSync(file, '');
afterAll(() => rmSync(folder, { recursive: true }));

const explain = (settings) => explainElectronSandbox(electron, (name) => settings[name] ?? '');
const UBUNTU = { 'kernel.apparmor_restrict_unprivileged_userns': '1' };

test("under Ubuntu's restriction, the remedy is a profile for this Electron, or its helper", () => {
  expect(explain(UBUNTU)).toContain(`profile guesthouse-electron "${electron}" flags=(unconfined) { userns, }`);
  expect(explain(UBUNTU)).toMatch(/sudo chmod 4755 '?\/.*\/chrome-sandbox/);
});

test('without user namespaces only the helper is advised, and with them nothing', () => {
  expect(explain({ 'user.max_user_namespaces': '0' })).toMatch(/^This system has switched off.*\n {2}sudo chown root/);
  expect(explain({ 'user.max_user_namespaces': '15000' })).toBeNull();
});

test.runIf(process.getuid?.() === 0)('a helper that is set up already is not blamed', () => {
  chmodSync(helper, 0o4644);
  expect(explain(UBUNTU)).toBeNull();
  chmodSync(helper, 0o644);
});
