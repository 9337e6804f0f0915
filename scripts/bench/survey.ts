import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { Engine } from './engine.ts';
import { alone, type Row } from './report.ts';
import { type Settings, type Stage, timed } from './stage.ts';
import { plantTree } from './tree.ts';

/** The search for secrets may add at most this much to a survey. */
const MOST_ADDED_MS = 2000;

/**
 * Measures the cost of the search for secrets. There is only one run, since an engine searches the same contents only
 * once.
 */
export async function surveyScene(stage: Stage, { scale }: Settings): Promise<Row[]> {
  const files = Math.ceil(10_000 * scale);
  const path = await plantTree(join(stage.base, 'surveyed'), files);
  const git = (...args: string[]): unknown =>
    execFileSync('git', ['-c', 'user.name=Bench', '-c', 'user.email=bench@example.invalid', ...args], { cwd: path });
  git('init', '-q');
  git('add', '.');
  git('commit', '-qm', 'All files');
  const { peer } = await Engine.start(stage);
  const survey = (): Promise<number> => timed(() => peer.call('folder/survey', { path }));
  const [first, second] = [await survey(), await survey()];
  return [
    alone(`First survey of a repository of ${files.toLocaleString('en')} files`, 'ms', [first]),
    alone('The same again, which reads no file', 'ms', [second]),
    alone('What the search for secrets added', 'ms', [first - second], MOST_ADDED_MS),
  ];
}
