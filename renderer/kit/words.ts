import type { Task } from '../../electron/protocol/task.ts';
import { visibleLine, visibleProse } from '../../electron/protocol/visible.ts';

export function count(amount: number, one: string, many = `${one}s`): string {
  return `${amount.toLocaleString('en')} ${amount === 1 ? one : many}`;
}

const UNITS = ['KB', 'MB', 'GB', 'TB'];

export function size(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), UNITS.length);
  if (power === 0) return count(bytes, 'byte');
  return `${(bytes / 1024 ** power).toLocaleString('en', { maximumFractionDigits: 1 })} ${UNITS[power - 1]}`;
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

const MOMENT = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  hourCycle: 'h23',
});

export function moment(time: number): string {
  return MOMENT.format(time);
}

const DAY = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });

export function day(time: number): string {
  return DAY.format(time);
}

export function titleOf(task: Pick<Task, 'title'>): string {
  return visibleProse(task.title.replace(/\s+/g, ' ')) || 'Untitled task';
}

export function folderNames(task: Task): string {
  return visibleLine(task.folders.map(({ name }) => name).join(', ')) || 'No folder';
}
