import type { Task } from '../../electron/protocol/task.ts';
import { escapeLine, escapeProse } from '../../electron/protocol/text/hidden-characters.ts';

export function capitalise(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

const DATE_TIME_FORMAT = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  hourCycle: 'h23',
});

export function formatDateTime(time: number): string {
  return DATE_TIME_FORMAT.format(time);
}

const DAY_FORMAT = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });

export function formatDay(time: number): string {
  return DAY_FORMAT.format(time);
}

export function formatTaskTitle(task: Pick<Task, 'title'>): string {
  return escapeProse(task.title.replace(/\s+/g, ' ')) || 'Untitled task';
}

export function formatFolderNames(task: Task): string {
  return escapeLine(task.folders.map(({ name }) => name).join(', ')) || 'No folder';
}
