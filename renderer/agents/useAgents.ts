import type { AgentList } from '../../electron/protocol/agents.ts';
import { useEventCount } from '../engine/useEventCount.ts';
import { type Query, useQuery } from '../engine/useQuery.ts';

export function useAgents(): Query<AgentList> {
  return useQuery('agent/list', {}, useEventCount('agents/updated'));
}
