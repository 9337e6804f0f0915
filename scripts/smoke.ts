import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { Failure } from '../electron/protocol/failure.ts';
import { testInstalled } from './package/smoke.ts';
import { main } from './steps/run.ts';

await main(async () => {
  const app = resolve(process.env.INIT_CWD ?? '.', process.argv[2] ?? '');
  if (!statSync(app, { throwIfNoEntry: false })?.isFile()) {
    throw new Failure(
      'usage',
      'Name the program of an installed app, as in: npm run test:smoke -- /opt/Guesthouse/guesthouse-app',
    );
  }
  return testInstalled(app, ['smoke.spec']);
});
