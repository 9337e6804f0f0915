import { buildPackages, OUTPUT } from './package/build.ts';
import { main, say } from './steps/run.ts';

await main(async () => {
  const args = process.argv.slice(2);
  const targets = args.filter((arg) => arg !== '--release');
  const installers = Object.values(await buildPackages(targets, args.includes('--release')));
  say(['Built:', ...(installers.length > 0 ? installers : [OUTPUT])].join('\n  '));
  return 0;
});
