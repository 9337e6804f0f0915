import { ChevronRight, MessageSquare } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { flushSync } from 'react-dom';
import { ALL_COMMANDS } from '../../electron/protocol/commands.ts';
import { useOverview } from '../engine/store.ts';
import { Dialog } from '../kit/Dialog.tsx';
import { Options, usePicking } from '../kit/Options.tsx';
import { folderNames, titleOf } from '../kit/words.ts';
import { SECTIONS } from '../settings/sections.ts';
import { closeOpened, currentTask, keysFor, runCommand } from './commands.ts';
import { type Section, showSettings, showTask } from './view.ts';

const MOST_SHOWN = 50;

interface Entry {
  key: string;
  label: string;
  detail: string;
  isTask?: boolean;
  run(): void;
}

export function Palette(): ReactElement {
  const tasks = useOverview((overview) => overview.tasks);
  const [text, setText] = useState('');
  const entries: Entry[] = [
    ...ALL_COMMANDS.filter(
      ([name, { menu }]) => !['palette', 'rules'].includes(name) && (menu !== 'Task' || currentTask()),
    ).map(([key, { label, keys }]) => ({ key, label, detail: keysFor(keys ?? ''), run: () => runCommand(key) })),
    ...Object.entries(SECTIONS).map(([key, label]) => ({
      ...{ key: `settings ${key}`, label, detail: 'Settings' },
      run: () => showSettings(key as Section),
    })),
    ...tasks.map((task) => ({
      ...{ key: task.id, label: titleOf(task), detail: folderNames(task), isTask: true },
      run: () => showTask(task.id),
    })),
  ];
  const words = text.toLowerCase().split(/\s+/);
  const found = entries
    .filter(({ label, detail }) => words.every((word) => `${label} ${detail}`.toLowerCase().includes(word)))
    .slice(0, MOST_SHOWN);
  const listbox = usePicking(found.length, text, (index) => {
    // Closing the palette restores the previous focus, so it must happen before a command that moves the focus.
    flushSync(closeOpened);
    found[index]?.run();
  });

  const options = found.map(({ key, label, detail, isTask }) => ({
    key,
    content: (
      <>
        {isTask ? <MessageSquare className="muted" /> : <ChevronRight className="muted" />}
        <span className="clip grow">{label}</span>
        <span className="clip small muted">{detail}</span>
      </>
    ),
  }));
  return (
    <Dialog title="Command palette" onClose={closeOpened}>
      <div className="palette stack">
        <input
          className="input"
          role="combobox"
          aria-expanded={found.length > 0}
          aria-label="Command or task"
          placeholder="Type a command, a setting or a task's name…"
          data-initial
          value={text}
          onChange={(event) => setText(event.target.value)}
          onKeyDown={listbox.handleKey}
          {...listbox.inputProps}
        />
        {found.length > 0 ? (
          <Options label="Matches" listbox={listbox} options={options} />
        ) : (
          <p className="muted">Nothing matches. To look inside chats, use the search above the task list.</p>
        )}
      </div>
    </Dialog>
  );
}
