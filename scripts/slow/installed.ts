import { statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Failure } from '../../electron/protocol/failure.ts';
import { ROOT, run } from '../steps/run.ts';
import { ensureSystemPackages, packageForProgram } from '../steps/system.ts';

/** Runs specs of e2e/package on an installed app. `app` is the program that opens its window. */
export async function testInstalledApp(app: string, specs: readonly string[]): Promise<number> {
  const playwright = [join(ROOT, 'node_modules/@playwright/test/cli.js'), 'test', '--config', 'e2e/package', ...specs];
  const options = { env: { ...process.env, GUESTHOUSE_TEST_APP: app } };
  if (process.platform !== 'linux') return run(process.execPath, playwright, options);
  await ensureSystemPackages([
    packageForProgram('xvfb-run', 'xvfb', 'gives the window a display'),
    packageForProgram('xauth', 'xauth', 'needed by xvfb'),
  ]);
  return run('xvfb-run', ['-a', '-s', '-screen 0 1600x1000x24', process.execPath, ...playwright], options);
}

/** A relative `path` is resolved from the directory in which the user called npm. */
export function smokeTest(path = ''): Promise<number> {
  const app = resolve(process.env.INIT_CWD ?? '.', path);
  if (statSync(app, { throwIfNoEntry: false })?.isFile()) return testInstalledApp(app, ['smoke.spec']);
  throw new Failure(
    'usage',
    'Name the program of an installed app, as in: npm run test:slow -- smoke /opt/Guesthouse/guesthouse-app',
  );
}
