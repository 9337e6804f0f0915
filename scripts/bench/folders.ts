import { appendFileSync, cpSync, mkdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { plural } from '../../electron/protocol/format.ts';
import { Baseline, runInBubblewrap } from './baseline.ts';
import { BenchEngine, MAX_MEMORY_MB } from './engine.ts';
import { absoluteRow, comparisonRow, type ResultRow } from './report.ts';
import { createSourceTree } from './source-tree.ts';
import { type BenchSettings, measureMs, repeat, type Workspace } from './workspace.ts';

const COMMANDS_PER_RUN = 5;
const QUIET_COMMAND = 'echo ready';
/** This command needs the user's edit to have come in, and leaves a change that has to go out. */
const EDITING_COMMAND = 'cat users.txt >agents.txt';
/** Every real model thinks for longer than this. It is too short for the watcher to send the user's edit ahead. */
const THINKING_MS = 200;

function makeUserEdit(folder: string): void {
  appendFileSync(join(folder, 'users.txt'), 'a line\n');
}

function checkRoundTrip(folder: string, made: string): void {
  if (made !== readFileSync(join(folder, 'users.txt'), 'utf8'))
    throw new Error('The edit did not go in and come back.');
}

/**
 * Times quiet and editing commands. The turn's first command is left out, since it waits for a scan of the whole
 * folder.
 */
async function timeCommands(
  engine: BenchEngine,
  task: string,
  folder: string,
  count: number,
): Promise<[number[], number[]]> {
  const times = await engine.timeTurn(task, 1 + 2 * count, async (run) => {
    if (run > count) makeUserEdit(folder);
    await sleep(THINKING_MS);
    return run > count ? EDITING_COMMAND : QUIET_COMMAND;
  });
  await engine.peer.call('changes/apply', { task });
  checkRoundTrip(folder, readFileSync(join(folder, 'agents.txt'), 'utf8'));
  return [times.slice(1, 1 + count), times.slice(1 + count)];
}

/** Measures commands in a copy of 10,000 files. */
export async function runCommandScenario(workspace: Workspace, { runs, scale }: BenchSettings): Promise<ResultRow[]> {
  const files = Math.ceil(10_000 * scale);
  const folder = await createSourceTree(join(workspace.base, 'ours'), files);
  const other = join(workspace.base, 'baseline');
  cpSync(folder, other, { recursive: true });
  const engine = await BenchEngine.start(workspace);
  const diagnosis = await engine.peer.call('doctor/run', {});
  await using baseline = await Baseline.create(workspace.base, diagnosis);
  await baseline.boot();
  await baseline.copyIn(other);
  // Flushing the disk is not timed, so it must not run during what is timed next.
  await baseline.exec('sync');
  const { task } = await engine.timeNewTask(folder);

  const count = runs * COMMANDS_PER_RUN;
  const runWithSync = async (command: string): Promise<void> => {
    await baseline.copyIn(other);
    await baseline.execInCopy(command);
    await baseline.copyBack(other);
  };
  const baselineQuiet = await repeat(runs, () => measureMs(() => runWithSync(QUIET_COMMAND)));
  const baselineEditing = await repeat(runs, () => {
    makeUserEdit(other);
    return measureMs(() => runWithSync(EDITING_COMMAND));
  });
  checkRoundTrip(other, readFileSync(join(other, 'agents.txt'), 'utf8'));
  const bareQuiet = await repeat(count, () => measureMs(() => baseline.execInCopy(QUIET_COMMAND)));
  const bareEditing = await repeat(count, () => measureMs(() => baseline.execInCopy(EDITING_COMMAND)));
  const [quiet, editing] = await timeCommands(engine, task, folder, count);
  const floor = await repeat(count, () => measureMs(() => runInBubblewrap(other, QUIET_COMMAND)));
  return [
    comparisonRow(`A command within a turn, ${plural(files, 'file')}`, quiet, 'baseline', baselineQuiet, 0.2),
    comparisonRow('The same', quiet, 'bare SSH exec', bareQuiet, 2.5),
    comparisonRow('A command with an edit each way', editing, 'baseline', baselineEditing, 0.2),
    comparisonRow('The same', editing, 'bare SSH exec', bareEditing, 2.5),
    absoluteRow('A bare bubblewrap command', 'ms', floor),
  ];
}

/** Compares commands at 100,000 files with those at 10,000, and measures the engine's memory. */
export async function runLargeScenario(workspace: Workspace, { runs, scale }: BenchSettings): Promise<ResultRow[]> {
  const [few, many] = [Math.ceil(10_000 * scale), Math.ceil(100_000 * scale)];
  const [small, large] = await Promise.all([
    createSourceTree(join(workspace.base, 'small'), few),
    createSourceTree(join(workspace.base, 'large'), many),
  ]);
  const engine = await BenchEngine.start(workspace);
  const [first, second] = await Promise.all([engine.timeNewTask(small), engine.timeNewTask(large)]);
  const [smallQuiet, smallEditing] = await timeCommands(engine, first.task, small, runs * COMMANDS_PER_RUN);
  const [quiet, editing] = await timeCommands(engine, second.task, large, runs * COMMANDS_PER_RUN);
  const rows = [
    comparisonRow(`A command within a turn, ${plural(many, 'file')}`, quiet, plural(few, 'file'), smallQuiet, 1.5),
    comparisonRow('A command with an edit each way', editing, plural(few, 'file'), smallEditing, 1.5),
    absoluteRow(
      `The engine's peak memory, ${plural(many, 'file')}`,
      'MB',
      [engine.readMemoryMb('VmHWM')],
      MAX_MEMORY_MB,
    ),
  ];
  for (const { task } of [first, second]) await engine.removeTask(task);
  return rows;
}

/** Measures the engine's memory while a file of 2 GB goes into one task and another comes out of a second task. */
export async function runHugeScenario(workspace: Workspace, { scale }: BenchSettings): Promise<ResultRow[]> {
  const size = Math.ceil(2 * 1024 ** 3 * scale);
  const [full, empty] = [join(workspace.base, 'full'), join(workspace.base, 'empty')];
  for (const folder of [full, empty]) mkdirSync(folder);
  writeFileSync(join(full, 'huge'), '');
  truncateSync(join(full, 'huge'), size);
  const engine = await BenchEngine.start(workspace);
  const [receivingTask, sendingTask] = [await engine.createTask(full), await engine.createTask(empty)];
  const [{ output }] = await Promise.all([
    engine.exec(receivingTask, 'stat -c %s huge'),
    engine.exec(sendingTask, `truncate -s ${size} huge`),
  ]);
  const { applied } = await engine.peer.call('changes/apply', { task: sendingTask });
  if (Number(output) !== size || applied.length !== 1) throw new Error('The file did not go in and come out.');
  const measure = `The engine's peak memory, ${Math.round(size / 1024 ** 2).toLocaleString('en')} MB moved each way`;
  const row = absoluteRow(measure, 'MB', [engine.readMemoryMb('VmHWM')], MAX_MEMORY_MB);
  for (const task of [receivingTask, sendingTask]) await engine.removeTask(task);
  return [row];
}
