// `guesthouse setup` runs this file. It is bundled into dist/, since an installed Guesthouse has no scripts/.
import { main } from './steps/run.ts';
import { prepareVm } from './steps/vm.ts';

await main(async () => {
  await prepareVm();
  return 0;
});
