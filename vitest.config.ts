import { defineConfig } from 'vitest/config';

const tags = [{ name: 'reboots' }];

export default defineConfig({
  test: {
    projects: [
      { test: { name: 'unit', include: ['{electron,renderer,scripts}/**/*.test.{ts,tsx}'], testTimeout: 60_000 } },
      {
        test: {
          name: 'vm',
          tags,
          include: ['e2e/**/*.test.ts'],
          testTimeout: 240_000,
          hookTimeout: 240_000,
        },
      },
      { test: { name: 'slow', tags, include: ['e2e/*.slow.ts'], testTimeout: 7_200_000, hookTimeout: 600_000 } },
    ],
    maxWorkers: 2,
  },
});
