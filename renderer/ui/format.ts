import type { Task } from '../../electron/protocol/task.ts';
import { escapeLine, escapeProse } from '../../electron/protocol/text/hidden-characters.ts';

export function plural(amount: number, one: string, many = `${one}s`): string {
  return `${amount.toLocaleString('en')} ${amount === 1 ? one : many}`;
}

const UNITS = ['KB', 'MB', 'GB', 'TB'];

export function formatBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), UNITS.length);
  if (power === 0) return plural(bytes, 'byte');
  return `${(bytes / 1024 ** power).toLocaleString('en', { maximumFractionDigits: 1 })} ${UNITS[power - 1]}`;
}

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
