import { plural } from '../protocol/format.ts';
import type { Schedule } from '../protocol/schedules.ts';
import type { Task } from '../protocol/task.ts';
import { escapeLine } from '../protocol/text/hidden-characters.ts';

const MAX_NAMES = 3;
const MAX_NAME_LENGTH = 50;

export interface Activity {
  tasks: Pick<Task, 'title' | 'state' | 'jobs' | 'terminals'>[];
  schedules: Pick<Schedule, 'name' | 'pause' | 'times'>[];
  startsAtLogin: boolean;
  /** With this, the login service starts with the computer, and not with each login. */
  isLingering: boolean;
}

function listNames(names: string[]): string {
  const shown = names.slice(0, MAX_NAMES).map((name) => {
    const letters = [...name];
    return `“${escapeLine(letters.slice(0, MAX_NAME_LENGTH).join(''))}${letters.length > MAX_NAME_LENGTH ? '…' : ''}”`;
  });
  return [...shown, ...(names.length > MAX_NAMES ? [`and ${names.length - MAX_NAMES} more`] : [])].join(', ');
}

function describeReturn({ startsAtLogin, isLingering }: Activity, active: Activity['schedules']): string {
  const next = Math.min(...active.flatMap(({ times }) => times?.next[0] ?? []));
  const due =
    Number.isFinite(next) && new Date(next).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' });
  const restart = isLingering ? ' or restart this computer' : ' or next log in';
  return [
    due && `The next run is due on ${due}.`,
    `Schedules run again when you open Guesthouse${startsAtLogin ? restart : ''}.`,
    'Each then makes up for what it missed with one run.',
  ]
    .filter(Boolean)
    .join(' ');
}

/** Says what quitting would stop. Returns null if it stops nothing. */
export function describeQuit(activity: Activity): { message: string; detail: string } | null {
  const { tasks, schedules } = activity;
  const working = tasks.filter(({ state }) => state === 'running');
  const jobs = tasks.flatMap((task) => task.jobs).filter(({ state }) => state === 'running');
  const programs = tasks.flatMap((task) => task.terminals).filter(({ program }) => program !== null);
  const active = schedules.filter(({ pause }) => pause === null);
  const counted = (items: unknown[], one: string, many?: string): string[] =>
    items.length > 0 ? [plural(items.length, one, many)] : [];
  const stopped = [
    ...counted(working, 'working task'),
    ...counted(jobs, 'job'),
    ...counted(programs, 'program in a terminal', 'programs in terminals'),
    ...counted(active, 'schedule'),
  ];
  if (stopped.length === 0) return null;
  const paragraphs = [
    working.length > 0 && `Interrupted: ${listNames(working.map(({ title }) => title || 'New task'))}.`,
    active.length > 0 && `On hold: ${listNames(active.map(({ name }) => name))}. ${describeReturn(activity, active)}`,
    'Chats, waiting decisions and changes to review are kept. To leave everything running, close the window instead.',
  ];
  return {
    message: `Quitting stops ${new Intl.ListFormat('en-GB').format(stopped)}.`,
    detail: paragraphs.filter(Boolean).join('\n\n'),
  };
}
