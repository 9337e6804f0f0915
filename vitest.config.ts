import { defineConfig } from 'vitest/config';

const tags = [{ name: 'reboots' }];
const limits = { testTimeout: 240_000, hookTimeout: 240_000 };

/** The end-to-end tests that boot no VM. Any commands that they run are in a fence. */
const FENCE = ['e2e/{database,gate,git-*,isolation,outside,pause,permissions,providers,secrets}.test.ts'];

export default defineConfig({
  test: {
    projects: [
      { test: { name: 'unit', include: ['{electron,renderer,scripts}/**/*.test.{ts,tsx}'], testTimeout: 60_000 } },
      { test: { name: 'fence', tags, include: FENCE, ...limits } },
      { test: { name: 'vm', tags, include: ['e2e/*.test.ts'], exclude: FENCE, ...limits } },
      { test: { name: 'slow', tags, include: ['e2e/*.slow.ts'], testTimeout: 7_200_000, hookTimeout: 600_000 } },
    ],
    maxWorkers: 2,
  },
});
