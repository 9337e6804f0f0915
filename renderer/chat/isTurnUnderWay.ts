import type { Task } from '../../electron/protocol/task.ts';

export function isTurnUnderWay({ state }: Task): boolean {
  return state === 'running' || state === 'waiting';
}
