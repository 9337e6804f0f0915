import { messageOf } from '../../electron/protocol/failure.ts';
import type { Result } from '../../electron/protocol/methods.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { call } from '../engine/connection.ts';

export interface Moved extends Result<'checkpoint/rewind'> {
  way: 'back' | 'forward' | 'cancelled';
  /** A turn was under way, and stays stopped. */
  stoppedTurn: boolean;
}

export function isWorking({ state }: Task): boolean {
  return state === 'running' || state === 'waiting';
}

/** Takes a task to a checkpoint. The engine cannot break that off, so one that is cancelled meanwhile is taken back. */
export async function moveTo(
  task: Task,
  number: number,
  way: 'back' | 'forward',
  cancelled?: AbortSignal,
): Promise<Moved> {
  const stoppedTurn = isWorking(task);
  const result = await call('checkpoint/rewind', { task: task.id, number });
  if (!cancelled?.aborted) return { ...result, way, stoppedTurn };
  const taken = await call('checkpoint/rewind', { task: task.id, number: result.from }).catch((error: unknown) => {
    throw new Error(`It could not be cancelled, and what it took away is in the trash. ${messageOf(error)}`);
  });
  return { ...taken, way: 'cancelled', stoppedTurn };
}
