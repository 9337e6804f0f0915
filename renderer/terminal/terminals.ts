import { create } from 'zustand';

/** By task. A hidden terminal keeps its shell; a task that is absent has none. */
export const useTerminals = create<Record<string, 'shown' | 'hidden' | undefined>>(() => ({}));

export function toggleTerminal(task: string): void {
  useTerminals.setState((terminals) => ({ [task]: terminals[task] === 'shown' ? 'hidden' : 'shown' }));
}

export function closeTerminal(task: string): void {
  useTerminals.setState({ [task]: undefined });
}
