import { X } from 'lucide-react';
import { type KeyboardEvent, type ReactElement, useEffect, useId, useRef, useState } from 'react';
import type { Terminal } from '../../electron/protocol/jobs-and-terminals.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { toastOnFailure } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { Button } from '../ui/Button.tsx';
import { ConfirmDialog } from '../ui/Dialog.tsx';
import { UntrustedLine } from '../ui/UntrustedText.tsx';
import { hideDock, showTab, type Tab } from './dock.ts';

const KEY_STEPS: Record<string, number> = { ArrowLeft: -1, ArrowRight: 1 };

export function TerminalTabs({ task, current }: { task: Task; current: Tab | undefined }): ReactElement {
  const list = useRef<HTMLDivElement>(null);
  const id = useId();
  const [closing, setClosing] = useState<Terminal | null>(null);
  const running = task.jobs.filter(({ state }) => state === 'running').length;
  const tabs: Tab[] = task.terminals.map(({ number }) => number);
  if (task.jobs.length > 0 || current === 'jobs') tabs.unshift('jobs');

  useEffect(() => {
    if (current) list.current?.querySelector('.current')?.scrollIntoView({ block: 'nearest', inline: 'nearest' });
  }, [current]);

  async function close({ number }: Terminal): Promise<void> {
    const closed = call('terminal/close', { task: task.id, terminal: number });
    if (task.terminals.length === 1 && current !== 'jobs') hideDock(task.id);
    await closed;
  }

  function move({ key }: KeyboardEvent, from: Tab): void {
    const index = tabs.indexOf(from) + (KEY_STEPS[key] ?? Number.NaN);
    if (tabs[index] === undefined) return;
    showTab(task.id, tabs[index], false);
    list.current?.querySelectorAll<HTMLElement>('[role=tab]')[index]?.focus();
  }

  const tabProps = (tab: Tab) =>
    ({
      id: id + tab,
      role: 'tab',
      'aria-selected': tab === current,
      onClick: () => showTab(task.id, tab),
      onKeyDown: (event: KeyboardEvent) => move(event, tab),
    }) as const;

  return (
    <>
      <div ref={list} className="terminal-tabs">
        {/* A tablist may contain only tabs, but each has a close button beside it, so `aria-owns` links them. */}
        <div role="tablist" aria-label="Terminals and jobs" aria-owns={tabs.map((tab) => id + tab).join(' ')} />
        {tabs[0] === 'jobs' && (
          <div className={`terminal-tab ${current === 'jobs' ? 'current' : ''}`}>
            <button type="button" {...tabProps('jobs')}>
              Jobs {running > 0 && <span className="tag good">{running}</span>}
            </button>
          </div>
        )}
        {task.terminals.map((terminal) => (
          <div key={terminal.number} className={`terminal-tab ${terminal.number === current ? 'current' : ''}`}>
            <button type="button" {...tabProps(terminal.number)}>
              <span className="muted">{terminal.number}</span>{' '}
              {terminal.state === 'ended' ? 'Ended' : escapeLine(terminal.program ?? 'Shell')}
            </button>
            <Button
              variant="quiet"
              icon={X}
              className="small"
              singleClick
              label={`Close terminal ${terminal.number}`}
              onClick={() => (terminal.program ? setClosing(terminal) : toastOnFailure(close(terminal)))}
            />
          </div>
        ))}
      </div>
      {closing && (
        <ConfirmDialog
          title="Close this terminal?"
          verb="Close terminal"
          onConfirm={() => close(closing)}
          onClose={() => setClosing(null)}
        >
          <p>
            <UntrustedLine text={closing.program ?? ''} /> is running in it, and will be ended.
          </p>
        </ConfirmDialog>
      )}
    </>
  );
}
