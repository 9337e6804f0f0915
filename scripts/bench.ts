import { chatScene } from './bench/chat.ts';
import { reviewScene } from './bench/review.ts';
import { isSmooth } from './bench/stalls.ts';
import { bundle } from './steps/bundle.ts';
import { main } from './steps/run.ts';
import { CHROMIUM, prepareVm } from './steps/vm.ts';

await main(async () => {
  await bundle();
  await prepareVm([CHROMIUM]);
  const wanted = process.argv.slice(2);
  let status = 0;
  for (const [name, scene] of Object.entries({ chat: chatScene, review: reviewScene }))
    if ((wanted.length === 0 || wanted.includes(name)) && !(await isSmooth(scene))) status = 1;
  return status;
});
