import { bundle } from './steps/bundle.ts';
import { main } from './steps/run.ts';
import { prepareVm } from './steps/vm.ts';

await main(async () => {
  await bundle();
  await prepareVm();
  return 0;
});
