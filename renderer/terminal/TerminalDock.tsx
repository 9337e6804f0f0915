import { useTask } from '../engine/store.ts';
import './terminal.css';
import { lazy, type ReactElement, Suspense } from 'react';
import { Splitter } from '../app/Splitter.tsx';
import { useDockVisibility } from './dock.ts';

const TerminalPane = lazy(async () => ({ default: (await import('./TerminalPane.tsx')).TerminalPane }));

/** Terminals and jobs live in the engine, so the dock renders only those of the current task, and only while shown. */
export function TerminalDock({ current }: { current: string | null }): ReactElement | null {
  const shown = useDockVisibility((terminals) => current !== null && terminals[current] === 'shown');
  const task = useTask(current);
  if (!shown || !task) return null;
  return (
    <Suspense>
      <Splitter pane="terminal" side="below" label="Height of the terminal" />
      <TerminalPane key={task.id} task={task} />
    </Suspense>
  );
}
