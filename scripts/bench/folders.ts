import { appendFileSync, cpSync, mkdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { plural } from '../../electron/protocol/format.ts';
import { Baseline, inBubblewrap } from './baseline.ts';
import { Engine } from './engine.ts';
import { alone, compared, type Row } from './report.ts';
import { repeated, type Settings, type Stage, timed } from './stage.ts';
import { plantTree } from './tree.ts';

const COMMANDS_PER_RUN = 5;
const MOST_MEMORY_MB = 400;
const QUIET = 'echo ready';
/** This command needs the user's edit to have come in, and leaves a change that has to go out. */
const EDITING = 'cat users.txt >agents.txt';
/** Every real model thinks for far longer than this. */
const THINKING_MS = 50;

function editIn(folder: string): void {
  appendFileSync(join(folder, 'users.txt'), 'a line\n');
}

function checkSame(folder: string, made: string): void {
  if (made !== readFileSync(join(folder, 'users.txt'), 'utf8'))
    throw new Error('The edit did not go in and come back.');
}

/** Measures the time from creating a task to the output of its first command. */
async function firstCopy(engine: Engine, folder: string): Promise<{ task: string; time: number }> {
  const started = performance.now();
  const task = await engine.create(folder);
  return { task, time: (await engine.exec(task, QUIET)).at - started };
}

/**
 * Times quiet and editing commands. The turn's first command is left out, since it waits for a scan of the whole
 * folder.
 */
async function commands(engine: Engine, task: string, folder: string, count: number): Promise<[number[], number[]]> {
  const times = await engine.turn(task, 1 + 2 * count, async (run) => {
    if (run > count) editIn(folder);
    await sleep(THINKING_MS);
    return run > count ? EDITING : QUIET;
  });
  await engine.peer.call('changes/apply', { task });
  checkSame(folder, readFileSync(join(folder, 'agents.txt'), 'utf8'));
  return [times.slice(1, 1 + count), times.slice(1 + count)];
}

/** Measures the first copy of 10,000 files, and commands in that copy. */
export async function commandScene(stage: Stage, { runs, scale }: Settings): Promise<Row[]> {
  const files = Math.ceil(10_000 * scale);
  const folder = await plantTree(join(stage.base, 'ours'), files);
  const other = join(stage.base, 'baseline');
  cpSync(folder, other, { recursive: true });
  const engine = await Engine.start(stage);
  const diagnosis = await engine.peer.call('doctor/run', {});
  const copies: Record<'usual' | 'ours', number[]> = { usual: [], ours: [] };
  for (let run = 1; ; run++) {
    await using baseline = await Baseline.create(stage.base, diagnosis);
    await baseline.boot();
    copies.usual.push(await timed(() => baseline.copyIn(other)));
    // Flushing the disk is not timed, so it must not run during what is timed next.
    await baseline.exec('sync');
    const { task, time } = await firstCopy(engine, folder);
    copies.ours.push(time);
    if (run < runs) {
      await engine.remove(task);
      continue;
    }

    const count = runs * COMMANDS_PER_RUN;
    const around = async (command: string): Promise<void> => {
      await baseline.copyIn(other);
      await baseline.execInCopy(command);
      await baseline.copyBack(other);
    };
    const usualQuiet = await repeated(runs, () => timed(() => around(QUIET)));
    const usualEditing = await repeated(runs, () => {
      editIn(other);
      return timed(() => around(EDITING));
    });
    checkSame(other, readFileSync(join(other, 'agents.txt'), 'utf8'));
    const bareQuiet = await repeated(count, () => timed(() => baseline.execInCopy(QUIET)));
    const bareEditing = await repeated(count, () => timed(() => baseline.execInCopy(EDITING)));
    const [quiet, editing] = await commands(engine, task, folder, count);
    const floor = await repeated(count, () => timed(() => inBubblewrap(other, QUIET)));
    return [
      compared(`First copy of ${plural(files, 'file')}`, copies.ours, "baseline's rsync", copies.usual, 1.1),
      compared(`A command within a turn, ${plural(files, 'file')}`, quiet, 'baseline', usualQuiet, 0.2),
      compared('The same', quiet, 'bare SSH exec', bareQuiet, 2.5),
      compared('A command with an edit each way', editing, 'baseline', usualEditing, 0.2),
      compared('The same', editing, 'bare SSH exec', bareEditing, 2.5),
      alone('A bare bubblewrap command', 'ms', floor),
    ];
  }
}

/** Compares commands at 100,000 files with those at 10,000, and measures the engine's memory. */
export async function largeScene(stage: Stage, settings: Settings): Promise<Row[]> {
  const { runs, scale } = settings;
  const [few, many] = [Math.ceil(10_000 * scale), Math.ceil(100_000 * scale)];
  const [small, large] = await Promise.all([
    plantTree(join(stage.base, 'small'), few),
    plantTree(join(stage.base, 'large'), many),
  ]);
  const engine = await Engine.start(stage);
  const [first, second] = await Promise.all([firstCopy(engine, small), firstCopy(engine, large)]);
  await settings.alone;
  const [smallQuiet, smallEditing] = await commands(engine, first.task, small, runs * COMMANDS_PER_RUN);
  const [quiet, editing] = await commands(engine, second.task, large, runs * COMMANDS_PER_RUN);
  const rows = [
    compared(`A command within a turn, ${plural(many, 'file')}`, quiet, plural(few, 'file'), smallQuiet, 1.5),
    compared('A command with an edit each way', editing, plural(few, 'file'), smallEditing, 1.5),
    alone(`The engine's peak memory, ${plural(many, 'file')}`, 'MB', [engine.memory('VmHWM')], MOST_MEMORY_MB),
  ];
  for (const { task } of [first, second]) await engine.remove(task);
  return rows;
}

/** Measures the engine's memory while a file of 2 GB goes into one task and another comes out of a second task. */
export async function hugeScene(stage: Stage, { scale }: Settings): Promise<Row[]> {
  const size = Math.ceil(2 * 1024 ** 3 * scale);
  const [full, empty] = [join(stage.base, 'full'), join(stage.base, 'empty')];
  for (const folder of [full, empty]) mkdirSync(folder);
  writeFileSync(join(full, 'huge'), '');
  truncateSync(join(full, 'huge'), size);
  const engine = await Engine.start(stage);
  const [taker, giver] = [await engine.create(full), await engine.create(empty)];
  const [{ output }] = await Promise.all([
    engine.exec(taker, 'stat -c %s huge'),
    engine.exec(giver, `truncate -s ${size} huge`),
  ]);
  const { applied } = await engine.peer.call('changes/apply', { task: giver });
  if (Number(output) !== size || applied.length !== 1) throw new Error('The file did not go in and come out.');
  const measure = `The engine's peak memory, ${Math.round(size / 1024 ** 2).toLocaleString('en')} MB moved each way`;
  const row = alone(measure, 'MB', [engine.memory('VmHWM')], MOST_MEMORY_MB);
  for (const task of [taker, giver]) await engine.remove(task);
  return [row];
}
