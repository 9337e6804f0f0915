import { join } from 'node:path';
import { Baseline } from './baseline.ts';
import { BenchEngine } from './engine.ts';
import { measureIdleEngine } from './idle.ts';
import { comparisonRow, type ResultRow } from './report.ts';
import { createSourceTree } from './source-tree.ts';
import { type BenchSettings, createWorkspace, measureMs, repeat, type Workspace } from './workspace.ts';

const FILES = 100;
const COMMAND = 'echo ready';
const IDLE_SECONDS = 2;

/** Measures the start of new tasks, a resume, and the idle engine. */
export async function runStartScenario(workspace: Workspace, { runs }: BenchSettings): Promise<ResultRow[]> {
  const sleepy = createWorkspace(workspace.resources);
  sleepy.env.GUESTHOUSE_IDLE_SECONDS = String(IDLE_SECONDS);
  const [engine, resting] = [await BenchEngine.start(workspace), await BenchEngine.start(sleepy)];
  const folder = await createSourceTree(join(workspace.base, 'small'), FILES);
  const atLaunch = await measureIdleEngine(resting, 'At launch');
  const diagnosis = await engine.peer.call('doctor/run', {});
  const idle = await resting.createTask(folder);
  await resting.exec(idle, COMMAND);
  await resting.untilAsleep();

  async function newTask(): Promise<number> {
    const { task, time } = await engine.timeNewTask(folder);
    await engine.removeTask(task);
    return time;
  }

  const results = await repeat(runs, async () => {
    await using baseline = await Baseline.create(workspace.base, diagnosis);
    const baselineMs = await measureMs(async () => {
      await baseline.boot();
      await baseline.copyIn(folder);
      await baseline.execInCopy(COMMAND);
    });
    await baseline.shutDown();
    const boot = await measureMs(() => baseline.boot().then(() => baseline.execInCopy(COMMAND)));
    await baseline.shutDown();

    const fresh = await newTask();
    await engine.peer.call('task/warm', { folders: [{ path: folder }] });
    const warmed = await newTask();

    const started = performance.now();
    const resumed = (await resting.exec(idle, COMMAND)).at - started;
    await resting.untilAsleep();
    return { baselineMs, boot, fresh, resumed, warmed };
  });
  const all = (key: 'baselineMs' | 'boot' | 'fresh' | 'resumed' | 'warmed'): number[] =>
    results.map((each) => each[key]);
  return [
    comparisonRow(`New task to first output, ${FILES} files`, all('fresh'), 'baseline', all('baselineMs'), 0.5),
    comparisonRow('The same, warmed while the user types', all('warmed'), 'baseline', all('baselineMs'), 0.1),
    comparisonRow('Resume of an idle task, to first output', all('resumed'), 'cold boot', all('boot'), 0.15),
    ...atLaunch,
    ...(await measureIdleEngine(resting, 'After the idle time')),
  ];
}
