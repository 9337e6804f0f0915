import type { Policy } from '../../gate/subject.ts';
import { describeBuildTools, describeComputer } from '../prompt/computer.ts';
import { describeConventions, describeCopies, type FolderBriefing } from '../prompt/system-prompt.ts';

/** What an ACP agent is told about the task. It has a system prompt of its own, and reads a project's guides itself. */
export function buildBriefing(policy: Policy, surroundings: FolderBriefing): string {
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
    ...(surroundings.memory ?? []),
  ]
    .filter(Boolean)
    .join('\n\n');
}
