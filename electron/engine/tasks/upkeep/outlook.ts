import { Failure } from '../../../protocol/failure.ts';
import { FULL_ACCESS_EXPOSES } from '../../../protocol/isolation.ts';
import type { Outlook } from '../../../protocol/upkeep.ts';
import { hasOwnCommits, leftIn, some } from '../loss.ts';
import type { Task } from '../task.ts';

const PROGRAMS = 'Programs and packages that were installed in the sandbox';
const ELSEWHERE = "The sandbox's other files, such as its home folder. Attachments are put back";
const STAYS = {
  heading: 'What stays',
  items: ['The chat, rules, waiting approvals, collected changes, checkpoints and undo', 'Your own folders, untouched'],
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

/** What is in the task's copies, and not on the host. */
async function onlyInCopies(task: Task): Promise<string[]> {
  const { copies, hasUncollected } = task.workspace;
  const items: string[] = [];
  for (const copy of copies) {
    const left = leftIn(copy).map(({ path }) => path);
    if (left.length > 0) items.push(`Ignored files in ${copy.folder.name}: ${some(left)}`);
    const commits = `commits, branches and stashes made in ${copy.folder.name}. The files as checked out stay`;
    if (await hasOwnCommits(task, copy)) items.push(`The ${commits}`);
    // Only a sandbox that runs can tell that it has none.
    else if (copy.facts.git && !task.machine.sandbox) items.push(`Any ${commits}`);
  }
  if (copies.length > 0 && hasUncollected) items.push('Changes that could not be collected from the sandbox');
  return items;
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
  return [
    { heading: 'What goes', items: [PROGRAMS, ELSEWHERE, ...(await onlyInCopies(task)), ...running(task)] },
    STAYS,
  ];
}

export async function repairOutlook(task: Task): Promise<Outlook> {
  checkNoCallRuns(task);
  const rest = await onlyInCopies(task);
  return [
    { heading: 'First it is restarted, which ends', items: ['Whatever runs in it. No file is lost', ...running(task)] },
    { heading: 'If that does not help, its system is replaced, which loses', items: [PROGRAMS, ELSEWHERE] },
    {
      heading: 'As a last resort its disk is replaced, which also loses',
      items: rest.length > 0 ? rest : ['Nothing more that Guesthouse knows of'],
    },
    STAYS,
  ];
}
