import { useMemo } from 'react';
import type { Checkpoint } from '../../../electron/protocol/changes.ts';
import type { Task } from '../../../electron/protocol/task.ts';
import { useOverview } from '../../engine/store.ts';
import { useEventCount } from '../../engine/useEventCount.ts';
import { useQuery } from '../../engine/useQuery.ts';
import type { TimelineItem } from '../timeline.ts';
import { indexCheckpointsByRequest, isRequest } from './checkpoints.ts';

interface Checkpoints {
  /** Each checkpoint of the chat, by the id of the request that follows it. */
  before: Map<string, Checkpoint>;
  /** The checkpoints that the task can go forward to, newest first. */
  rewound: Checkpoint[];
}

export function useCheckpoints(task: Task, items: readonly TimelineItem[] | undefined): Checkpoints {
  const rewinds = useOverview(({ revisions }) => revisions.rewinds[task.id] ?? 0);
  const trash = useEventCount('trash/updated');
  const lastRequest = items?.findLast(isRequest)?.position ?? -1;
  const { data } = useQuery('checkpoint/list', { task: task.id }, `${rewinds} ${trash} ${lastRequest}`);

  return useMemo(
    () => ({
      before: indexCheckpointsByRequest(items ?? [], data ?? []),
      rewound: (data ?? []).filter(({ rewound }) => rewound).sort((a, b) => b.number - a.number),
    }),
    [data, items],
  );
}
