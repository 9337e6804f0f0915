import { Failure, type FailureCode } from '../../protocol/failure.ts';
import { unlessAborted } from '../base/abort.ts';
import type { Database } from '../store/database.ts';
import { getTask } from '../store/tables/tasks.ts';
import type { Chat } from './history/chat.ts';
import { describeHowToMove, NoModelServerError } from './llm/destinations.ts';
import type { Model, Models } from './llm/models.ts';
import type { TurnRequest } from './runner.ts';

/** All of a turn's agents share the wait for a provider to get ready, so that wait is reported under no agent's id. */
const ALL_AGENTS = '';

const SERVER_FAILURES: readonly FailureCode[] = [
  'model_not_configured',
  'model_unreachable',
  'model_key_rejected',
  'model_not_found',
];

/** Connects to the model that the task has now, and shows the user whatever that waits for. */
export function resolveTurnModel(
  { db, chat, models }: { db: Database; chat: Chat; models: Models },
  { task, variables, onWait }: TurnRequest,
  signal: AbortSignal,
): Promise<Model> {
  const notify = (text: string): void => void chat.addNotice(task, 'notice', text);
  const progress = (text: string): void => onWait(ALL_AGENTS, signal.aborted ? null : { text, retryAt: null });
  const resolved = models.resolve(task, getTask(db, task).model, variables(), { signal, progress, notify });
  return unlessAborted(resolved, signal).finally(() => onWait(ALL_AGENTS, null));
}

/**
 * A task stays with its model server, so another address in the settings or in a variable would not help it. A
 * server's failure therefore says how to move the task.
 */
export async function withMoveAdvice(models: Models, task: string, work: Promise<unknown>): Promise<void> {
  try {
    await work;
  } catch (error) {
    if (!(error instanceof Failure) || error instanceof NoModelServerError || !SERVER_FAILURES.includes(error.code))
      throw error;
    if (models.destinations.view(task) === null) throw error;
    throw new Failure(error.code, `${error.message} ${describeHowToMove(task)}`);
  }
}
