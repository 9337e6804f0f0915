import type { DesktopNotice } from '../../electron/protocol/desktop/app-commands.ts';
import { getItemSubject, type InboxItem } from '../../electron/protocol/inbox.ts';
import { formatTaskTitle } from '../ui/format.ts';

/**
 * Returns a notification for each task or schedule that has news in the inbox. It uses only an item's summary, since
 * notifications can appear on a locked screen.
 */
export function findNotifications(before: readonly InboxItem[], after: readonly InboxItem[]): DesktopNotice[] {
  const known = new Set(before.map(({ event }) => event));
  const fresh = after.filter(({ event }) => !known.has(event));
  return [...Map.groupBy(fresh, getItemSubject)].map(([subject, items]) => {
    // A turn that fails and leaves changes is told as failed.
    const item = items.find(({ group }) => group === 'trouble') ?? (items[0] as InboxItem);
    return { subject, title: formatTaskTitle(item), body: item.summary };
  });
}
