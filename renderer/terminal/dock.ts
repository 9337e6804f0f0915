import { create } from 'zustand';
import { createJSONStorage, persist } from 'zustand/middleware';
import { toastOnFailure } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { useEngine } from '../engine/store.ts';
import { isTypingInTerminal, releaseTerminalFocus, reserveFocusForTerminal, useFocusRequest } from './focus.ts';

export type Tab = number | 'jobs';

interface DockTabs {
  /** The selected tab of each task. */
  tabs: Record<string, Tab | undefined>;
}

/** Holds whether each task's terminal dock is shown. Hiding the dock ends no terminal or job. */
export const useDockVisibility = create<Record<string, 'shown' | 'hidden' | undefined>>()(
  persist(() => ({}), { name: 'terminals', storage: createJSONStorage(() => sessionStorage) }),
);

export const useDockTabs = create<DockTabs>()(
  persist(() => ({ tabs: {} }), { name: 'dock', storage: createJSONStorage(() => sessionStorage) }),
);

export function showTab(task: string, tab: Tab | undefined, focus = true): void {
  useDockVisibility.setState({ [task]: 'shown' });
  chooseTab(task, tab);
  const takesFocus = focus && tab !== 'jobs';
  if (takesFocus) reserveFocusForTerminal(task);
  useFocusRequest.setState({ task: takesFocus ? task : null });
}

export function chooseTab(task: string, tab: Tab | undefined): void {
  useDockTabs.setState(({ tabs }) => ({ tabs: { ...tabs, [task]: tab } }));
}

/** The tasks for which a terminal has been asked for and has yet to open. */
const opening = new Set<string>();

/** `agent/signIn` opens a terminal that runs the sign-in of the task's agent in place of a shell. */
export function openTerminal(task: string, method: 'terminal/open' | 'agent/signIn' = 'terminal/open'): void {
  if (opening.has(task)) return;
  opening.add(task);
  reserveFocusForTerminal(task);
  // The terminal gets its real size when it is first shown.
  const opened = call(method, { task, cols: 80, rows: 24 }).finally(() => opening.delete(task));
  toastOnFailure(opened.then(({ number }) => showTab(task, number, isTypingInTerminal())));
}

export function hideDock(task: string): void {
  useDockVisibility.setState({ [task]: 'hidden' });
  releaseTerminalFocus();
}

export function toggleTerminal(task: string): void {
  const terminals = useEngine.getState().overview.value?.tasks.find(({ id }) => id === task)?.terminals ?? [];
  const tab = useDockTabs.getState().tabs[task];
  if (useDockVisibility.getState()[task] === 'shown') hideDock(task);
  else if (terminals.length === 0) openTerminal(task);
  else showTab(task, terminals.find(({ number }) => number === tab)?.number);
}
