import { getErrorMessage } from '../../../electron/protocol/failure.ts';
import type { Result } from '../../../electron/protocol/methods.ts';
import type { Task } from '../../../electron/protocol/task.ts';
import { call } from '../../engine/connection.ts';
import { isTurnUnderWay } from '../isTurnUnderWay.ts';

export interface RewindResult extends Result<'checkpoint/rewind'> {
  direction: 'back' | 'forward' | 'cancelled';
  /** Whether a turn was under way. That turn stays stopped even if the move is cancelled. */
  stoppedTurn: boolean;
}

/**
 * Moves a task back or forward to a checkpoint. The engine cannot interrupt a move, so if the user cancels meanwhile,
 * the finished move is reversed.
 */
export async function moveToCheckpoint(
  task: Task,
  number: number,
  direction: 'back' | 'forward',
  cancelled?: AbortSignal,
): Promise<RewindResult> {
  const stoppedTurn = isTurnUnderWay(task);
  const result = await call('checkpoint/rewind', { task: task.id, number });
  if (!cancelled?.aborted) return { ...result, direction, stoppedTurn };
  const taken = await call('checkpoint/rewind', { task: task.id, number: result.from }).catch((error: unknown) => {
    throw new Error(`It could not be cancelled, and what it took away is in the trash. ${getErrorMessage(error)}`);
  });
  return { ...taken, direction: 'cancelled', stoppedTurn };
}
