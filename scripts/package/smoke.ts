import { join } from 'node:path';
import { ROOT, run } from '../steps/run.ts';
import { ensureSystemPackages, program } from '../steps/system.ts';

/** Runs specs of e2e/package on an installed app. `app` is the program that opens its window. */
export async function testInstalled(app: string, specs: readonly string[]): Promise<number> {
  const playwright = [join(ROOT, 'node_modules/@playwright/test/cli.js'), 'test', '--config', 'e2e/package', ...specs];
  const options = { env: { ...process.env, GUESTHOUSE_TEST_APP: app } };
  if (process.platform !== 'linux') return run(process.execPath, playwright, options);
  await ensureSystemPackages([
    program('xvfb-run', 'xvfb', 'gives the window a display'),
    program('xauth', 'xauth', 'needed by xvfb'),
  ]);
  return run('xvfb-run', ['-a', '-s', '-screen 0 1600x1000x24', process.execPath, ...playwright], options);
}
