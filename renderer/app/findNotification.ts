import type { DesktopNotice } from '../../electron/protocol/desktop/app-commands.ts';
import { getItemSubject, type InboxItem } from '../../electron/protocol/inbox.ts';
import { formatTaskTitle } from '../ui/format.ts';

/**
 * Returns a notification for each task or schedule that has news in the inbox. It uses only an item's summary, since
 * notifications can appear on a locked screen.
 */
export function findNotifications(before: readonly InboxItem[], after: readonly InboxItem[]): DesktopNotice[] {
  const known = new Set(before.map(({ event }) => event));
  const notices = new Map<string, DesktopNotice>();
  // Of a task's new items the last counts, so a turn that fails and leaves changes is told as failed.
  for (const item of after.filter(({ event }) => !known.has(event))) {
    const subject = getItemSubject(item);
    notices.set(subject, { subject, title: formatTaskTitle(item), body: item.summary });
  }
  return [...notices.values()];
}
