import type { DesktopNotice } from '../../electron/protocol/desktop/app-commands.ts';
import { describePauseCause } from '../../electron/protocol/task.ts';
import { getActionLabels } from '../actions/describe.ts';
import type { Overview } from '../engine/reducers.ts';
import { formatTaskTitle } from '../ui/format.ts';

/**
 * Returns the notification that a change of state calls for, or null. The text never includes an action's arguments,
 * since notifications can appear on a locked screen.
 */
export function findNotification(before: Overview, after: Overview): DesktopNotice | null {
  const known = new Set(before.approvals.map(({ id }) => id));
  // Each edit creates a new approval to apply, so those are announced only when the turn ends.
  const fresh = after.approvals.find(({ id, kind }) => kind !== 'apply' && !known.has(id));
  for (const task of after.tasks) {
    const news = (body: string): DesktopNotice => ({ task: task.id, title: formatTaskTitle(task), body });
    if (fresh?.task === task.id) return news(`Waiting for you: ${getActionLabels(fresh).request}`);
    if (before.tasks.find(({ id }) => id === task.id)?.state !== 'running') continue;
    if (task.outcome === 'interrupted') return news('Interrupted. Send a message to go on.');
    if (task.state === 'paused') return news(`Paused: ${describePauseCause(task)}.`);
    if (task.state === 'failed') return news('The turn failed.');
    if (task.state === 'idle')
      return news(
        after.approvals.some((each) => each.task === task.id && each.kind === 'apply')
          ? 'Changes wait for your review.'
          : 'Finished.',
      );
  }
  return null;
}
