import type { EngineEvent } from '../../electron/protocol/events.ts';
import type { Action } from '../../electron/protocol/gate.ts';
import type { Message, Task } from '../../electron/protocol/task.ts';

/** The engine's state across all tasks. */
export interface Overview {
  tasks: Task[];
  /** The pending approvals in order of arrival, so that a new card never pushes another aside. */
  approvals: Action[];
  /** The approval that was decided last, in any client. */
  decided: Action | null;
  /** Counters that increase with certain events. Queries use them to know when to fetch again. */
  revisions: { rules: number; model: number; changes: Record<string, number>; rewinds: Record<string, number> };
}

/** One task's conversation. */
export interface Thread {
  task: string;
  messages: Message[];
  actions: Action[];
}

export function createOverview(tasks: Task[], approvals: Action[]): Overview {
  return { tasks, approvals, decided: null, revisions: { rules: 0, model: 0, changes: {}, rewinds: {} } };
}

function upsert<T extends { id: string }>(items: T[], item: T): T[] {
  const index = items.findLastIndex(({ id }) => id === item.id);
  return index < 0 ? [...items, item] : items.with(index, item);
}

function updateById<T extends { id: string }>(items: T[], id: string, change: (item: T) => T): T[] {
  return items.map((item) => (item.id === id ? change(item) : item));
}

function incrementCounter(counters: Record<string, number>, task: string): Record<string, number> {
  return { ...counters, [task]: (counters[task] ?? 0) + 1 };
}

function withAction(overview: Overview, action: Action): Overview {
  if (action.state === 'pending') return { ...overview, approvals: upsert(overview.approvals, action) };
  const approvals = overview.approvals.filter(({ id }) => id !== action.id);
  if (approvals.length === overview.approvals.length) return overview;
  return { ...overview, approvals, decided: action.state === 'superseded' ? overview.decided : action };
}

export function reduceOverview(overview: Overview, event: EngineEvent): Overview {
  const { revisions } = overview;
  switch (event.type) {
    case 'task/updated':
      return { ...overview, tasks: upsert(overview.tasks, event.task) };
    case 'task/removed':
      return {
        ...overview,
        tasks: overview.tasks.filter(({ id }) => id !== event.task),
        approvals: overview.approvals.filter(({ task }) => task !== event.task),
      };
    case 'action/updated':
      return withAction(overview, event.action);
    case 'changes/updated':
      return { ...overview, revisions: { ...revisions, changes: incrementCounter(revisions.changes, event.task) } };
    case 'task/rewound':
      return { ...overview, revisions: { ...revisions, rewinds: incrementCounter(revisions.rewinds, event.task) } };
    case 'rules/updated':
      return { ...overview, revisions: { ...revisions, rules: revisions.rules + 1 } };
    case 'model/updated':
      return { ...overview, revisions: { ...revisions, model: revisions.model + 1 } };
    default:
      return overview;
  }
}

export function reduceThread(thread: Thread, event: EngineEvent): Thread {
  const { task, messages, actions } = thread;
  if (event.type === 'message/updated' && event.message.task === task) {
    return { ...thread, messages: upsert(messages, event.message) };
  }
  if (event.type === 'message/appended' && event.task === task) {
    return { ...thread, messages: updateById(messages, event.id, (old) => ({ ...old, text: old.text + event.text })) };
  }
  if (event.type === 'action/updated' && event.action.task === task) {
    return { ...thread, actions: upsert(actions, event.action) };
  }
  if (event.type === 'action/output' && event.task === task) {
    return { ...thread, actions: updateById(actions, event.id, (old) => ({ ...old, output: event.output })) };
  }
  return thread;
}
