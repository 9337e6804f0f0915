// Kills the engine, QEMU and sshd under three working tasks: node scripts/soak.ts [rounds] [seed]
import { bundle } from './steps/bundle.ts';
import { main, run, say } from './steps/run.ts';
import { prepareVm } from './steps/vm.ts';

await main(async () => {
  const [rounds = '200', seed = '1', ...rest] = process.argv.slice(2);
  if (!/^[1-9]\d{0,4}$/.test(rounds) || !/^\d{1,15}$/.test(seed) || rest.length > 0) {
    say('Usage: npm run test:soak -- [ROUNDS] [SEED], both whole numbers, with 1 to 99,999 rounds');
    return 2;
  }
  await bundle();
  await prepareVm();
  return run('vitest', ['run', 'soak', '--project', 'slow', '--disable-console-intercept'], {
    env: { ...process.env, GUESTHOUSE_SOAK_ROUNDS: rounds, GUESTHOUSE_SOAK_SEED: seed },
  });
});
