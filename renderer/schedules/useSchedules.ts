import type { Schedule } from '../../electron/protocol/schedules.ts';
import { useOverview } from '../engine/store.ts';
import { useEventCount } from '../engine/useEventCount.ts';
import { type Query, useQuery } from '../engine/useQuery.ts';

/** Changes whenever a schedule or one of its runs may look different. A run shows the state of its task. */
export function useSchedulesRevision(): string {
  const runs = useOverview(({ tasks }) =>
    tasks.flatMap(({ id, schedule, state }) => (schedule ? id + state : [])).join(),
  );
  const model = useOverview(({ revisions }) => revisions.model);
  return [useEventCount('schedules/updated'), useEventCount('agents/updated'), model, runs].join();
}

export function useSchedules(): Query<Schedule[]> {
  return useQuery('schedule/list', {}, useSchedulesRevision());
}
