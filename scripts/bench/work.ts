import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { BenchEngine } from './engine.ts';
import { comparisonRow, type ResultRow } from './report.ts';
import { createSourceTree } from './source-tree.ts';
import { type BenchSettings, repeat, type Workspace } from './workspace.ts';

const MAX_RATIO = 1.2;
const WORK = {
  'git status': 'git status --short',
  ripgrep: 'rg --count-matches function .',
  'Moving a directory there and back': 'mv part0 moved; mv moved part0',
};

/** Returns the times of each piece of work, the first time first. */
async function timeWork(engine: BenchEngine, task: string, folder: string, runs: number): Promise<number[][]> {
  const times: number[][] = [];
  for (const command of Object.values(WORK)) {
    const script = `cd /work/${folder}; start=$(date +%s%N); { ${command}; } >/dev/null || exit; echo $(($(date +%s%N) - start))`;
    times.push(await repeat(1 + runs, async () => Number((await engine.exec(task, script)).output) / 1e6));
  }
  await engine.removeTask(task);
  return times;
}

/**
 * Compares work in a copy on a folder image with the same work in a plain copy on the task's own disk, which is what a
 * folder gets that is connected later.
 */
export async function runWorkScenario(workspace: Workspace, { runs, scale }: BenchSettings): Promise<ResultRow[]> {
  const folder = await createSourceTree(join(workspace.base, 'image'), Math.ceil(10_000 * scale));
  for (const args of [
    ['init', '-q'],
    ['add', '.'],
    ['commit', '-qm', 'All files'],
  ])
    execFileSync(
      'git',
      ['-c', 'gc.auto=0', '-c', 'user.name=Bench', '-c', 'user.email=bench@example.invalid', ...args],
      { cwd: folder },
    );
  const [plain, empty] = [join(workspace.base, 'plain'), join(workspace.base, 'empty')];
  cpSync(folder, plain, { recursive: true });
  mkdirSync(empty);
  const engine = await BenchEngine.start(workspace);
  const { task: other } = await engine.timeNewTask(empty);
  await engine.peer.call('folder/add', { task: other, path: plain });
  const before = await timeWork(engine, other, 'plain', runs);
  const ours = await timeWork(engine, (await engine.timeNewTask(folder)).task, 'image', runs);
  return Object.keys(WORK).flatMap((name, at) => {
    const [[first = 0, ...later] = [], [firstBefore = 0, ...laterBefore] = []] = [ours[at], before[at]];
    return [
      comparisonRow(`${name}, the first time`, [first], 'a plain copy', [firstBefore], MAX_RATIO),
      comparisonRow('The same again', later, 'a plain copy', laterBefore, MAX_RATIO),
    ];
  });
}
