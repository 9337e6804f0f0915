import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { BenchEngine } from './engine.ts';
import { comparisonRow, type ResultRow } from './report.ts';
import { createSourceTree } from './source-tree.ts';
import { type BenchSettings, repeat, type Workspace } from './workspace.ts';

const MAX_RATIO = 1.2;
const RIPGREP = 'rg --count-matches function .';
const WORK = {
  'git status': 'git status --short',
  ripgrep: RIPGREP,
  'Moving a directory there and back': 'mv part0 moved; mv moved part0',
};
const DROP_CACHED_FILES = 'sync; echo 1 | sudo tee /proc/sys/vm/drop_caches; rg --version';

/** Times a command in the guest, after running `before` there. */
async function timeInGuest(
  engine: BenchEngine,
  task: string,
  folder: string,
  command: string,
  before = ':',
): Promise<number> {
  const quietly = (script: string): string => `{ ${script}; } >/dev/null || exit`;
  const script = `cd /work/${folder}; ${quietly(before)}; start=$(date +%s%N); ${quietly(command)}; echo $(($(date +%s%N) - start))`;
  return Number((await engine.exec(task, script)).output) / 1e6;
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
  const { task } = await engine.timeNewTask(folder);
  // The two take turns, so that a slow minute of this computer's affects both.
  const compare = async (measure: string, count: number, command: string, before?: string): Promise<ResultRow> => {
    const pairs = await repeat(count, async () => ({
      plain: await timeInGuest(engine, other, 'plain', command, before),
      ours: await timeInGuest(engine, task, 'image', command, before),
    }));
    const all = (key: 'plain' | 'ours'): number[] => pairs.map((pair) => pair[key]);
    return comparisonRow(measure, all('ours'), 'a plain copy', all('plain'), MAX_RATIO);
  };
  const rows: ResultRow[] = [];
  for (const [name, command] of Object.entries(WORK))
    rows.push(await compare(`${name}, the first time`, 1, command), await compare('The same again', runs, command));
  rows.push(await compare('ripgrep, with no file in memory', runs, RIPGREP, DROP_CACHED_FILES));
  for (const each of [task, other]) await engine.removeTask(each);
  return rows;
}
