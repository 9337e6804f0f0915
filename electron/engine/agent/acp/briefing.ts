import type { Gate } from '../../gate/gate.ts';
import { buildRoutesPrompt } from '../../network/routes/guest-settings.ts';
import { listTaskRoutes } from '../../network/routes/table.ts';
import type { Database } from '../../store/database.ts';
import { describeMemory } from '../memory/prompt.ts';
import { describeBuildTools, describeComputer } from '../prompt/computer.ts';
import { describeConventions, describeCopies } from '../prompt/system-prompt.ts';
import type { Turn } from '../runner.ts';

/** What an ACP agent is told about the task. It has a system prompt of its own, and reads a project's guides itself. */
export function buildBriefing({ db, gate }: { db: Database; gate: Gate }, turn: Turn, contextSize: number): string {
  const policy = gate.getPolicy(turn.task);
  const surroundings = turn.describeFolders();
  const folders = policy.roots.map(
    ({ guestPath, readOnly }) => `- ${guestPath}${readOnly ? ' (read-only: changes here never go back)' : ''}`,
  );
  return [
    '[Guesthouse] This takes the place of any earlier note on where you work.',
    `You work for the user through Guesthouse, in ${describeComputer(policy)} ` +
      'A connection to a new host waits while the user is asked, so just try it.',
    describeBuildTools(policy),
    folders.length > 0
      ? `It holds copies of the user's folders:\n${folders.join('\n')}`
      : 'No folder is connected, so no file that you make goes back to the user.',
    ...describeCopies(policy, surroundings),
    ...describeConventions({ guides: [], skills: surroundings.skills }),
    ...describeMemory(db, turn.task, contextSize),
    buildRoutesPrompt(listTaskRoutes(db, turn.task)).trim(),
  ]
    .filter(Boolean)
    .join('\n\n');
}
