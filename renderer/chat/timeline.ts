import { type Action, OUTSIDE_AGENT } from '../../electron/protocol/gate.ts';
import { MAIN_AGENT, type Message } from '../../electron/protocol/task.ts';
import type { Thread } from '../engine/reducers.ts';

export type Item = Message | Action;

/** Each agent's messages and actions in order, by agent id. */
export type Timeline = ReadonlyMap<string, Item[]>;

export function isMessage(item: Item): item is Message {
  return 'role' in item;
}

/** A queued message comes last whatever its position, since the agent has not read it yet. */
function byTurn(a: Item, b: Item): number {
  return Number(a.state === 'queued') - Number(b.state === 'queued') || a.position - b.position;
}

/**
 * Empty messages are hidden. So are superseded offers to apply, since each edit to the copy replaces the last offer.
 */
function isHidden(item: Item): boolean {
  return isMessage(item) ? item.text === '' : item.kind === 'apply' && item.state === 'superseded';
}

export function timelineOf({ messages, actions }: Thread): Timeline {
  const timeline = new Map<string, Item[]>();
  for (const item of [...messages, ...actions].sort(byTurn)) {
    if (isHidden(item)) continue;
    const agent = item.agent === OUTSIDE_AGENT ? MAIN_AGENT : item.agent;
    const items = timeline.get(agent) ?? [];
    items.push(item);
    timeline.set(agent, items);
  }
  return timeline;
}
