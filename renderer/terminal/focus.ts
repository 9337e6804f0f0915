import { create } from 'zustand';
import { createJSONStorage, persist } from 'zustand/middleware';
import { useEngine } from '../engine/store.ts';

/**
 * Holds the task in whose terminal the user is typing. It survives a reload, and the end of that terminal or task,
 * until the user clicks or focuses something else. While it is set, no message box may take the focus, because the user
 * might be typing a password.
 */
const useTerminalFocus = create<{ task: string | null }>()(
  persist(() => ({ task: null as string | null }), {
    name: 'keyboard',
    storage: createJSONStorage(() => sessionStorage),
  }),
);

/** Holds the task whose terminal takes the focus as soon as it is rendered. Only the user or a reconnect sets it. */
export const useFocusRequest = create<{ task: string | null }>(() => ({ task: null }));

export function isTypingInTerminal(): boolean {
  return useTerminalFocus.getState().task !== null;
}

export function noteTerminalFocus(task: string): void {
  useTerminalFocus.setState({ task });
}

/**
 * Call this when the user asks for a terminal. It drops the focus, so that keys go nowhere until the terminal is there.
 */
export function reserveFocusForTerminal(task: string): void {
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
  noteTerminalFocus(task);
}

export function releaseTerminalFocus(): void {
  if (isTypingInTerminal()) useTerminalFocus.setState({ task: null });
  useFocusRequest.setState({ task: null });
}

export function trackTerminalFocus(): void {
  const onInteraction = ({ target }: Event): void => {
    // Using the controls that reconnect does not count as leaving the terminal.
    if (target instanceof Element && !target.closest('.terminal-pane, .offline, .starting')) releaseTerminalFocus();
  };
  for (const type of ['focusin', 'pointerdown']) window.addEventListener(type, onInteraction, true);
  useEngine.subscribe(({ peer }, before) => {
    if (peer && !before.peer && !document.activeElement?.closest('.terminal-pane'))
      useFocusRequest.setState({ task: useTerminalFocus.getState().task });
  });
}
