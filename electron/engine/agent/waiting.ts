import type { Action } from '../../protocol/gate.ts';

type OpenCall = Pick<Action, 'id' | 'agent' | 'tool' | 'state'>;

/** Returns the open calls that an agent runs next: its first call, or a run of delegations, which go in parallel. */
export function frontOf<C extends OpenCall>(open: readonly C[], agent: string): C[] {
  const own = open.filter((call) => call.agent === agent);
  const end = own.findIndex((call) => call.tool !== 'delegate');
  return end < 0 ? own : own.slice(0, Math.max(1, end));
}

/** Whether neither this agent nor any of its subagents can go on until a person decides. */
export function isHeld(open: readonly OpenCall[], agent: string): boolean {
  const front = frontOf(open, agent);
  return (
    front.length > 0 &&
    front.every((call) => call.state === 'pending' || (call.state === 'running' && isHeld(open, call.id)))
  );
}
