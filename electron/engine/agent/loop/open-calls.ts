import type { Action } from '../../../protocol/gate.ts';

type OpenCall = Pick<Action, 'id' | 'agent' | 'tool' | 'state'>;

/** Returns the open calls that an agent runs next: its first call, or a run of delegations, which go in parallel. */
export function getNextCalls<C extends OpenCall>(open: readonly C[], agent: string): C[] {
  const own = open.filter((call) => call.agent === agent);
  const end = own.findIndex((call) => call.tool !== 'delegate');
  return end < 0 ? own : own.slice(0, Math.max(1, end));
}

/**
 * Whether neither this agent nor any of its subagents can go on until a person decides. `waitsForHost` answers for an
 * agent that has no open call.
 */
export function isWaitingForUser(
  open: readonly OpenCall[],
  agent: string,
  waitsForHost: (agent: string) => boolean = () => false,
): boolean {
  const next = getNextCalls(open, agent);
  if (next.length === 0) return waitsForHost(agent);
  return next.every(
    ({ id, state }) => state === 'pending' || (state === 'running' && isWaitingForUser(open, id, waitsForHost)),
  );
}
