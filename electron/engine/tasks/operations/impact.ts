import { Failure } from '../../../protocol/failure.ts';
import { FULL_ACCESS_EXPOSES } from '../../../protocol/isolation.ts';
import type { Outlook } from '../../../protocol/upkeep.ts';
import { holdingsOf } from './unsaved-work.ts';
import { listLosses } from './losses.ts';
import type { Task } from '../task.ts';

const NOTHING = 'Nothing that Guesthouse knows of';
const STAYS = {
  heading: 'What stays',
  items: [
    'The chat, rules, waiting approvals, collected changes and commits, checkpoints and undo',
    'Your own folders, untouched',
  ],
};

function stillWorking(): Failure {
  return new Failure('usage', 'This task is still working. Stop it first, or let it finish.');
}

/** Throws unless the task is between turns. */
export function checkAtRest(task: Task): void {
  if (['running', 'waiting'].includes(task.view().state)) throw stillWorking();
}

/** Throws while a call may be using the sandbox. A turn that waits for an approval is not. */
export function checkNoCallRuns(task: Task): void {
  if (task.view().state === 'running' || task.egress.isHeld) throw stillWorking();
}

function withoutEmpty(outlook: Outlook): Outlook {
  return outlook.filter(({ items }) => items.length > 0);
}

/** What ends when the machine is paused or stopped. */
function running(task: Task): string[] {
  const { jobs, terminals } = task.view();
  const named = jobs
    .filter(({ state }) => state === 'running')
    .map(({ number, command }) => `Job ${number}: ${command}`);
  const open = terminals.filter(({ state }) => state === 'running').length;
  const others = named.length + open === 0 && task.machine.sandbox !== null && !task.machine.isIdle;
  return [
    ...named,
    ...(open > 0 ? [open === 1 ? 'The open terminal' : `The ${open} open terminals`] : []),
    ...(others && task.view().state !== 'waiting' ? ['What is running in the sandbox now'] : []),
  ];
}

export function forkOutlook(task: Task): Outlook {
  checkAtRest(task);
  return withoutEmpty([
    { heading: 'Forking pauses the sandbox, which ends', items: running(task) },
    {
      heading: 'Elevated risk',
      items:
        task.view().isolation === 'none'
          ? ['The fork has full access to this computer, as this task has', ...FULL_ACCESS_EXPOSES]
          : [],
    },
  ]);
}

export function keepOutlook(task: Task, replaces: boolean): Outlook {
  checkAtRest(task);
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
    { heading: 'This pauses the sandbox, which ends', items: running(task) },
    { heading: 'This replaces', items: replaces ? ["The project's present starting point"] : [] },
  ]);
}

export async function resetOutlook(task: Task): Promise<Outlook> {
  checkNoCallRuns(task);
  // It collects what it can, so that as little as possible is lost.
  await task.reviewer.list(true);
  const losses = [...listLosses('replaceSandbox', await holdingsOf(task)), ...running(task)];
  return [{ heading: 'What goes', items: losses.length > 0 ? losses : [NOTHING] }, STAYS];
}

export async function repairOutlook(task: Task): Promise<Outlook> {
  checkNoCallRuns(task);
  const holdings = await holdingsOf(task);
  const ofSystem = listLosses('replaceSystem', holdings);
  const ofDisk = listLosses('replaceSandbox', holdings).filter((loss) => !ofSystem.includes(loss));
  return [
    { heading: 'First it is restarted, which ends', items: ['Whatever runs in it. No file is lost', ...running(task)] },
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
