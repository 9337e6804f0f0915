import type { EngineEvent, Notification } from '../../electron/protocol/events.ts';

export type Numbered = Notification<'event'>;
export type Reducer<T> = (value: T, event: EngineEvent) => T;

/** A copy of some of the engine's state: a snapshot, and the events after it. */
export interface Replica<T> {
  /** Null until the first snapshot. It stays on show while a later one is awaited. */
  value: T | null;
  seq: number;
  /** Events that came while a snapshot was awaited. Null when none is. */
  backlog: Numbered[] | null;
}

export function awaiting<T>(value: T | null = null): Replica<T> {
  return { value, seq: 0, backlog: [] };
}

export function advance<T>(replica: Replica<T>, numbered: Numbered, reduce: Reducer<T>): Replica<T> {
  if (replica.backlog) return { ...replica, backlog: [...replica.backlog, numbered] };
  if (replica.value === null || numbered.seq <= replica.seq) return replica;
  return { value: reduce(replica.value, numbered.event), seq: numbered.seq, backlog: null };
}

export function settle<T>(replica: Replica<T>, value: T, seq: number, reduce: Reducer<T>): Replica<T> {
  const snapshot: Replica<T> = { value, seq, backlog: null };
  return (replica.backlog ?? []).reduce((current, numbered) => advance(current, numbered, reduce), snapshot);
}
