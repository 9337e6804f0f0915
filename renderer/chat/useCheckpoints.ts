import { useMemo } from 'react';
import type { Checkpoint } from '../../electron/protocol/changes.ts';
import type { Message, Task } from '../../electron/protocol/task.ts';
import { useOverview } from '../engine/store.ts';
import { useQuery } from '../engine/useQuery.ts';
import { type Item, isMessage } from './timeline.ts';

function isRequest(item: Item): item is Message {
  return isMessage(item) && item.role === 'user' && item.state !== 'queued';
}

/** The checkpoints that a later request follows, by the id of that request. */
export function useCheckpoints(task: Task, items: readonly Item[] | undefined): Map<string, Checkpoint> {
  const rewinds = useOverview(({ revisions }) => revisions.rewinds[task.id] ?? 0);
  const lastRequest = items?.findLast(isRequest)?.position ?? -1;
  const { data } = useQuery('checkpoint/list', { task: task.id }, `${rewinds} ${lastRequest}`);

  return useMemo(() => {
    const places = new Map<string, Checkpoint>();
    const rest = [...(data ?? [])].sort((a, b) => b.number - a.number);
    for (const { id, position } of items?.filter(isRequest) ?? []) {
      for (let next = rest.at(-1); next && next.position < position; next = rest.at(-1)) {
        places.set(id, next);
        rest.pop();
      }
    }
    return places;
  }, [data, items]);
}
