import { confirmationRequired } from '../../../protocol/maintenance.ts';
import { forkTask } from '../../tasks/operations/fork.ts';
import { previewFork, previewRepair, previewReset } from '../../tasks/operations/impact.ts';
import { changeIsolation } from '../../tasks/operations/isolate.ts';
import { repairSandbox, resetSandbox } from '../../tasks/operations/repair.ts';
import type { Handlers } from './handler.ts';

const PREVIEWS = { fork: previewFork, reset: previewReset, repair: previewRepair };

export type MaintenanceMethods = `task/${'outlook' | 'fork' | 'reset' | 'repair' | 'isolate'}`;

/** Without `yes`, an operation that would end or lose anything fails with a preview of that. */
export const maintenanceHandlers: Handlers<
  MaintenanceMethods,
  'db' | 'chat' | 'gate' | 'servers' | 'agent' | 'containers' | 'isolations' | 'tasksDirectory' | 'tasks'
> = {
  'task/outlook': async ({ task, step }, { tasks }, { signal }) =>
    step === 'keep'
      ? tasks.setupScripts.previewKeep(tasks.getOrdinary(task), signal)
      : { outlook: await PREVIEWS[step](tasks.getOrdinary(task)), brings: [] },
  'task/fork': async ({ task: id, yes }, services, { caller }) => {
    const task = services.tasks.getOrdinary(id);
    const impact = previewFork(task);
    if (!yes && impact.length > 0) throw confirmationRequired(impact);
    return (await forkTask(services, services.tasks, task, caller.client)).view();
  },
  'task/reset': async ({ task: id, yes }, services, { caller }) => {
    const task = services.tasks.getOrdinary(id);
    if (!yes) throw confirmationRequired(await previewReset(task));
    await resetSandbox(services, task, caller.client);
  },
  'task/repair': async ({ task: id, yes }, services, { caller, signal }) => {
    const task = services.tasks.getOrdinary(id);
    if (!yes) throw confirmationRequired(await previewRepair(task));
    return repairSandbox(services, task, caller.client, signal);
  },
  'task/isolate': async ({ task: id, isolation, yes }, services, { caller }) => {
    const task = services.tasks.getOrdinary(id);
    await changeIsolation(services, task, isolation, yes ?? false, caller.client);
    return task.view();
  },
};
