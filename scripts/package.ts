// `npm run package -- [--release] [TARGET...]` builds installers, and `npm run package -- seal FOLDER VERSION` checks
// that a folder of them may be published.
import { statSync } from 'node:fs';
import { Failure } from '../electron/protocol/failure.ts';
import { buildPackages, RELEASE_FOLDER } from './package/build.ts';
import { sealRelease } from './package/seal.ts';
import { log, runScript } from './steps/run.ts';

async function build(args: readonly string[]): Promise<void> {
  const targets = args.filter((arg) => arg !== '--release');
  const installers = Object.values(await buildPackages(targets, args.includes('--release')));
  log(['Built:', ...(installers.length > 0 ? installers : [RELEASE_FOLDER])].join('\n  '));
}

async function seal([folder, version]: readonly string[]): Promise<void> {
  if (!folder || !version || !statSync(folder, { throwIfNoEntry: false })?.isDirectory())
    throw new Failure('usage', 'Name a folder of installers and their version: npm run package -- seal release 1.2.3');
  await sealRelease(folder, version.replace(/^v/, ''));
  log(`${folder} may be published.`);
}

await runScript(async () => {
  const args = process.argv.slice(2);
  await (args[0] === 'seal' ? seal(args.slice(1)) : build(args));
  return 0;
});
