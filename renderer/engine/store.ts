import { create } from 'zustand';
import type { Peer } from '../../electron/protocol/connection/peer.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { createOverview, type Overview, type Thread } from './reducers.ts';
import { awaitingSnapshot, type Replica } from './replica.ts';

export interface EngineState {
  /**
   * This is null while offline. Each connection has a new peer, so effects that depend on it rerun after a reconnect.
   */
  peer: Peer | null;
  /** Why the last attempt to connect failed. */
  problem: string | null;
  overview: Replica<Overview>;
  /** The conversation of the task that is shown. */
  thread: Replica<Thread> | null;
}

export const useEngine = create<EngineState>(() => ({
  peer: null,
  problem: null,
  overview: awaitingSnapshot(),
  thread: null,
}));

const EMPTY_OVERVIEW = createOverview([], []);

export function useOverview<T>(select: (overview: Overview) => T): T {
  return useEngine((state) => select(state.overview.value ?? EMPTY_OVERVIEW));
}

export function useTasks(): Task[] {
  return useOverview(({ tasks }) => tasks);
}

export function useTask(id: string | null): Task | undefined {
  return useOverview(({ tasks }) => tasks.find((task) => task.id === id));
}
