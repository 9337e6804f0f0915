import { create } from 'zustand';
import { createJSONStorage, persist } from 'zustand/middleware';
import { messageOf } from '../../electron/protocol/failure.ts';
import { toast } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { useEngine } from '../engine/store.ts';

export type Tab = number | 'jobs';

interface Dock {
  /** By task. */
  tabs: Record<string, Tab | undefined>;
}

/** By task. Hiding the dock ends nothing. */
export const useTerminals = create<Record<string, 'shown' | 'hidden' | undefined>>()(
  persist(() => ({}), { name: 'terminals', storage: createJSONStorage(() => sessionStorage) }),
);

export const useDock = create<Dock>()(
  persist(() => ({ tabs: {} }), { name: 'dock', storage: createJSONStorage(() => sessionStorage) }),
);

/** The task whose terminal takes the keyboard as soon as it is there. Only something that the user did sets it. */
export const useFocusWish = create<{ task: string | null }>(() => ({ task: null }));

export function showTab(task: string, tab: Tab | undefined, focus = true): void {
  useTerminals.setState({ [task]: 'shown' });
  useDock.setState(({ tabs }) => ({ tabs: { ...tabs, [task]: tab } }));
  useFocusWish.setState({ task: focus && tab !== 'jobs' ? task : null });
}

/** For a request whose only place for a failure is a toast. */
export function attempt(request: Promise<unknown>): void {
  request.catch((error: unknown) => toast(messageOf(error)));
}

export function openTerminal(task: string): void {
  // It gets its real size when it is first shown.
  attempt(call('terminal/open', { task, cols: 80, rows: 24 }).then(({ number }) => showTab(task, number)));
}

export function hideDock(task: string): void {
  useTerminals.setState({ [task]: 'hidden' });
}

export function toggleTerminal(task: string): void {
  const terminals = useEngine.getState().overview.value?.tasks.find(({ id }) => id === task)?.terminals ?? [];
  const tab = useDock.getState().tabs[task];
  if (useTerminals.getState()[task] === 'shown') hideDock(task);
  else if (terminals.length === 0) openTerminal(task);
  else showTab(task, tab === 'jobs' ? undefined : tab);
}
