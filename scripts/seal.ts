import { statSync } from 'node:fs';
import { Failure } from '../electron/protocol/failure.ts';
import { sealRelease } from './package/publish.ts';
import { main, say } from './steps/run.ts';

await main(async () => {
  const [folder, version] = process.argv.slice(2);
  if (!folder || !version || !statSync(folder, { throwIfNoEntry: false })?.isDirectory())
    throw new Failure('usage', 'Name a folder of installers and their version: npm run seal -- release 1.2.3');
  await sealRelease(folder, version.replace(/^v/, ''));
  say(`${folder} may be published.`);
  return 0;
});
