import type { RuleScope } from '../../electron/protocol/gate.ts';
import { useTask } from '../engine/store.ts';
import { useEventCount } from '../engine/useEventCount.ts';
import { useQuery } from '../engine/useQuery.ts';
import { SCOPE_LABELS } from './labels.ts';

export interface CardScopes {
  labels: Partial<Record<RuleScope, string>>;
  /** This is chosen until the user picks another. */
  usual: RuleScope;
}

/** Returns where a rule from a task's card can hold. Only a run whose schedule still exists is offered that scope. */
export function useCardScopes(task: string): CardScopes {
  const own = useTask(task)?.schedule?.id;
  const { data } = useQuery('schedule/list', own ? {} : null, useEventCount('schedules/updated'));
  const { schedule: _schedule, ...others } = SCOPE_LABELS;
  const hasSchedule = own !== undefined && (!data || data.some(({ id }) => id === own));
  if (hasSchedule) return { labels: SCOPE_LABELS, usual: 'schedule' };
  // If the schedule is removed while the card is open, the choice must not become a wider one by itself.
  return { labels: others, usual: own ? 'task' : 'project' };
}
