import { useState } from 'react';
import { FULL_ACCESS_MODE } from '../../electron/protocol/isolation.ts';
import type { Mode } from '../../electron/protocol/modes.ts';
import type { Isolation } from '../../electron/protocol/task.ts';
import { useView } from '../app/view.ts';

interface NewIsolation {
  isolation: Isolation;
  mode: Mode;
  chooseIsolation(isolation: Isolation): void;
  chooseMode(mode: Mode): void;
  /** Call this once the task is created, so that full access does not carry over to the next task. */
  spend(): void;
}

/**
 * Holds the isolation and the mode of the new-task form. Confined choices are remembered in the view. Full access and
 * its mode live only in this hook's state, so they are never remembered.
 */
export function useNewIsolation(): NewIsolation {
  const usual = useView((view) => view.newIsolation);
  const usualMode = useView((view) => view.newMode);
  const [fullMode, setFullMode] = useState<Mode | null>(null);
  return {
    isolation: fullMode ? 'none' : usual,
    mode: fullMode ?? usualMode,
    chooseIsolation(isolation) {
      setFullMode(isolation === 'none' ? FULL_ACCESS_MODE : null);
      if (isolation !== 'none') useView.setState({ newIsolation: isolation });
    },
    chooseMode: (mode) => (fullMode ? setFullMode(mode) : useView.setState({ newMode: mode })),
    spend: () => setFullMode(null),
  };
}
