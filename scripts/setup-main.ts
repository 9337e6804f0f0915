// `guesthouse setup` runs this file. It is bundled into dist/, since an installed Guesthouse has no scripts/.
import { runScript } from './steps/run.ts';
import { prepareVm } from './steps/vm.ts';

await runScript(async () => {
  await prepareVm();
  return 0;
});
