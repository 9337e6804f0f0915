import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chmod, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Failure } from '../../electron/protocol/failure.ts';
import manifest from '../../package.json' with { type: 'json' };
import { buildPackages } from '../package/build.ts';
import { LINUX_PROGRAM } from '../package/config.ts';
import { ELECTRON_LIBRARIES } from '../steps/electron.ts';
import { prepareVm } from '../steps/vm.ts';
import { testInstalledApp } from './installed.ts';

const readOutput = (program: string, ...args: string[]): string => execFileSync(program, args, { encoding: 'utf8' });

/** Builds the deb, unpacks it outside the checkout, and tests the app in it. */
export async function testDeb(): Promise<number> {
  if (process.platform !== 'linux')
    throw new Failure(
      'usage',
      'This tests the deb. Here, install what "npm run package" makes, and use the suite "smoke".',
    );
  await prepareVm(ELECTRON_LIBRARIES);
  const { deb = '' } = await buildPackages(['deb'], false);
  // This shows that apt can meet the package's dependencies, and changes nothing.
  readOutput('apt-get', 'install', '--simulate', '--no-install-recommends', deb);

  const root = await mkdtemp(join(tmpdir(), 'guesthouse deb '));
  try {
    readOutput('dpkg-deb', '--extract', deb, root);
    await chmod(root, 0o755);
    assert.equal(readOutput(join(root, 'usr/bin/guesthouse'), '--version').trim(), manifest.version);
    const app = join(root, 'opt/Guesthouse', LINUX_PROGRAM);
    return (await testInstalledApp(app, ['smoke.spec'])) || (await testInstalledApp(app, ['linux.spec']));
  } finally {
    await rm(root, { recursive: true, force: true });
  }
}
