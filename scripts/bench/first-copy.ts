import { execFile } from 'node:child_process';
import { createCipheriv, randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { measureDiskUsage } from '../../electron/engine/base/disk-usage.ts';
import { formatBytes, plural } from '../../electron/protocol/format.ts';
import { Baseline } from './baseline.ts';
import { BenchEngine, MAX_MEMORY_MB } from './engine.ts';
import { absoluteRow, comparisonRow, type ResultRow } from './report.ts';
import { createSourceTree, SETTLING_MS } from './source-tree.ts';
import { type BenchSettings, createWorkspace, measureMs, repeat, type Workspace } from './workspace.ts';

const SMALL_FILES = 100;
const SMALL = plural(SMALL_FILES, 'file');
const LARGE_FILES = 4;
const MB = 1024 * 1024;
const run = promisify(execFile);

/** Runs `work` with a new engine and data folder, after timing a first task on the `small` folder there. */
async function withNewEngine<T>(
  small: string,
  work: (engine: BenchEngine) => Promise<T>,
): Promise<{ small: number } & T> {
  await using resources = new AsyncDisposableStack();
  const workspace = createWorkspace(resources);
  const engine = await BenchEngine.start(workspace);
  // An engine's first task also pays for checks that are made once.
  const warmUp = join(workspace.base, 'warm-up');
  mkdirSync(warmUp);
  writeFileSync(join(warmUp, 'file'), 'text');
  await engine.removeTask((await engine.timeNewTask(warmUp)).task);
  const { task, time } = await engine.timeNewTask(small);
  await engine.removeTask(task);
  return { small: time, ...(await work(engine)) };
}

/** Measures a first task on 10,000 files, of which the engine has never seen one. */
export async function runFirstScenario(workspace: Workspace, { runs, scale }: BenchSettings): Promise<ResultRow[]> {
  const files = Math.ceil(10_000 * scale);
  const small = await createSourceTree(join(workspace.base, 'small'), SMALL_FILES);
  const folder = await createSourceTree(join(workspace.base, 'folder'), files);
  const results = await repeat(runs, () =>
    withNewEngine(small, async (engine) => {
      const { task, time } = await engine.timeNewTask(folder);
      await engine.removeTask(task);
      await using baseline = await Baseline.create(workspace.base, await engine.peer.call('doctor/run', {}));
      await baseline.boot();
      return { time, rsync: await measureMs(() => baseline.copyIn(folder)) };
    }),
  );
  const all = (key: 'small' | 'time' | 'rsync'): number[] => results.map((each) => each[key]);
  return [
    comparisonRow(`A first task on ${plural(files, 'file')}`, all('time'), SMALL, all('small'), 2),
    comparisonRow('The same', all('time'), "baseline's rsync", all('rsync'), 0.2),
  ];
}

function sumFileSizes(folder: string): number {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .reduce((sum, { parentPath, name }) => sum + statSync(join(parentPath, name)).size, 0);
}

/** The database's backups are left out, because they are made by the clock and not for a task. */
async function measureDataFolder(home: string): Promise<number> {
  const [all, backups] = await Promise.all([measureDiskUsage(home), measureDiskUsage(join(home, 'backups'))]);
  return all - backups;
}

/** Measures further tasks on 100,000 files while the first one runs: their time, and the disk space that each adds. */
export async function runSecondScenario(workspace: Workspace, { runs, scale }: BenchSettings): Promise<ResultRow[]> {
  const files = Math.ceil(100_000 * scale);
  const small = await createSourceTree(join(workspace.base, 'small'), SMALL_FILES);
  const folder = await createSourceTree(join(workspace.base, 'folder'), files);
  const engine = await BenchEngine.start(workspace);
  await engine.removeTask((await engine.timeNewTask(small)).task);
  const first = await engine.timeNewTask(folder);
  const results = await repeat(runs, async () => {
    const tiny = await engine.timeNewTask(small);
    await engine.removeTask(tiny.task);
    const before = await measureDataFolder(workspace.home);
    const { task, time } = await engine.timeNewTask(folder);
    const added = (await measureDataFolder(workspace.home)) - before;
    await engine.removeTask(task);
    return { small: tiny.time, time, added };
  });
  const all = (key: 'small' | 'time'): number[] => results.map((each) => each[key]);
  const size = sumFileSizes(folder);
  // Later tasks reuse the database's free pages, so the most that any took is what counts.
  const share = (100 * Math.max(...results.map(({ added }) => added))) / size;
  return [
    absoluteRow(`A first task on ${plural(files, 'file')}`, 'ms', [first.time]),
    comparisonRow('A second task', all('time'), SMALL, all('small'), 2.5),
    absoluteRow(`Its new disk space, of the folder's ${formatBytes(size)}`, '%', [share], 5),
    absoluteRow("The engine's peak memory", 'MB', [engine.readMemoryMb('VmHWM')], MAX_MEMORY_MB),
  ];
}

async function writeIncompressibleFile(path: string, megabytes: number): Promise<void> {
  const cipher = createCipheriv('aes-128-ctr', randomBytes(16), randomBytes(16));
  await using file = await open(path, 'w');
  for (let done = 0; done < megabytes; done++) await file.appendFile(cipher.update(Buffer.alloc(MB)));
  await file.sync();
}

/** Measures a first task on 4 GB in four files. There is one run. */
export async function runGigabytesScenario(workspace: Workspace, { scale }: BenchSettings): Promise<ResultRow[]> {
  const small = await createSourceTree(join(workspace.base, 'small'), SMALL_FILES);
  const [folder, copy] = [join(workspace.base, 'folder'), join(workspace.base, 'copy')];
  const megabytes = Math.ceil(1024 * scale);
  const names = Array.from({ length: LARGE_FILES }, (_, at) => `part${at}.bin`);
  mkdirSync(folder);
  for (const name of names) await writeIncompressibleFile(join(folder, name), megabytes);
  await sleep(SETTLING_MS);
  const plain = await measureMs(async () => {
    await run('cp', ['-r', '--reflink=never', folder, copy]);
    await run('sha256sum', names, { cwd: folder });
  });
  rmSync(copy, { recursive: true });
  const result = await withNewEngine(small, async (engine) => {
    const { time } = await engine.timeNewTask(folder);
    return { time, memory: engine.readMemoryMb('VmHWM') };
  });
  const measure = `A first task on ${formatBytes(LARGE_FILES * megabytes * MB)}, less one on ${SMALL}`;
  return [
    comparisonRow(measure, [result.time - result.small], 'cp and sha256sum', [plain], 2),
    absoluteRow("The engine's peak memory", 'MB', [result.memory], MAX_MEMORY_MB),
  ];
}
