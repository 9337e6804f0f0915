import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { BenchEngine } from './engine.ts';
import { absoluteRow, type ResultRow } from './report.ts';
import { createSourceTree } from './source-tree.ts';
import { type BenchSettings, measureMs, type Workspace } from './workspace.ts';

/** The search for secrets may add at most this much to a survey. */
const MAX_ADDED_MS = 2000;

/**
 * Measures the cost of the search for secrets. There is only one run, since an engine searches the same contents only
 * once.
 */
export async function runSurveyScenario(workspace: Workspace, { scale }: BenchSettings): Promise<ResultRow[]> {
  const files = Math.ceil(10_000 * scale);
  const path = await createSourceTree(join(workspace.base, 'surveyed'), files);
  const git = (...args: string[]): unknown =>
    execFileSync('git', ['-c', 'user.name=Bench', '-c', 'user.email=bench@example.invalid', ...args], { cwd: path });
  git('init', '-q');
  git('add', '.');
  git('commit', '-qm', 'All files');
  const { peer } = await BenchEngine.start(workspace);
  const survey = (): Promise<number> => measureMs(() => peer.call('folder/survey', { path }));
  const [first, second] = [await survey(), await survey()];
  return [
    absoluteRow(`First survey of a repository of ${files.toLocaleString('en')} files`, 'ms', [first]),
    absoluteRow('The same again, which reads no file', 'ms', [second]),
    absoluteRow('What the search for secrets added', 'ms', [first - second], MAX_ADDED_MS),
  ];
}
