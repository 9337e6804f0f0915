import { join } from 'node:path';
import type { Disks } from '../../../protocol/desk.ts';
import { messageOf } from '../../../protocol/failure.ts';
import type { CleanUp } from '../../../protocol/upkeep.ts';
import { spaceTaken } from '../../sandbox/space.ts';
import type { Services } from '../services.ts';
import { FILES_DIRECTORY } from '../machine/directory.ts';
import { holdingsOf } from '../operations/unsaved-work.ts';
import { listLosses } from '../operations/losses.ts';
import { backendOf } from '../policy.ts';
import type { Task } from '../task.ts';
import type { TaskRegistry } from './registry.ts';
import { measureDisks } from '../machine/disk-usage.ts';

const RECLAIMED =
  'The sandbox of this archived task was cleaned away, so installed programs and dependency folders are gone. Its changes are kept.';

function sum(figures: readonly number[]): number {
  return figures.reduce((total, each) => total + each, 0);
}

/** With `prune`, the images that no task and no starting point uses are deleted first. */
export async function disksOf(context: Services, tasks: TaskRegistry, prune: boolean): Promise<Disks> {
  const { preparations } = tasks;
  const [all, points] = [tasks.all(), preparations.points.all()];
  const ofPoints = points.map((point) => preparations.points.directoryOf(point));
  const ofTrash = tasks.trash.directories();
  const ofTasks = [...all.map(({ footing }) => footing.directory), ...ofTrash, ...tasks.unknownDirectories()];
  const images = await backendOf(context, 'vm').imageUse([...ofPoints, ...ofTasks], prune);
  const usage = await measureDisks(ofPoints, ofTasks);
  return {
    ...images,
    tasks: all.map(({ id }, index) => ({ task: id, bytes: usage.tasks[index] ?? 0 })),
    points: points.map(({ project, isolation }, index) => ({
      ...{ project, isolation, paths: preparations.view(project).paths },
      bytes: usage.templates[index] ?? 0,
    })),
    trash: sum(usage.tasks.slice(all.length, all.length + ofTrash.length)),
    shared: usage.shared,
    total: sum([images.images, usage.shared, ...usage.tasks, ...usage.templates]),
  };
}

async function whySpared(task: Task): Promise<string | null> {
  const { archived, state, sandbox } = task.view();
  const inUse = sandbox.state !== 'off' && !task.machine.isIdle;
  if (!archived || inUse || state === 'running' || state === 'waiting') return 'It is in use.';
  const losses = listLosses('cleanUp', await holdingsOf(task));
  return losses.length > 0 ? `It would lose work. ${losses.join('. ')}.` : null;
}

async function planOf(tasks: TaskRegistry, { tasks: sizes }: Disks): Promise<CleanUp> {
  const plan: CleanUp = { reclaimed: [], spared: [], trimmed: [], freed: 0, warnings: [] };
  for (const task of tasks.all()) {
    const isClosed = task.view().archived && task.footing.hasMachine;
    const reason = isClosed && (await whySpared(task));
    if (reason) plan.spared.push({ task: task.id, reason });
    if (isClosed && !reason) {
      const files = await spaceTaken(join(task.footing.directory, FILES_DIRECTORY));
      const bytes = Math.max(0, (sizes.find((each) => each.task === task.id)?.bytes ?? 0) - files);
      plan.reclaimed.push({ task: task.id, bytes });
    } else if (task.machine.sandbox) plan.trimmed.push(task.id);
  }
  return plan;
}

/** Returns why it was spared after all: stopping collects, and the user may have gone back to it. */
async function reclaim({ chat }: Services, task: Task): Promise<string | null> {
  const discard = async (): Promise<string | null> => {
    const reason = await whySpared(task);
    if (reason) return reason;
    await task.footing.discard();
    chat.addNotice(task.id, 'notice', RECLAIMED, RECLAIMED);
    return null;
  };
  return (await whySpared(task)) ?? task.footing.whileOff('The sandbox was cleaned away.', discard, true);
}

/** Without `agreed`, it only tells what it would do. Of the archived tasks, only those that the user saw are reclaimed. */
export async function cleanUp(context: Services, tasks: TaskRegistry, agreed?: readonly string[]): Promise<CleanUp> {
  const before = await disksOf(context, tasks, false);
  const plan = await planOf(tasks, before);
  if (!agreed) return plan;
  const done: CleanUp = { ...plan, reclaimed: [], trimmed: [] };
  /** One task's trouble does not hold up the others. */
  const attempt = async (id: string, work: (task: Task) => Promise<unknown>): Promise<void> => {
    try {
      await work(tasks.get(id));
    } catch (error) {
      done.warnings.push(`${id}: ${messageOf(error)}`);
    }
  };
  for (const entry of plan.reclaimed.filter(({ task }) => agreed.includes(task))) {
    await attempt(entry.task, async (task) => {
      const reason = await reclaim(context, task);
      if (reason) done.spared.push({ task: task.id, reason });
      else done.reclaimed.push(entry);
    });
  }
  for (const id of plan.trimmed) {
    await attempt(id, async ({ machine }) => {
      using _awake = machine.hold();
      const warning = await machine.sandbox?.reclaim();
      if (warning) done.warnings.push(`${id}: ${warning}`);
      else done.trimmed.push(id);
    });
  }
  context.folders.cleanSoon();
  return { ...done, freed: Math.max(0, before.total - (await disksOf(context, tasks, false)).total) };
}
