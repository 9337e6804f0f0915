import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { defineConfig } from '@playwright/test';

const folders = (process.env.PATH ?? '').split(delimiter);
const chromium = ['chromium-headless-shell', 'chromium']
  .flatMap((name) => folders.map((folder) => join(folder, name)))
  .find(existsSync);

/** The specs that need a VM, plus a few that do not, so that both projects take about as long. */
const VM = /\/(database|documents|first|isolation|job|local|mcp|prepared|rewind|settings|terminal)\.spec\.ts$/;

export default defineConfig<object, { isolation: string }>({
  testDir: 'e2e/ui',
  testMatch: '*.spec.ts',
  workers: 2,
  // The specs of one project run in order, since most share a task.
  projects: [
    { name: 'fence', workers: 1, testIgnore: VM, use: { isolation: 'fence' } },
    { name: 'vm', workers: 1, testMatch: VM, use: { isolation: 'vm' } },
  ],
  retries: 0,
  timeout: 180_000,
  expect: { timeout: 60_000 },
  forbidOnly: Boolean(process.env.CI),
  reporter: 'list',
  use: {
    viewport: { width: 1360, height: 860 },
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
        '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
      ],
    },
  },
});
