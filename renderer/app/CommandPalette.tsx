import { ChevronRight, MessageSquare } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { flushSync } from 'react-dom';
import { APP_COMMAND_ENTRIES } from '../../electron/protocol/desktop/app-commands.ts';
import { useTasks } from '../engine/store.ts';
import { SETTINGS_SECTIONS } from '../settings/sections.ts';
import { Dialog } from '../ui/Dialog.tsx';
import { formatFolderNames, formatTaskTitle } from '../ui/format.ts';
import { Listbox, useListbox } from '../ui/Listbox.tsx';
import { closeCommandDialog, currentTask, formatShortcut, runCommand } from './commands.ts';
import { type SettingsSection, showSettings, showTask } from './view.ts';

const MAX_SHOWN = 50;

interface Entry {
  key: string;
  label: string;
  detail: string;
  isTask?: boolean;
  run(): void;
}

export function CommandPalette(): ReactElement {
  const tasks = useTasks();
  const [text, setText] = useState('');
  const entries: Entry[] = [
    ...APP_COMMAND_ENTRIES.filter(
      ([name, { menu }]) => !['palette', 'rules'].includes(name) && (menu !== 'Task' || currentTask()),
    ).map(([key, { label, keys }]) => ({ key, label, detail: formatShortcut(keys ?? ''), run: () => runCommand(key) })),
    ...Object.entries(SETTINGS_SECTIONS).map(([key, label]) => ({
      ...{ key: `settings ${key}`, label, detail: 'Settings' },
      run: () => showSettings(key as SettingsSection),
    })),
    ...tasks.map((task) => ({
      ...{ key: task.id, label: formatTaskTitle(task), detail: formatFolderNames(task), isTask: true },
      run: () => showTask(task.id),
    })),
  ];
  const words = text.toLowerCase().split(/\s+/);
  const found = entries
    .filter(({ label, detail }) => words.every((word) => `${label} ${detail}`.toLowerCase().includes(word)))
    .slice(0, MAX_SHOWN);
  const listbox = useListbox(found.length, text, (index) => {
    // Closing the palette restores the previous focus, so it must happen before a command that moves the focus.
    flushSync(closeCommandDialog);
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
    <Dialog title="Command palette" onClose={closeCommandDialog}>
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
          <Listbox label="Matches" listbox={listbox} options={options} />
        ) : (
          <p className="muted">Nothing matches. To look inside chats, use the search above the task list.</p>
        )}
      </div>
    </Dialog>
  );
}
