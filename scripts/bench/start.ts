import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Baseline } from './baseline.ts';
import { Engine } from './engine.ts';
import { alone, compared, type Row } from './report.ts';
import { openStage, repeated, type Settings, type Stage, timed } from './stage.ts';
import { plantTree } from './tree.ts';

const FILES = 100;
const COMMAND = 'echo ready';
const IDLE_SECONDS = 2;
/** The engine collects its garbage once, two seconds after it becomes idle. */
const SETTLING_MS = 3000;
const WATCHED_SECONDS = 10;

async function restingRows(engine: Engine, when: string): Promise<Row[]> {
  await sleep(SETTLING_MS);
  return [
    alone(`${when}: the engine's share of a processor`, '%', [await engine.load(WATCHED_SECONDS)], 1),
    alone(`${when}: the engine's memory`, 'MB', [engine.memory('VmRSS')], 150),
    alone(`${when}: VMs and other child processes`, 'processes', [engine.children()], 0),
  ];
}

/** Measures the start of new tasks, a resume, and the idle engine. */
export async function startScene(stage: Stage, { runs }: Settings): Promise<Row[]> {
  const sleepy = openStage(stage.held);
  sleepy.env.GUESTHOUSE_IDLE_SECONDS = String(IDLE_SECONDS);
  const [engine, resting] = [await Engine.start(stage), await Engine.start(sleepy)];
  const folder = await plantTree(join(stage.base, 'small'), FILES);
  const atLaunch = await restingRows(resting, 'At launch');
  const diagnosis = await engine.peer.call('doctor/run', {});
  const idle = await resting.create(folder);
  await resting.exec(idle, COMMAND);
  await resting.untilAsleep();

  async function newTask(): Promise<number> {
    const started = performance.now();
    const task = await engine.create(folder);
    const { at } = await engine.exec(task, COMMAND);
    await engine.remove(task);
    return at - started;
  }

  const results = await repeated(runs, async () => {
    await using baseline = await Baseline.create(stage.base, diagnosis);
    const usual = await timed(async () => {
      await baseline.boot();
      await baseline.copyIn(folder);
      await baseline.execInCopy(COMMAND);
    });
    await baseline.shutDown();
    const boot = await timed(() => baseline.boot().then(() => baseline.execInCopy(COMMAND)));
    await baseline.shutDown();

    const fresh = await newTask();
    await engine.peer.call('task/warm', { folders: [{ path: folder }] });
    const warmed = await newTask();

    const started = performance.now();
    const resumed = (await resting.exec(idle, COMMAND)).at - started;
    await resting.untilAsleep();
    return { usual, boot, fresh, resumed, warmed };
  });
  const all = (key: 'usual' | 'boot' | 'fresh' | 'resumed' | 'warmed'): number[] => results.map((each) => each[key]);
  return [
    compared(`New task to first output, ${FILES} files`, all('fresh'), 'baseline', all('usual'), 0.5),
    compared('The same, warmed while the user types', all('warmed'), 'baseline', all('usual'), 0.1),
    compared('Resume of an idle task, to first output', all('resumed'), 'cold boot', all('boot'), 0.15),
    ...atLaunch,
    ...(await restingRows(resting, 'After the idle time')),
  ];
}
