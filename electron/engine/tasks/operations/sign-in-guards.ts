import { Failure } from '../../../protocol/failure.ts';
import { mayHoldSignIn } from '../../folders/guest/sign-ins.ts';
import type { Database } from '../../store/database.ts';
import { getTask } from '../../store/tables/tasks.ts';
import type { Task } from '../task.ts';
import { listNames } from '../wording.ts';

// Anything that ran in a sandbox could have copied a token to anywhere on its disk, so deleting the token's file is not
// enough. Such a disk stays with its project until it is reset.

export function isUnfitForTemplate(db: Database, task: string): boolean {
  return getTask(db, task).agent?.subscription === true || mayHoldSignIn(db, task);
}

export function checkFitForTemplate(db: Database, task: string): void {
  if (isUnfitForTemplate(db, task))
    throw new Failure(
      'usage',
      "This sandbox may hold the token of an agent's sign-in, so it cannot be a starting point. Keep another task, or use a set-up script.",
    );
}

/** Call it in the transaction that moves the tasks to another project. */
export function checkCanChangeProject(db: Database, tasks: readonly Pick<Task, 'id'>[]): void {
  const names = tasks.filter(({ id }) => mayHoldSignIn(db, id)).map(({ id }) => getTask(db, id).title || id);
  if (names.length > 0)
    throw new Failure(
      'usage',
      `Other folders make another project, and an agent's sign-in must not go there. First reset the sandbox of ${listNames(names)}, ` +
        'which keeps the chat and the changes, and sign in again afterwards. Or start a new task with the folders that you want.',
    );
}
