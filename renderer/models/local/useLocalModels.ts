import { useEffect, useState } from 'react';
import type { LocalModel, LocalStatus } from '../../../electron/protocol/local-models.ts';
import { useOverview } from '../../engine/store.ts';
import { type Query, useQuery } from '../../engine/useQuery.ts';

const POLL_MS = 400;

export function isDownloading({ state }: LocalModel): boolean {
  return state === 'downloading' || state === 'checking';
}

/** Loads the status of local models. State changes arrive as events, but a download's progress has to be polled. */
export function useLocalModels(): Query<LocalStatus> {
  const revision = useOverview(({ revisions }) => revisions.model);
  const [polls, setPolls] = useState(0);
  const query = useQuery('local/read', {}, `${revision} ${polls}`);
  const shouldPoll = !query.stale && query.data?.models.some(isDownloading);

  useEffect(() => {
    if (!shouldPoll) return;
    const timer = setTimeout(setPolls, POLL_MS, polls + 1);
    return () => clearTimeout(timer);
  }, [shouldPoll, polls]);

  return query;
}
