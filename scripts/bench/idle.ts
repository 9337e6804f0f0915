import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BenchEngine } from './engine.ts';
import { absoluteRow, type ResultRow } from './report.ts';
import { createSourceTree } from './source-tree.ts';
import type { BenchSettings, Workspace } from './workspace.ts';

const FILES = 100;
const RUNS = 60;
/** The engine collects its garbage after ten idle seconds, and trims its heap a second later. */
const SETTLING_MS = 13_000;
/** The last runs are tidied away in the background after they have ended. */
const TIDYING_MS = 20_000;
const WATCHED_SECONDS = 10;

export async function measureIdleEngine(engine: BenchEngine, when: string): Promise<ResultRow[]> {
  await sleep(SETTLING_MS);
  const share = await engine.measureCpuPercent(WATCHED_SECONDS);
  return [
    absoluteRow(`${when}: the engine's share of a processor`, '%', [share], 1),
    absoluteRow(`${when}: the engine's memory`, 'MB', [engine.readMemoryMb('VmRSS')], 150),
    absoluteRow(`${when}: VMs and other child processes`, 'processes', [engine.countChildren()], 0),
  ];
}

/** Measures an engine that waits for a schedule: at first, and after each of two series of runs in a fence. */
export async function runSchedulesScenario(workspace: Workspace, { scale }: BenchSettings): Promise<ResultRow[]> {
  const engine = await BenchEngine.start(workspace);
  const folder = await createSourceTree(join(workspace.base, 'small'), FILES);
  const { id } = await engine.peer.call('schedule/add', {
    ...{ prompt: 'Work', cron: '0 9 29 2 *', isolation: 'fence' },
    folders: [{ path: folder }],
  });
  const rows = await measureIdleEngine(engine, 'With a schedule');
  const count = Math.ceil(RUNS * scale);
  for (const total of [count, 2 * count]) {
    for (let run = 0; run < count; run++) {
      await writeFile(join(folder, 'arrived.txt'), `${total} ${run}\n`);
      // One run in three leaves a change to review, and so is not tidied away.
      await engine.runSchedule(id, run % 3 === 0 ? 'cp arrived.txt summary.txt' : 'cat arrived.txt');
    }
    await sleep(TIDYING_MS);
    rows.push(...(await measureIdleEngine(engine, `After ${total} runs`)));
  }
  return rows;
}
