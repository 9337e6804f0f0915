import { bundle } from './steps/bundle.ts';
import { main, run } from './steps/run.ts';
import { CHROMIUM, prepareVm } from './steps/vm.ts';

await main(async () => {
  await bundle();
  await prepareVm([CHROMIUM]);
  return run('playwright', ['test', '--config', 'e2e/ui/readme.config.ts']);
});
