import type { Action } from '../../../protocol/gate.ts';

type OpenCall = Pick<Action, 'id' | 'agent' | 'tool' | 'state'>;

/** Returns the open calls that an agent runs next: its first call, or a run of delegations, which go in parallel. */
export function getNextCalls<C extends OpenCall>(open: readonly C[], agent: string): C[] {
  const own = open.filter((call) => call.agent === agent);
  const end = own.findIndex((call) => call.tool !== 'delegate');
  return end < 0 ? own : own.slice(0, Math.max(1, end));
}

/** Whether neither this agent nor any of its subagents can go on until a person decides. */
export function isWaitingForUser(open: readonly OpenCall[], agent: string): boolean {
  const next = getNextCalls(open, agent);
  return (
    next.length > 0 &&
    next.every((call) => call.state === 'pending' || (call.state === 'running' && isWaitingForUser(open, call.id)))
  );
}
