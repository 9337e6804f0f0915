import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { defineConfig } from '@playwright/test';

const folders = (process.env.PATH ?? '').split(delimiter);
const chromium = ['chromium-headless-shell', 'chromium']
  .flatMap((name) => folders.map((folder) => join(folder, name)))
  .find(existsSync);

const LONG = 'templates.spec.ts';

export default defineConfig({
  testDir: 'e2e/ui',
  testMatch: '*.spec.ts',
  // A test mostly waits for its page or its engine, so it takes three workers to keep two processors busy.
  workers: 3,
  fullyParallel: true,
  // The longest spec starts first, so that the workers finish together. Each project has workers of its own.
  projects: [
    { name: 'long', testMatch: LONG },
    { name: 'short', testIgnore: LONG },
  ],
  retries: 0,
  timeout: 180_000,
  expect: { timeout: 60_000 },
  forbidOnly: Boolean(process.env.CI),
  reporter: 'list',
  use: {
    viewport: { width: 1360, height: 860 },
    // A spinner that turns has Chromium draw in software for as long as a test waits.
    reducedMotion: 'reduce',
    actionTimeout: 60_000,
    screenshot: 'only-on-failure',
    launchOptions: {
      executablePath: chromium,
      // Chromium refuses to start as root with its own sandbox on.
      chromiumSandbox: process.getuid?.() !== 0,
      args: [
        '--disable-background-networking',
        '--disable-component-update',
        '--disable-domain-reliability',
        '--disable-sync',
        '--no-pings',
        // A page lives for a few seconds, in which V8's optimising compilers and helper threads cost more than they save.
        '--js-flags=--no-turbofan --no-maglev --single-threaded --min-semi-space-size=16',
        '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
      ],
    },
  },
});
