import { isVendorAgent } from '../../../protocol/agents.ts';
import { Failure } from '../../../protocol/failure.ts';
import { mayHoldSignIn } from '../../folders/guest/sign-ins.ts';
import type { Database } from '../../store/database.ts';
import { getTask } from '../../store/tables/tasks.ts';
import type { Task } from '../task.ts';
import { listNames } from '../wording.ts';

// Anything that ran in a sandbox could have copied a token to anywhere on its disk, so deleting the token's file is not
// enough. Such a disk stays with its project until it is reset.

function findTemplateObstacle(db: Database, task: string): string | null {
  const { agent } = getTask(db, task);
  if (agent?.subscription || mayHoldSignIn(db, task)) return "the token of an agent's sign-in";
  return agent && !isVendorAgent(agent.name) ? "a custom agent's conversations, in places that are unknown" : null;
}

export function isUnfitForTemplate(db: Database, task: string): boolean {
  return findTemplateObstacle(db, task) !== null;
}

export function checkFitForTemplate(db: Database, task: string): void {
  const obstacle = findTemplateObstacle(db, task);
  if (obstacle)
    throw new Failure(
      'usage',
      `This sandbox may hold ${obstacle}, so it cannot be a starting point. ` +
        "Install what you need with a set-up script or in a task of Guesthouse's own agent, and do not sign in there.",
    );
}

/** Call it in the transaction that moves the tasks to another project. */
export function checkCanChangeProject(db: Database, tasks: readonly Pick<Task, 'id'>[]): void {
  const names = tasks.filter(({ id }) => mayHoldSignIn(db, id)).map(({ id }) => getTask(db, id).title || id);
  if (names.length > 0)
    throw new Failure(
      'usage',
      "Other folders make another project, and an agent's sign-in must not go there. Start a new task with the folders " +
        `that you want, which leaves this one as it is. Or reset the sandbox of ${listNames(names)}, and sign in again ` +
        'afterwards. A reset keeps the chat and the listed changes, and first names what it would lose.',
    );
}
