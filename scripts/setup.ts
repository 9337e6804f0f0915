import { bundle } from './steps/bundle.ts';
import { runScript } from './steps/run.ts';
import { prepareVm } from './steps/vm.ts';

await runScript(async () => {
  await bundle();
  await prepareVm();
  return 0;
});
