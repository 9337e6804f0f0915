import { flushSync } from 'react-dom';
import { create } from 'zustand';
import { ALL_COMMANDS, COMMANDS, type CommandName } from '../../electron/protocol/commands.ts';
import { exportMarkdown } from '../../electron/protocol/export.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { leaveWholeWindow, showReview } from '../changes/showReview.ts';
import { call } from '../engine/connection.ts';
import { useEngine } from '../engine/store.ts';
import { bridge } from '../engine/transport.ts';
import { download } from '../kit/download.ts';
import { titleOf } from '../kit/words.ts';
import type { UpkeepStep } from '../tasks/Upkeep.tsx';
import { leaveTerminal } from '../terminal/keyboard.ts';
import { toggleTerminal } from '../terminal/terminals.ts';
import { toast, toastOnFailure } from './Toast.tsx';
import { showSettings, showTask, showTrash, useView } from './view.ts';

const IS_MAC = navigator.platform.startsWith('Mac');

/** Holds the dialog that a command has opened, and the path of a dropped folder for the Folders dialog. */
export const useOpened = create<{
  dialog: 'palette' | 'folders' | 'rename' | 'remove' | UpkeepStep | null;
  dropped?: string;
}>(() => ({
  dialog: null,
}));

export function closeOpened(): void {
  useOpened.setState({ dialog: null, dropped: undefined });
}

export function currentTask(): Task | undefined {
  const { page, task } = useView.getState();
  return page === 'task' ? useEngine.getState().overview.value?.tasks.find(({ id }) => id === task) : undefined;
}

function focus(selector: string): void {
  flushSync(leaveWholeWindow);
  const element = document.querySelector<HTMLElement>(selector);
  if (element && !element.matches('input, textarea')) element.tabIndex = -1;
  element?.focus();
}

async function exportTask(task: Task): Promise<void> {
  const markdown = await exportMarkdown(await call('task/read', { task: task.id }));
  const name = titleOf(task)
    .replace(/[^\p{L}\p{N} -]/gu, '')
    .slice(0, 60)
    .trim();
  download(`${name || 'task'}.md`, new Blob([markdown]));
}

type OfTask = { [N in CommandName]: (typeof COMMANDS)[N]['menu'] extends 'Task' ? N : never }[CommandName];

const ANYWHERE: Record<Exclude<CommandName, OfTask>, () => void> = {
  newTask: () => {
    leaveTerminal();
    showTask(null);
  },
  search: () => {
    useView.setState({ sidebarHidden: false });
    focus('.task-search input');
  },
  settings: () => useView.setState({ page: 'settings' }),
  palette: () => useOpened.setState({ dialog: 'palette' }),
  // The panel takes the focus, never a card's button, so that the next key press cannot decide an approval.
  approvals: () => focus('.approvals'),
  sidebar: () => useView.setState(({ sidebarHidden }) => ({ sidebarHidden: !sidebarHidden })),
  rules: () => showSettings('rules'),
  audit: () => useView.setState({ page: 'audit' }),
  trash: showTrash,
};

const FOR_A_TASK: Record<OfTask, (task: Task) => unknown> = {
  message: () => focus('.composer textarea'),
  review: ({ id }) => showReview(id),
  terminal: ({ id }) => toggleTerminal(id),
  stop: ({ id }) => call('task/stop', { task: id }),
  folders: () => useOpened.setState({ dialog: 'folders' }),
  rename: () => useOpened.setState({ dialog: 'rename' }),
  export: exportTask,
  fork: () => useOpened.setState({ dialog: 'fork' }),
  keep: () => useOpened.setState({ dialog: 'keep' }),
  repair: () => useOpened.setState({ dialog: 'repair' }),
  reset: () => useOpened.setState({ dialog: 'reset' }),
  archive: ({ id, archived }) => call('task/archive', { task: id, archived: !archived }),
  remove: () => useOpened.setState({ dialog: 'remove' }),
};

function isOfTask(name: CommandName): name is OfTask {
  return COMMANDS[name].menu === 'Task';
}

export function runCommand(name: CommandName): void {
  const task = currentTask();
  if (!isOfTask(name)) ANYWHERE[name]();
  else if (!task) toast('Open a task first.');
  else toastOnFailure(Promise.resolve(FOR_A_TASK[name](task)));
}

/** Formats a shortcut the way that the keys are labelled on this computer. */
export function keysFor(keys: string): string {
  if (!IS_MAC) return keys.replace('CmdOrCtrl', 'Ctrl');
  return keys.replace('CmdOrCtrl+', '⌘').replace('Ctrl+', '⌃').replace('Shift+', '⇧');
}

function commandFor(event: KeyboardEvent): CommandName | undefined {
  const modifiers = `${event.metaKey ? 'Cmd+' : ''}${event.ctrlKey ? 'Ctrl+' : ''}${event.shiftKey ? 'Shift+' : ''}`;
  // On a keyboard layout without Latin letters, a key is identified by its position.
  const key = /^[ -~]$/.test(event.key)
    ? event.key.toUpperCase()
    : event.code.replace(/^Key/, '').replace('Backquote', '`');
  const forPlatform = (keys: string): string => keys.replace('CmdOrCtrl', IS_MAC ? 'Cmd' : 'Ctrl');
  return event.altKey
    ? undefined
    : ALL_COMMANDS.find(([, { keys }]) => keys && forPlatform(keys) === modifiers + key)?.[0];
}

export function listenForCommands(): void {
  const run = (name: CommandName): void => {
    if (!document.querySelector('dialog[open]')) runCommand(name);
  };
  bridge?.desktop.listen(run, showTask);
  const onKey = (event: KeyboardEvent): void => {
    const name = commandFor(event);
    // In a terminal, Ctrl with a letter belongs to the shell.
    const isForShell = (event.target as Element).closest?.('.xterm') && event.ctrlKey && !event.shiftKey;
    if (!name || (isForShell && name !== 'terminal')) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat) run(name);
  };
  window.addEventListener('keydown', onKey, true);
}
