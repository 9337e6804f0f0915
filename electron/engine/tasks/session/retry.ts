import { MAIN_AGENT } from '../../../protocol/task.ts';
import { listOpenCompactionRequests } from '../../agent/history/compaction-requests.ts';
import { findCurrentFailure } from '../../folders/history/checkpoints.ts';
import { beginTurn, getLastTurn } from '../../store/tables/tasks.ts';
import type { Services } from '../services.ts';

const GO_ON =
  'The turn was cut short here, and the user asks you to go on from where you were. What you have done so far is kept, so do not repeat it. If the outcome of a call is unknown, check what it did before you make it again.';

/**
 * Begins the turn that takes up a failed or interrupted one. That turn's calls have all ended, and the agent is sent
 * their results like those of any earlier turn, so there is nothing that could run a second time.
 */
export function beginRetry({ db, chat }: Pick<Services, 'db' | 'chat'>, task: string): void {
  db.transaction(() => {
    const failedTurn = findCurrentFailure(db, task)?.turn ?? getLastTurn(db, task);
    const compactions = listOpenCompactionRequests(db, task, failedTurn).map(({ id }) => id);
    const [first, ...rest] = chat.list(task).filter(({ position }) => position > failedTurn);
    const wasOnlyCompacting =
      compactions.includes(first?.id ?? '') &&
      rest.every(({ id, role }) => role !== 'user' || compactions.includes(id));
    for (const id of compactions) chat.requeue(id);
    if (wasOnlyCompacting) {
      // A turn that holds anything but /compact would set the agent to work, so the notice goes before it.
      chat.addNotice(task, 'notice', 'Retried.');
      beginTurn(db, task);
    } else {
      beginTurn(db, task);
      const endsWithRequest = chat.thread(task, MAIN_AGENT).at(-1)?.role === 'user';
      chat.addNotice(task, 'notice', 'Retried.', endsWithRequest ? null : GO_ON);
    }
    chat.deliverQueued(task);
  });
}
