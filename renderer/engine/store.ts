import { create } from 'zustand';
import type { Peer } from '../../electron/protocol/peer.ts';
import { type Overview, overviewOf, type Thread } from './reducers.ts';
import { awaiting, type Replica } from './replica.ts';

export interface EngineState {
  /** Null while offline. Each connection has a new one, so whatever depends on it reads again after a reconnect. */
  peer: Peer | null;
  /** Why the last attempt to connect failed. */
  problem: string | null;
  overview: Replica<Overview>;
  /** Of the task on show. */
  thread: Replica<Thread> | null;
}

export const useEngine = create<EngineState>(() => ({ peer: null, problem: null, overview: awaiting(), thread: null }));

const NOTHING = overviewOf([], []);

export function useOverview<T>(select: (overview: Overview) => T): T {
  return useEngine((state) => select(state.overview.value ?? NOTHING));
}
