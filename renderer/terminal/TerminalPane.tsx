import { ChevronDown, Plus, Search } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { Task } from '../../electron/protocol/task.ts';
import { useEngine } from '../engine/store.ts';
import { Button } from '../ui/Button.tsx';
import { hideDock, openTerminal, useDockTabs } from './dock.ts';
import { Jobs } from './Jobs.tsx';
import { TerminalTabs } from './TerminalTabs.tsx';
import { TerminalView } from './TerminalView.tsx';

export function TerminalPane({ task }: { task: Task }): ReactElement {
  const online = useEngine((state) => state.peer !== null);
  const chosen = useDockTabs((dock) => dock.tabs[task.id]);
  const [searched, setSearched] = useState<number | null>(null);
  // This is set when the connection drops while terminals are open. If they are gone afterwards, they ended with the
  // engine.
  const [lost, setLost] = useState(false);
  if (task.terminals.length > 0 && lost === online) setLost(!online);

  const terminal = task.terminals.find(({ number }) => number === chosen) ?? task.terminals.at(-1);
  const tab = chosen === 'jobs' ? chosen : terminal?.number;

  return (
    <section className="terminal-pane" aria-label="Terminal">
      <header className="row small">
        <TerminalTabs task={task} current={tab} />
        <Button
          variant="quiet"
          icon={Plus}
          label="New terminal"
          disabled={!online}
          singleClick
          onClick={() => openTerminal(task.id)}
        />
        <span className="grow" />
        {typeof tab === 'number' && (
          <Button
            variant="quiet"
            icon={Search}
            label="Find"
            aria-pressed={searched === tab}
            onClick={() => setSearched(searched === tab ? null : tab)}
          />
        )}
        <Button variant="quiet" icon={ChevronDown} label="Hide the terminal" onClick={() => hideDock(task.id)} />
      </header>
      <div className="terminal-panels">
        {task.terminals.map((each) => (
          <TerminalView
            key={each.number}
            task={task}
            terminal={each}
            current={each.number === tab}
            searching={each.number === searched}
            onSearch={setSearched}
          />
        ))}
        {tab === 'jobs' && <Jobs task={task} />}
        {tab === undefined && (
          <div className="terminal-panel terminal-none">
            <p className="muted">{lost ? 'The shell ended when the connection was lost.' : 'No terminal is open.'}</p>
            <Button disabled={!online} singleClick onClick={() => openTerminal(task.id)}>
              Open a terminal
            </Button>
          </div>
        )}
      </div>
    </section>
  );
}
