import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { plural } from '../../electron/protocol/format.ts';
import { BenchEngine, MAX_MEMORY_MB } from './engine.ts';
import { absoluteRow, comparisonRow, type ResultRow } from './report.ts';
import { createSourceTree } from './source-tree.ts';
import { type BenchSettings, measureMs, type Workspace } from './workspace.ts';

const ROUNDS_PER_RUN = 3;
const MAX_RATIO = 2;
const CHANGED_FILE = 'agents.txt';

async function walkWithFind(folder: string): Promise<void> {
  const find = spawn('find', ['.', '-printf', '%p %s %T@ %C@ %i %m\\n'], { cwd: folder, stdio: 'ignore' });
  const [status] = await once(find, 'exit');
  if (status !== 0) throw new Error(`find exited with ${status}.`);
}

/** Compares listing and applying one change among 200,000 files with one walk of the folder by `find`. */
export async function runListingScenario(workspace: Workspace, { runs, scale }: BenchSettings): Promise<ResultRow[]> {
  const files = Math.ceil(200_000 * scale);
  const folder = await createSourceTree(join(workspace.base, 'listed'), files);
  const engine = await BenchEngine.start(workspace);
  const task = await engine.createTask(folder);
  const list = async (): Promise<void> => {
    const { changes } = await engine.peer.call('changes/list', { task, refresh: true });
    if (changes.length !== 1) throw new Error(`${plural(changes.length, 'change')} were listed, and not one.`);
  };
  const times: Record<'find' | 'list' | 'apply', number[]> = { find: [], list: [], apply: [] };
  for (let round = 0; round < runs * ROUNDS_PER_RUN; round++) {
    await engine.exec(task, `echo ${round} >${CHANGED_FILE}`);
    times.list.push(await measureMs(list));
    times.apply.push(await measureMs(() => engine.peer.call('changes/apply', { task, names: [CHANGED_FILE] })));
    if (readFileSync(join(folder, CHANGED_FILE), 'utf8') !== `${round}\n`)
      throw new Error('The change was not applied.');
    times.find.push(await measureMs(() => walkWithFind(folder)));
  }
  const rows = [
    comparisonRow(`Listing one change among ${plural(files, 'file')}`, times.list, 'find', times.find, MAX_RATIO),
    comparisonRow('Applying it', times.apply, 'find', times.find, MAX_RATIO),
    absoluteRow(
      `The engine's peak memory, ${plural(files, 'file')}`,
      'MB',
      [engine.readMemoryMb('VmHWM')],
      MAX_MEMORY_MB,
    ),
  ];
  await engine.removeTask(task);
  return rows;
}
