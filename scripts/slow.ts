import { bundle } from './steps/bundle.ts';
import { main, run } from './steps/run.ts';
import { prepareVm } from './steps/vm.ts';

await main(async () => {
  await bundle();
  await prepareVm();
  return run('vitest', ['run', ...process.argv.slice(2), '--project', 'slow', '--disable-console-intercept']);
});
