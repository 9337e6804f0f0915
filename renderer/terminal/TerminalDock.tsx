import './terminal.css';
import { lazy, type ReactElement, Suspense } from 'react';
import { useOverview } from '../engine/store.ts';
import { useTerminals } from './terminals.ts';

const TerminalPane = lazy(async () => ({ default: (await import('./TerminalPane.tsx')).TerminalPane }));

/** Holds every task's open terminal, so that looking at something else does not end its shell. */
export function TerminalDock({ current }: { current: string | null }): ReactElement {
  const terminals = useTerminals();
  const tasks = useOverview((overview) => overview.tasks);
  return (
    <Suspense>
      {tasks
        .filter(({ id }) => terminals[id])
        .map((task) => (
          <TerminalPane key={task.id} task={task} current={task.id === current} open={terminals[task.id] === 'shown'} />
        ))}
    </Suspense>
  );
}
