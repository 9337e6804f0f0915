import { defineConfig } from '@playwright/test';

export default defineConfig({
  testDir: '.',
  outputDir: '../../test-results',
  workers: 1,
  // Build machines emulate the VM.
  timeout: 900_000,
  expect: { timeout: 300_000 },
  reporter: 'list',
});
