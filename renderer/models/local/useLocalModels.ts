import type { LocalStatus } from '../../../electron/protocol/local-models.ts';
import { isDownloading } from '../../../electron/protocol/local-models.ts';
import { useOverview } from '../../engine/store.ts';
import { type Query, usePolling, useQuery } from '../../engine/useQuery.ts';

const POLL_MS = 400;

/** Loads the status of local models. State changes arrive as events, but a download's progress has to be polled. */
export function useLocalModels(): Query<LocalStatus> {
  const revision = useOverview(({ revisions }) => revisions.model);
  const query = useQuery('local/read', {}, revision);
  usePolling(query, POLL_MS, Boolean(query.data?.models.some(isDownloading)));

  return query;
}
