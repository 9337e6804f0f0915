import { bundle } from './steps/bundle.ts';
import { main, run } from './steps/run.ts';
import { ensureSystemPackages, file, program } from './steps/system.ts';

await main(async () => {
  await bundle();
  await ensureSystemPackages([
    program('wine', 'wine', 'runs Node for Windows'),
    file('/usr/share/doc/wine64', 'wine64', 'is its part for 64-bit programs'),
  ]);
  return run('vitest', ['run', '--project', 'slow', 'e2e/wine.slow.ts']);
});
