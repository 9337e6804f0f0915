import { readFileSync, statfsSync } from 'node:fs';
import { release, tmpdir } from 'node:os';
import { basename } from 'node:path';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';
import { NO_RUNTIMES } from './scripts/steps/runtimes.ts';

/** The end-to-end files that boot a VM, the longest first, so that the workers finish together. */
const VM_FILES = [
  ...['unresponsive', 'repair', 'vfkit-contract', 'vfkit', 'lifecycle', 'sleep', 'maintenance', 'job', 'routes'],
  ...[
    'folder-image',
    'folders',
    'git',
    'contract',
    'crash',
    'link',
    'soak',
    'windows',
    'templates',
    'network',
    'cache',
    'terminal',
  ],
  ...['agent-programs', 'acp', 'documents', 'drafts', 'schedules', 'full-disk'],
].map((name) => `${name}.vm.test.ts`);

class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => VM_FILES.indexOf(basename(moduleId));
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

/**
 * A fence flushes the whole file system that it lies on, which stalls every other test there. So the fence's tests work in
 * memory, where Linux has room for that, lets programs run there, and keeps extended attributes (since version 6.6).
 */
function fenceTemporaryFolder(): string {
  if (process.platform !== 'linux' || release().localeCompare('6.6', 'en', { numeric: true }) < 0) return tmpdir();
  const isUsable = /^\S+ \/dev\/shm tmpfs (?!.*noexec)/m.test(readFileSync('/proc/mounts', 'utf8'));
  const { bavail = 0, bsize = 0 } = isUsable ? statfsSync('/dev/shm') : {};
  return bavail * bsize > 4 * 1024 ** 3 ? '/dev/shm' : tmpdir();
}

/**
 * A worker starts thousands of programs, and each `fork` copies the page tables of all that malloc holds. These settings
 * keep that in one heap of huge pages, which have few entries. The last one serves SQLite's many small allocations.
 */
const GLIBC_TUNABLES = [
  'hugetlb=1',
  'arena_max=1',
  'mmap_threshold=0x2000000',
  'top_pad=0x1000000',
  'tcache_count=1000',
]
  .map((setting) => `glibc.malloc.${setting}`)
  .join(':');

const shared = {
  // Files share a worker's loaded modules. No test patches a module, and loading them anew costs a fifth of the unit tests' time.
  isolate: false,
  // With all those modules loaded, a full garbage collection is costly, so a worker may use more memory instead.
  execArgv: ['--min-semi-space-size=32', '--heap-growing-percent=300', '--no-flush-bytecode'],
  env: { GLIBC_TUNABLES },
  setupFiles: ['e2e/support/restore-allocator.ts', 'e2e/support/between-files.ts'],
};
const e2e = { ...shared, unstubEnvs: true, testTimeout: 240_000, hookTimeout: 240_000 };

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          ...shared,
          name: 'unit',
          include: ['{electron,renderer,scripts}/**/*.test.{ts,tsx}'],
          env: { ...shared.env, ...NO_RUNTIMES },
          testTimeout: 60_000,
        },
      },
      {
        test: {
          ...e2e,
          name: 'fence',
          include: ['e2e/*.test.ts'],
          exclude: ['e2e/*.vm.test.ts'],
          // These files run on more workers than VMs could bear, so a test that asks for one fails.
          env: { ...shared.env, GUESTHOUSE_QEMU: '/nonexistent/qemu', TMPDIR: fenceTemporaryFolder() },
        },
      },
      { test: { ...e2e, name: 'vm', include: ['e2e/*.vm.test.ts'], maxConcurrency: 3 } },
      { test: { name: 'slow', include: ['e2e/*.slow.ts'], testTimeout: 7_200_000, hookTimeout: 600_000 } },
    ],
    maxWorkers: 2,
    sequence: { sequencer: LongestFirst },
  },
});
