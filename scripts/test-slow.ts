// `npm run test:slow -- NAME` runs one of the suites that need a download or take too long for `npm test`.
import { Failure } from '../electron/protocol/failure.ts';
import { findSuites } from './slow/suites.ts';
import { runScript } from './steps/run.ts';

await runScript(async () => {
  const [name, ...args] = process.argv.slice(2);
  const suites = findSuites();
  const suite = suites.get(name ?? '');
  if (suite) return suite.run(args);
  const rows = [...suites].map(([each, { usage = '', summary }]) => `  ${`${each} ${usage}`.padEnd(26)}${summary}`);
  const problem = name === undefined ? 'Name a suite' : `There is no suite "${name}". Name one of these`;
  throw new Failure('usage', [`${problem}, as in "npm run test:slow -- soak":`, ...rows].join('\n'));
});
