import { type Action, EXTERNAL_AGENT } from '../../electron/protocol/gate.ts';
import { NOTES_TOOL } from '../../electron/protocol/memory.ts';
import { isCompactCommand } from '../../electron/protocol/slash-commands.ts';
import { MAIN_AGENT, type Message } from '../../electron/protocol/task.ts';
import type { Thread } from '../engine/reducers.ts';

export type TimelineItem = Message | Action;

/** Each agent's messages and actions in order, by agent id. */
export type Timeline = ReadonlyMap<string, TimelineItem[]>;

export function isMessage(item: TimelineItem): item is Message {
  return 'role' in item;
}

/** A queued message comes last whatever its position, since the agent has not read it yet. */
function compareItems(a: TimelineItem, b: TimelineItem): number {
  return Number(a.state === 'queued') - Number(b.state === 'queued') || a.position - b.position;
}

/**
 * Empty messages are hidden. So are superseded offers to apply, since each edit to the copy replaces the last offer, and
 * calls that proposed a change to the notes, since the proposal has a row of its own.
 */
function isHidden(item: TimelineItem): boolean {
  if (isMessage(item)) return item.text === '';
  if (item.kind === 'tool' && item.tool === NOTES_TOOL) return item.state === 'done';
  return item.kind === 'apply' && item.state === 'superseded';
}

export function buildTimeline({ messages, actions }: Thread): Timeline {
  const timeline = new Map<string, TimelineItem[]>();
  for (const item of [...messages, ...actions].sort(compareItems)) {
    if (isHidden(item)) continue;
    const agent = item.agent === EXTERNAL_AGENT ? MAIN_AGENT : item.agent;
    const items = timeline.get(agent) ?? [];
    items.push(item);
    timeline.set(agent, items);
  }
  return timeline;
}

/** Whether a message is a summary that comes straight after the user's /compact. */
export function isRequestedSummary(timeline: Timeline, message: Message): boolean {
  if (message.role !== 'summary') return false;
  const items = timeline.get(message.agent) ?? [];
  const before = items[items.indexOf(message) - 1];
  return before !== undefined && isMessage(before) && before.role === 'user' && isCompactCommand(before.text);
}
