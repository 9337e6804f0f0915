import { availableParallelism, cpus, loadavg, release } from 'node:os';
import { parseArgs } from 'node:util';
import { Failure, messageOf } from '../electron/protocol/failure.ts';
import { chatScene } from './bench/chat.ts';
import { commandScene, hugeScene, largeScene } from './bench/folders.ts';
import { type Row, tableOf } from './bench/report.ts';
import { reviewScene } from './bench/review.ts';
import { openStage, type Settings, type Stage } from './bench/stage.ts';
import { stallsOf } from './bench/stalls.ts';
import { startScene } from './bench/start.ts';
import { surveyScene } from './bench/survey.ts';
import { bundle } from './steps/bundle.ts';
import { main, say } from './steps/run.ts';
import { type Need, program } from './steps/system.ts';
import { CHROMIUM, prepareVm } from './steps/vm.ts';

const SSH = program('ssh', 'openssh-client', "is the baseline's client");
const BUBBLEWRAP = program('bwrap', 'bubblewrap', 'gives the floor of what a command costs');

type Play = (stage: Stage, settings: Settings) => Promise<Row[]>;

const SCENES = new Map<string, { needs: Need[]; play: Play }>([
  ['start', { needs: [SSH], play: startScene }],
  ['command', { needs: [SSH, BUBBLEWRAP], play: commandScene }],
  ['huge', { needs: [], play: hugeScene }],
  ['large', { needs: [], play: largeScene }],
  ['survey', { needs: [], play: surveyScene }],
  ['chat', { needs: [CHROMIUM], play: (stage) => stallsOf(chatScene, stage) }],
  ['review', { needs: [CHROMIUM], play: (stage) => stallsOf(reviewScene, stage) }],
]);
const USAGE = `npm run bench -- [--json] [--runs COUNT] [--scale FACTOR] [${[...SCENES.keys()].join('] [')}]`;

function readArguments(): Omit<Settings, 'alone'> & { json: boolean; names: string[] } {
  try {
    const { values, positionals } = parseArgs({
      allowPositionals: true,
      options: { json: { type: 'boolean' }, runs: { type: 'string' }, scale: { type: 'string' } },
    });
    const [runs, scale] = [Number(values.runs ?? 3), Number(values.scale ?? 1)];
    if (!Number.isInteger(runs) || runs < 1 || runs > 15) throw new Error('--runs must be a whole number from 1 to 15');
    if (!(scale > 0 && scale <= 4)) throw new Error('--scale must be above 0 and at most 4');
    const unknown = positionals.find((name) => !SCENES.has(name));
    if (unknown !== undefined) throw new Error(`There is no scene "${unknown}"`);
    return { runs, scale, json: values.json ?? false, names: positionals };
  } catch (error) {
    throw new Failure('usage', `${messageOf(error)}.\nUsage: ${USAGE}`);
  }
}

await main(async () => {
  const { json, names, ...settings } = readArguments();
  const scenes = [...SCENES].filter(([name]) => names.length === 0 || names.includes(name));
  await bundle();
  await prepareVm([...new Set(scenes.flatMap(([, { needs }]) => needs))]);
  const machine = { processor: cpus()[0]?.model, cores: availableParallelism(), kernel: release(), load: loadavg()[0] };
  const rows: (Row & { scene: string })[] = [];
  const failures: { scene: string; message: string }[] = [];
  await using all = new AsyncDisposableStack();
  // Ctrl-C arrives twice, since the bootstrap script forwards it too.
  const interrupt = (): void => {
    if (!all.disposed) void all.disposeAsync().finally(() => process.exit(130));
  };
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);

  /** Records a scenario's failure and does not throw, so that the other scenarios still give their figures. */
  async function attempt(scene: string, play: Play, alone: Promise<unknown>): Promise<void> {
    say(`Playing "${scene}"...`);
    const started = Date.now();
    try {
      await using held = all.use(new AsyncDisposableStack());
      for (const row of await play(openStage(held), { ...settings, alone })) rows.push({ scene, ...row });
    } catch (error) {
      failures.push({ scene, message: messageOf(error) });
      console.error(error);
    }
    say(`"${scene}" took ${Math.round((Date.now() - started) / 1000)} s.`);
  }

  let latest = Promise.resolve();
  for (const [scene, { play }] of scenes) {
    // "huge" times nothing, so it may overlap with the long first copy of "large", which comes next.
    if (scene !== 'large' || !scenes.some(([name]) => name === 'huge')) await latest;
    const before = latest;
    latest = attempt(scene, play, before).then(() => before);
  }
  await latest;
  const heading = `${machine.cores} cores of ${machine.processor}, with a load of ${machine.load?.toFixed(1)} at the start.`;
  const broken = failures.map(({ scene, message }) => `\n"${scene}" failed: ${message}`).join('');
  console.log(
    json ? JSON.stringify({ machine, ...settings, rows, failures }) : `\n${heading}\n\n${tableOf(rows)}${broken}`,
  );
  return failures.length > 0 || rows.some(({ met }) => met === false) ? 1 : 0;
});
