import type { Checkpoint } from '../../../electron/protocol/changes.ts';
import type { Message } from '../../../electron/protocol/task.ts';
import { escapeLine } from '../../../electron/protocol/text/hidden-characters.ts';
import { isMessage, type TimelineItem } from '../timeline.ts';

export function isRequest(item: TimelineItem): item is Message {
  return isMessage(item) && item.role === 'user' && item.state !== 'queued';
}

/** Maps the id of a request to the checkpoint just before it. Rewound checkpoints are not part of the chat. */
export function indexCheckpointsByRequest(
  items: readonly TimelineItem[],
  checkpoints: readonly Checkpoint[],
): Map<string, Checkpoint> {
  const places = new Map<string, Checkpoint>();
  const rest = checkpoints.filter(({ rewound }) => !rewound).sort((a, b) => b.number - a.number);
  for (const { id, position } of items.filter(isRequest)) {
    for (let next = rest.at(-1); next && next.position < position; next = rest.at(-1)) {
      places.set(id, next);
      rest.pop();
    }
  }
  return places;
}

export function formatTurnTitle({ title }: Checkpoint): string {
  return escapeLine(title.replace(/\s+/g, ' '));
}

export function describeCheckpoint(checkpoint: Checkpoint): string {
  return checkpoint.number === 0 ? 'the start' : `the end of the turn “${formatTurnTitle(checkpoint)}”`;
}
