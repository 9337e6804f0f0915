import { useState } from 'react';
import { FULL_ACCESS_MODE, hasFullAccess } from '../../electron/protocol/isolation.ts';
import type { Mode } from '../../electron/protocol/modes.ts';
import type { Isolation } from '../../electron/protocol/task.ts';
import { useView } from '../app/view.ts';

interface NewIsolation {
  isolation: Isolation;
  mode: Mode;
  chooseIsolation(isolation: Isolation): void;
  chooseMode(mode: Mode): void;
  /** Call this once the task is created, so that full access does not carry over to the next task. */
  resetFullAccess(): void;
}

/**
 * Holds the isolation and the mode of the new-task form. Confined choices are remembered in the view. Full access and
 * its mode live only in this hook's state, so they are never remembered.
 */
export function useNewIsolation(): NewIsolation {
  const remembered = useView((view) => view.newIsolation);
  const rememberedMode = useView((view) => view.newMode);
  const [fullAccess, setFullAccess] = useState<{ isolation: Isolation; mode: Mode } | null>(null);
  return {
    isolation: fullAccess?.isolation ?? remembered,
    mode: fullAccess?.mode ?? rememberedMode,
    chooseIsolation(isolation) {
      setFullAccess(hasFullAccess(isolation) ? { isolation, mode: FULL_ACCESS_MODE } : null);
      if (!hasFullAccess(isolation)) useView.setState({ newIsolation: isolation });
    },
    chooseMode: (mode) => (fullAccess ? setFullAccess({ ...fullAccess, mode }) : useView.setState({ newMode: mode })),
    resetFullAccess: () => setFullAccess(null),
  };
}
