import { FULL_ACCESS_WARNINGS, hasFullAccess } from '../../../protocol/isolation.ts';
import type { ImpactPreview } from '../../../protocol/maintenance.ts';
import type { Task } from '../task.ts';
import { checkNoCallRuns, checkNotWorking } from './guards.ts';
import { listLosses } from './losses.ts';
import { findUnsavedWork } from './unsaved-work.ts';

// What the user is shown before a fork, a reset, a repair, or keeping a task as a template.

const NOTHING = 'Nothing that Guesthouse knows of';
const STAYS = {
  heading: 'What stays',
  items: [
    'The chat, rules, waiting approvals, collected changes and commits, checkpoints and undo',
    'Your own folders, untouched',
  ],
};

function withoutEmpty(sections: ImpactPreview): ImpactPreview {
  return sections.filter(({ items }) => items.length > 0);
}

/** What ends when the machine is paused or stopped. */
function listRunning(task: Task): string[] {
  const { jobs, terminals } = task.view();
  const named = jobs
    .filter(({ state }) => state === 'running')
    .map(({ number, command }) => `Job ${number}: ${command}`);
  const open = terminals.filter(({ state }) => state === 'running').length;
  const others = named.length + open === 0 && task.machine.sandbox !== null && !task.machine.isIdle;
  return [
    ...named,
    ...(open > 0 ? [open === 1 ? 'The open terminal' : `The ${open} open terminals`] : []),
    ...(others && task.state !== 'waiting' ? ['What is running in the sandbox now'] : []),
  ];
}

export function previewFork(task: Task): ImpactPreview {
  checkNotWorking(task);
  return withoutEmpty([
    { heading: 'Forking pauses the sandbox, which ends', items: listRunning(task) },
    {
      heading: 'Elevated risk',
      items: hasFullAccess(task.view().isolation)
        ? ['The fork has full access to this computer, as this task has', ...FULL_ACCESS_WARNINGS]
        : [],
    },
  ]);
}

export function previewKeep(task: Task, replaces: boolean): ImpactPreview {
  checkNotWorking(task);
  return withoutEmpty([
    {
      heading: 'Every new task of this project gets',
      items: [
        "Whatever this task's agent installed or set up in the sandbox, its home folder included. Keep only a sandbox that you trust",
      ],
    },
    {
      heading: 'New tasks do not get',
      items: ["This task's chat, changes, commits and attachments. Each copies your folders as they are then"],
    },
    { heading: 'This pauses the sandbox, which ends', items: listRunning(task) },
    { heading: 'This replaces', items: replaces ? ["The project's present starting point"] : [] },
  ]);
}

export async function previewReset(task: Task): Promise<ImpactPreview> {
  checkNoCallRuns(task);
  // Whatever is collected now is not lost.
  await task.reviewer.refresh();
  const losses = [...listLosses('replaceSandbox', await findUnsavedWork(task)), ...listRunning(task)];
  return [{ heading: 'What goes', items: losses.length > 0 ? losses : [NOTHING] }, STAYS];
}

export async function previewRepair(task: Task): Promise<ImpactPreview> {
  checkNoCallRuns(task);
  const work = await findUnsavedWork(task);
  const ofSystem = listLosses('replaceSystem', work);
  const ofDisk = listLosses('replaceSandbox', work).filter((loss) => !ofSystem.includes(loss));
  return [
    {
      heading: 'First it is restarted, which ends',
      items: ['Whatever runs in it. No file is lost', ...listRunning(task)],
    },
    {
      heading: 'If that does not help, its system is replaced, which loses',
      items: ofSystem.length > 0 ? ofSystem : [NOTHING],
    },
    {
      heading: 'As a last resort its disk is replaced, which also loses',
      items: ofDisk.length > 0 ? ofDisk : [NOTHING],
    },
    STAYS,
  ];
}
