import type { Terminal } from '@xterm/xterm';
import { ChevronDown, RotateCw, X } from 'lucide-react';
import { type ReactElement, useEffect, useRef, useState } from 'react';
import type { Peer } from '../../electron/protocol/peer.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { visible } from '../../electron/protocol/visible.ts';
import { useEngine } from '../engine/store.ts';
import { Button } from '../kit/Button.tsx';
import { Trouble } from '../kit/Callout.tsx';
import { Spinner } from '../kit/Spinner.tsx';
import { createScreen } from './screen.ts';
import { attachShell, type ShellStatus } from './shell.ts';
import { closeTerminal, toggleTerminal } from './terminals.ts';

const LOST: ShellStatus = { state: 'failed', message: 'The shell ended when the connection was lost.' };

function describe(status: ShellStatus, task: Task): string {
  if (status.state === 'starting') return task.sandbox.progress ?? 'Starting…';
  if (status.state === 'ended') return `The shell ended${status.status ? ` with status ${status.status}` : ''}`;
  return status.state === 'running' ? "In the agent's sandbox" : '';
}

interface Props {
  task: Task;
  /** Its task is the one on show. */
  current: boolean;
  open: boolean;
}

export function TerminalPane({ task, current, open }: Props): ReactElement {
  const element = useRef<HTMLDivElement>(null);
  const peer = useEngine((state) => state.peer);
  const [terminal, setTerminal] = useState<Terminal | null>(null);
  // A new object starts a new shell. A reconnect does not: only the user may cause a boot.
  const [run, setRun] = useState<{ peer: Peer | null }>({ peer });
  const [reported, setReported] = useState<ShellStatus>({ state: 'starting' });
  const status = peer && run.peer === peer ? reported : LOST;

  useEffect(() => {
    if (!element.current) return;
    const screen = createScreen(element.current);
    setTerminal(screen.terminal);
    return screen.dispose;
  }, []);

  useEffect(() => {
    return terminal && run.peer ? attachShell(run.peer, task.id, terminal, setReported) : undefined;
  }, [terminal, run, task.id]);

  useEffect(() => {
    if (open) terminal?.focus();
  }, [terminal, open]);

  function restart(): void {
    terminal?.reset();
    terminal?.focus();
    setRun({ peer });
  }

  return (
    <section className="terminal-pane" aria-label="Terminal" hidden={!current || !open}>
      <header className="row small">
        <h2>Terminal</h2>
        {status.state === 'starting' && <Spinner />}
        <span className="grow clip muted" role="status">
          {describe(status, task)}
        </span>
        {(status.state === 'ended' || status.state === 'failed') && (
          <Button look="quiet" icon={RotateCw} disabled={!peer} onClick={restart}>
            Restart
          </Button>
        )}
        <Button look="quiet" icon={ChevronDown} label="Hide the terminal" onClick={() => toggleTerminal(task.id)} />
        <Button look="quiet" icon={X} label="End the shell" onClick={() => closeTerminal(task.id)} />
      </header>
      <Trouble error={status.state === 'failed' ? visible(status.message) : null} />
      <div ref={element} className="terminal-screen" />
    </section>
  );
}
