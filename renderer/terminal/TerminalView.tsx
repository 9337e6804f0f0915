import { RotateCw } from 'lucide-react';
import { type MouseEvent, type ReactElement, useEffect, useRef, useState } from 'react';
import type { Terminal } from '../../electron/protocol/jobs-and-terminals.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { toastOnFailure } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { useEngine } from '../engine/store.ts';
import { bridge } from '../engine/transport.ts';
import { Button } from '../ui/Button.tsx';
import { Spinner } from '../ui/Spinner.tsx';
import { attachTerminal } from './attach.ts';
import { chooseTab, showTab, useDockTabs } from './dock.ts';
import { FindBar } from './FindBar.tsx';
import { noteTerminalFocus, useFocusRequest } from './focus.ts';
import { OpenLinkDialog } from './OpenLinkDialog.tsx';
import { createScreen, type Screen } from './screen.ts';

interface Props {
  task: Task;
  terminal: Terminal;
  current: boolean;
  searching: boolean;
  /** Starts a search in the terminal with this number, or ends the search if given null. */
  onSearch(terminal: number | null): void;
}

export function TerminalView({ task, terminal, current, searching, onSearch }: Props): ReactElement {
  const { number, state, status, reason } = terminal;
  const element = useRef<HTMLDivElement>(null);
  const peer = useEngine((engine) => engine.peer);
  // If the chosen terminal has closed, the one shown in its place must not take keystrokes that were meant for it.
  const isChosen = useDockTabs(({ tabs }) => (tabs[task.id] ?? number) === number);
  const wantsFocus = useFocusRequest((request) => current && isChosen && request.task === task.id);
  const [screen, setScreen] = useState<Screen | null>(null);
  const [link, setLink] = useState<URL | null>(null);

  useEffect(() => {
    if (!element.current) return;
    const created = createScreen(element.current, {
      onFind: () => onSearch(number),
      onLink: (url) => (bridge ? toastOnFailure(bridge.openLink(url.href)) : setLink(url)),
    });
    setScreen(created);
    return created.dispose;
  }, [number, onSearch]);

  useEffect(() => {
    return screen && peer ? attachTerminal(peer, { task: task.id, terminal: number }, screen.terminal) : undefined;
  }, [screen, peer, task.id, number]);

  useEffect(() => {
    if (!screen || !wantsFocus) return;
    screen.terminal.focus();
    useFocusRequest.setState({ task: null });
  }, [screen, wantsFocus]);

  /** Shows the desktop app's context menu. A browser shows its own menu, which has Copy and Paste. */
  async function showMenu(event: MouseEvent): Promise<void> {
    if (!bridge || !screen) return;
    event.preventDefault();
    const choice = await bridge.terminalMenu(screen.terminal.getSelection());
    if (choice === 'selectAll') screen.terminal.selectAll();
    if (choice === 'find') onSearch(number);
  }

  /** Records this tab as the chosen one. Otherwise a terminal that another client opens would come to the front. */
  function onFocus(): void {
    chooseTab(task.id, number);
    noteTerminalFocus(task.id);
  }

  function restart(): void {
    toastOnFailure(call('terminal/restart', { task: task.id, terminal: number }));
    showTab(task.id, number);
  }

  function endSearch(): void {
    onSearch(null);
    screen?.terminal.focus();
  }

  return (
    <div className={`terminal-panel ${current ? '' : 'behind'}`} role="tabpanel" aria-label={`Terminal ${number}`}>
      {searching && screen && <FindBar screen={screen} onClose={endSearch} />}
      {/* biome-ignore lint/a11y/noStaticElementInteractions: the event comes from xterm's own text box */}
      <div ref={element} className="terminal-screen" onContextMenu={showMenu} onFocus={onFocus} />
      {state === 'starting' && (
        <p className="terminal-starting row small muted" role="status">
          <Spinner />
          {task.sandbox.progress ?? 'Starting…'}
        </p>
      )}
      {state === 'ended' && (
        <div className="terminal-ending row small">
          <p className="grow" role="status">
            {reason ? escapeLine(reason) : `The shell ended${status ? ` with status ${status}` : ''}.`}
          </p>
          <Button className="small" icon={RotateCw} disabled={!peer} singleClick onClick={restart}>
            Restart
          </Button>
        </div>
      )}
      {link && <OpenLinkDialog url={link} onClose={() => setLink(null)} />}
    </div>
  );
}
