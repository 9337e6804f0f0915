import type { EngineEvent, Notification } from '../../electron/protocol/events.ts';

export type NumberedEvent = Notification<'event'>;
export type Reducer<T> = (value: T, event: EngineEvent) => T;

/** A local copy of part of the engine's state, built from a snapshot and the events after it. */
export interface Replica<T> {
  /** This is null until the first snapshot. The old value stays visible while a later snapshot is awaited. */
  value: T | null;
  seq: number;
  /** Events that arrived while a snapshot was awaited. This is null when no snapshot is awaited. */
  backlog: NumberedEvent[] | null;
}

export function awaitingSnapshot<T>(value: T | null = null): Replica<T> {
  return { value, seq: 0, backlog: [] };
}

export function applyEvent<T>(replica: Replica<T>, numbered: NumberedEvent, reduce: Reducer<T>): Replica<T> {
  if (replica.backlog) return { ...replica, backlog: [...replica.backlog, numbered] };
  if (replica.value === null || numbered.seq <= replica.seq) return replica;
  return { value: reduce(replica.value, numbered.event), seq: numbered.seq, backlog: null };
}

export function applySnapshot<T>(replica: Replica<T>, value: T, seq: number, reduce: Reducer<T>): Replica<T> {
  const snapshot: Replica<T> = { value, seq, backlog: null };
  return (replica.backlog ?? []).reduce((current, numbered) => applyEvent(current, numbered, reduce), snapshot);
}
