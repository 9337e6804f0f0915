import type { Task } from '../../electron/protocol/task.ts';
import { visibleLine } from '../../electron/protocol/visible.ts';

export function count(amount: number, one: string, many = `${one}s`): string {
  return `${amount.toLocaleString('en')} ${amount === 1 ? one : many}`;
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

export function titleOf(task: Task): string {
  return visibleLine(task.title.replace(/\s+/g, ' ')) || 'Untitled task';
}

export function folderNames(task: Task): string {
  return visibleLine(task.folders.map(({ name }) => name).join(', ')) || 'No folder';
}
