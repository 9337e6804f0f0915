import { useMemo } from 'react';
import type { Checkpoint } from '../../electron/protocol/changes.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { useOverview } from '../engine/store.ts';
import { useQuery } from '../engine/useQuery.ts';
import { type Item, isMessage } from './timeline.ts';

/** The checkpoints that a later request follows, by the id of the first item after each. */
export function useCheckpoints(task: Task, items: readonly Item[] | undefined): Map<string, Checkpoint> {
  const rewinds = useOverview(({ revisions }) => revisions.rewinds[task.id] ?? 0);
  const isRequest = (item: Item): boolean => isMessage(item) && item.role === 'user' && item.state !== 'queued';
  const lastRequest = items?.findLast(isRequest)?.position ?? -1;
  const { data } = useQuery('checkpoint/list', { task: task.id }, `${rewinds} ${lastRequest}`);

  return useMemo(() => {
    const places = new Map<string, Checkpoint>();
    for (const checkpoint of data ?? []) {
      const next = checkpoint.position < lastRequest && items?.find(({ position }) => position > checkpoint.position);
      if (next) places.set(next.id, checkpoint);
    }
    return places;
  }, [data, items, lastRequest]);
}
