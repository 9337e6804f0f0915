import type { Command } from 'commander';
import { formatBytes, plural } from '../../protocol/format.ts';
import { hasFullAccess } from '../../protocol/isolation.ts';
import { confirmationRequired } from '../../protocol/maintenance.ts';
import { describeUnmeasured } from '../../protocol/settings.ts';
import { escapeLine } from '../../protocol/text/hidden-characters.ts';
import { call } from '../connection.ts';
import { formatTable, print, printNote } from '../output.ts';
import { warnOfFullAccess } from './isolation.ts';

async function loadTaskNames(): Promise<(task: string) => string> {
  const tasks = await call('task/list', {});
  return (task) => `${task} ${tasks.find(({ id }) => id === task)?.title ?? ''}`.trim();
}

export function addMaintenanceCommands(program: Command): void {
  program
    .command('fork <task>')
    .description('make a second task with the same chat, changes and machine')
    .option('--yes', 'even if that ends its jobs and terminals, or hands on full access')
    .action(async (from: string, { yes = false }) => {
      const { id, isolation } = await call('task/fork', { task: from, yes });
      if (hasFullAccess(isolation)) warnOfFullAccess();
      print({ task: id, from }, id);
    });

  program
    .command('reset <task>')
    .description('give a task a new machine, and keep its chat and changes')
    .option('--yes', 'after reading what goes')
    .action(async (task: string, { yes = false }) => {
      await call('task/reset', { task, yes });
      print({ task }, 'The sandbox was reset. A new one starts when it is next needed.');
    });

  program
    .command('repair <task>')
    .description('make a broken sandbox work again, giving up as little as it takes')
    .option('--yes', 'after reading what may go')
    .action(async (task: string, { yes = false }) => {
      const { step, detail } = await call('task/repair', { task, yes });
      print({ task, step, detail }, detail);
    });

  program
    .command('disks')
    .description('show what the sandboxes, starting points and images take up')
    .option('--prune', 'first delete the images that nothing in this data folder uses')
    .action(async ({ prune = false }) => {
      const [disks, nameOf] = await Promise.all([call('storage/disks', { prune }), loadTaskNames()]);
      const old = disks.oldImages > 0 ? `, of which ${formatBytes(disks.oldImages)} are old` : '';
      const rows = [
        ...disks.tasks
          .toSorted((a, b) => b.bytes - a.bytes)
          .map(({ task, bytes }) => [formatBytes(bytes), nameOf(task)]),
        ...disks.points.map(({ paths, isolation, bytes }) => [
          formatBytes(bytes),
          `Starting point (${isolation}) of ${paths.join(', ')}`,
        ]),
        [formatBytes(disks.trash), 'Removed tasks in the trash'],
        [formatBytes(disks.shared), 'Shared by several tasks'],
        [formatBytes(disks.images), `Images${old}`],
        ...(disks.agents > 0 ? [[formatBytes(disks.agents), 'Installed agents']] : []),
        [formatBytes(disks.total), 'In all'],
      ];
      print(disks, [formatTable(rows), describeUnmeasured(disks) ?? []].flat());
    });

  program
    .command('clean')
    .description("delete archived tasks' machines and unused agents, and have running ones give back free space")
    .option('--yes', 'after reading what goes')
    .action(async ({ yes = false }) => {
      const [plan, nameOf] = await Promise.all([call('storage/reclaim', {}), loadTaskNames()]);
      if (plan.reclaimed.length > 0 && !yes) {
        const heading =
          'These archived tasks keep their chats and changes, and lose all else that is in their sandboxes';
        throw confirmationRequired([
          { heading, items: plan.reclaimed.map(({ task, bytes }) => `${nameOf(task)}: ${formatBytes(bytes)}`) },
        ]);
      }
      const done = await call('storage/reclaim', { reclaim: plan.reclaimed.map(({ task }) => task) });
      for (const warning of done.warnings) printNote(`Warning: ${warning}`);
      print(done, [
        `Freed ${formatBytes(done.freed)}: reclaimed ${plural(done.reclaimed.length, 'archived task')}, and trimmed ${done.trimmed.length} running.`,
        ...done.spared.map(({ task, reason }) => escapeLine(`Kept ${nameOf(task)}. ${reason}`)),
      ]);
    });
}
