import type { InboxItem } from '../../protocol/inbox.ts';
import { type TurnResult, toJsonResult } from '../../protocol/turn-result.ts';
import { newId } from '../store/database.ts';

type Facts = Pick<InboxItem, 'at' | 'schedule' | 'title' | 'folders' | 'summary' | 'detail' | 'next'>;

/** An event of a schedule has no turn. It has the same fields all the same, so that a hook needs no special case. */
const NO_TURN = {
  task: null,
  state: null,
  outcome: null,
  reply: '',
  cost: null,
  turnCost: null,
  applied: [],
  held: [],
  waiting: [],
};

/** Returns what the hook reads on its standard input: a turn's result as the commands print it, and the inbox's item. */
export function toHookInput(event: InboxItem['kind'] | 'test', facts: Facts, result: TurnResult | null): object {
  const { at, schedule, title, folders, summary, detail, next } = facts;
  return {
    ...{ id: newId('e'), event, at, title, summary, detail, next, folders, schedule },
    ...(result ? toJsonResult(result, process.platform) : NO_TURN),
  };
}

export function createSampleInput(): object {
  const detail = 'Your hook works.';
  const facts = { at: Date.now(), schedule: null, title: 'Guesthouse', folders: [], next: 'guesthouse inbox' };
  return toHookInput('test', { ...facts, summary: 'This is a test.', detail }, null);
}
