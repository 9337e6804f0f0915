import { join } from 'node:path';
import { getErrorMessage } from '../../../protocol/failure.ts';
import type { ReclaimReport } from '../../../protocol/maintenance.ts';
import type { DiskUsageReport } from '../../../protocol/settings.ts';
import { measureDiskUsage } from '../../base/disk-usage.ts';
import { findDiskRecord } from '../../sandbox/container/record.ts';
import { FILES_DIRECTORY } from '../machine/directory.ts';
import { measureDisks } from '../machine/disk-usage.ts';
import { listLosses } from '../operations/losses.ts';
import { findUnsavedWork } from '../operations/unsaved-work.ts';
import type { Services } from '../services.ts';
import type { Task } from '../task.ts';
import type { TaskRegistry } from './registry.ts';

const RECLAIMED_NOTICE =
  'The sandbox of this archived task was cleaned away, so installed programs and dependency folders are gone. Its changes are kept.';

type CleanupServices = Pick<Services, 'agentPrograms' | 'chat' | 'containers' | 'folders' | 'vmBackend'>;

function sum(figures: readonly number[]): number {
  return figures.reduce((total, each) => total + each, 0);
}

/** With `prune`, the images that no task and no starting point uses are deleted first. */
export async function measureStorage(
  services: CleanupServices,
  tasks: TaskRegistry,
  prune: boolean,
): Promise<DiskUsageReport> {
  const { templates: store, setupScripts } = tasks;
  const [all, templates] = [tasks.all(), store.list()];
  const ofTemplates = templates.map((template) => store.directoryOf(template));
  const ofTrash = tasks.trash.listTaskDirectories();
  const ofTasks = [...all.map(({ disk }) => disk.directory), ...ofTrash, ...tasks.listUnknownDirectories()];
  const images = await services.vmBackend.measureImages([...ofTemplates, ...ofTasks], prune);
  const usage = await measureDisks(ofTemplates, ofTasks, services.folders.images);
  const agents = await services.agentPrograms.measure();
  return {
    ...images,
    agents,
    tasks: all.map(({ id }, index) => ({ task: id, bytes: usage.tasks[index] ?? 0 })),
    points: templates.map(({ project, isolation }, index) => ({
      ...{ project, isolation, paths: setupScripts.viewProject(project).paths },
      bytes: usage.templates[index] ?? 0,
    })),
    trash: sum(usage.tasks.slice(all.length, all.length + ofTrash.length)),
    shared: usage.shared,
    unmeasured: [...ofTemplates, ...ofTasks].filter(findDiskRecord).length,
    total: sum([images.images, agents, usage.shared, ...usage.tasks, ...usage.templates]),
  };
}

async function whySpared(task: Task): Promise<string | null> {
  const { archived, sandbox } = task.view();
  const inUse = sandbox.state !== 'off' && !task.machine.isIdle;
  if (!archived || inUse || task.isWorking) return 'It is in use.';
  const losses = listLosses('cleanUp', await findUnsavedWork(task));
  return losses.length > 0 ? `It would lose work. ${losses.join('. ')}.` : null;
}

async function planCleanUp(tasks: TaskRegistry, { tasks: sizes }: DiskUsageReport): Promise<ReclaimReport> {
  const plan: ReclaimReport = { reclaimed: [], spared: [], trimmed: [], freed: 0, warnings: [] };
  for (const task of tasks.all()) {
    const isCandidate = task.view().archived && task.disk.exists;
    const reason = isCandidate && (await whySpared(task));
    if (reason) plan.spared.push({ task: task.id, reason });
    if (isCandidate && !reason) {
      const files = await measureDiskUsage(join(task.disk.directory, FILES_DIRECTORY));
      const bytes = Math.max(0, (sizes.find((each) => each.task === task.id)?.bytes ?? 0) - files);
      plan.reclaimed.push({ task: task.id, bytes });
    } else if (task.machine.sandbox) plan.trimmed.push(task.id);
  }
  return plan;
}

/** Deletes an archived task's disk, or returns why not. It checks again after the stop, which may find more work. */
async function reclaim({ chat }: CleanupServices, task: Task): Promise<string | null> {
  const discard = async (): Promise<string | null> => {
    const reason = await whySpared(task);
    if (reason) return reason;
    await task.disk.discard();
    chat.addNotice(task.id, 'notice', RECLAIMED_NOTICE, RECLAIMED_NOTICE);
    return null;
  };
  return (await whySpared(task)) ?? task.machine.whileOff('stop', 'The sandbox was cleaned away.', discard);
}

/** Without `agreed`, it only tells what it would do. Of the archived tasks, only those that the user saw are reclaimed. */
export async function cleanUp(
  services: CleanupServices,
  tasks: TaskRegistry,
  agreed?: readonly string[],
): Promise<ReclaimReport> {
  const before = await measureStorage(services, tasks, false);
  const plan = await planCleanUp(tasks, before);
  if (!agreed) return plan;
  const done: ReclaimReport = { ...plan, reclaimed: [], trimmed: [] };
  /** One task's trouble does not hold up the others. */
  const attempt = async (id: string, work: (task: Task) => Promise<unknown>): Promise<void> => {
    try {
      await work(tasks.get(id));
    } catch (error) {
      done.warnings.push(`${id}: ${getErrorMessage(error)}`);
    }
  };
  for (const entry of plan.reclaimed.filter(({ task }) => agreed.includes(task))) {
    await attempt(entry.task, async (task) => {
      const reason = await reclaim(services, task);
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
  const agentsInUse = tasks.all().flatMap((task) => task.view().agent?.name ?? []);
  done.warnings.push(...(await services.agentPrograms.prune(agentsInUse)));
  done.warnings.push(...(await services.containers.cleanUp(true)));
  services.folders.cleanSoon();
  return { ...done, freed: Math.max(0, before.total - (await measureStorage(services, tasks, false)).total) };
}
