import { Failure, type FailureCode } from '../../protocol/failure.ts';
import { unlessAborted } from '../base/abort.ts';
import type { Database } from '../store/database.ts';
import { getTask, getTaskDestination } from '../store/tables/tasks.ts';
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

/** The signal aborts when the user gives the task another model, or moves it to another server. */
export function watchModelChoice(db: Database, task: string): Disposable & { signal: AbortSignal } {
  const before = getTaskDestination(db, task);
  const changed = new AbortController();
  const stop = db.listen(({ type }) => {
    if (type !== 'model/updated') return;
    const { model, url } = getTaskDestination(db, task);
    // A task that has no address yet is given one by its first request.
    if (model !== before.model || url !== (before.url ?? url)) changed.abort();
  });
  return { signal: changed.signal, [Symbol.dispose]: stop };
}

/** Connects to the model that the task has now, and shows the user whatever that waits for, such as a model's loading. */
export async function resolveTurnModel(
  { db, chat, models }: { db: Database; chat: Chat; models: Models },
  { task, variables, onWait }: TurnRequest,
  stopped: AbortSignal,
): Promise<Model> {
  const notify = (text: string): void => void chat.addNotice(task, 'notice', text);
  for (;;) {
    using choice = watchModelChoice(db, task);
    const signal = AbortSignal.any([stopped, choice.signal]);
    const progress = (text: string): void => {
      if (!signal.aborted) onWait(ALL_AGENTS, { text, retryAt: null });
    };
    try {
      const resolved = models.resolve(task, getTask(db, task).model, variables(), { signal, progress, notify });
      return await unlessAborted(resolved, signal);
    } catch (error) {
      if (stopped.aborted || !choice.signal.aborted) throw error;
    } finally {
      onWait(ALL_AGENTS, null);
    }
  }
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
