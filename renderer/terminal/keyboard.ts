import { create } from 'zustand';
import { createJSONStorage, persist } from 'zustand/middleware';
import { useEngine } from '../engine/store.ts';

/**
 * The task in whose terminal the user is typing. It lasts through a reload, and through the end of that terminal or
 * task, until the user turns to something else. Meanwhile no message box may take the focus: a password would follow.
 */
const useKeyboard = create<{ task: string | null }>()(
  persist(() => ({ task: null as string | null }), {
    name: 'keyboard',
    storage: createJSONStorage(() => sessionStorage),
  }),
);

/** The task whose terminal takes the focus as soon as it is there. Only the user, or a new connection, sets it. */
export const useFocusWish = create<{ task: string | null }>(() => ({ task: null }));

export function isTypingInTerminal(): boolean {
  return useKeyboard.getState().task !== null;
}

export function noteTerminalFocus(task: string): void {
  useKeyboard.setState({ task });
}

/** For a terminal that the user has asked for. Until it is there, keys go nowhere. */
export function awaitTerminal(task: string): void {
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
  noteTerminalFocus(task);
}

export function leaveTerminal(): void {
  if (isTypingInTerminal()) useKeyboard.setState({ task: null });
  useFocusWish.setState({ task: null });
}

export function watchKeyboard(): void {
  const onTurn = ({ target }: Event): void => {
    // Getting the connection back is no turning away from the terminal.
    if (target instanceof Element && !target.closest('.terminal-pane, .offline, .starting')) leaveTerminal();
  };
  for (const type of ['focusin', 'pointerdown']) window.addEventListener(type, onTurn, true);
  useEngine.subscribe(({ peer }, before) => {
    if (peer && !before.peer && !document.activeElement?.closest('.terminal-pane'))
      useFocusWish.setState({ task: useKeyboard.getState().task });
  });
}
