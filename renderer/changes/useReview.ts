import { useEffect, useState } from 'react';
import type { Review } from '../../electron/protocol/changes.ts';
import { getErrorMessage } from '../../electron/protocol/failure.ts';
import { useEngine, useOverview } from '../engine/store.ts';
import { type Query, useQuery } from '../engine/useQuery.ts';

/**
 * Loads a task's review. The user edits their files in other programs, so the engine is asked to scan the real folders
 * again whenever this window regains the focus.
 */
export function useReview(task: string): Pick<Query<Review>, 'data' | 'error' | 'reload'> {
  const peer = useEngine((state) => state.peer);
  const revision = useOverview(({ revisions }) => revisions.changes[task] ?? 0);
  const [refreshError, setRefreshError] = useState<string | null>(null);
  const { data, error, reload } = useQuery('changes/list', { task }, revision);

  useEffect(() => {
    if (!peer) return;
    let underWay = false;
    let again = false;
    const refresh = async (): Promise<void> => {
      // A scan that is under way may already have passed the file that the user just saved, so another one follows it.
      again = underWay;
      if (underWay) return;
      underWay = true;
      setRefreshError(await peer.call('changes/list', { task, refresh: true }).then(() => null, getErrorMessage));
      underWay = false;
      reload();
      if (again) void refresh();
    };
    void refresh();
    window.addEventListener('focus', refresh);
    return () => {
      again = false;
      window.removeEventListener('focus', refresh);
    };
  }, [peer, task, reload]);

  return { data, error: peer && (error ?? refreshError), reload };
}
