import { flushSync } from 'react-dom';
import { create } from 'zustand';
import {
  APP_COMMAND_ENTRIES,
  APP_COMMANDS,
  type AppCommandName,
} from '../../electron/protocol/desktop/app-commands.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { exportMarkdown } from '../../electron/protocol/text/chat-export.ts';
import { leaveFullWindow, showReview } from '../changes/showReview.ts';
import { call } from '../engine/connection.ts';
import { useEngine } from '../engine/store.ts';
import { bridge } from '../engine/transport.ts';
import { showNewSchedule, showSchedules } from '../schedules/navigation.ts';
import type { MaintenanceStep } from '../tasks/MaintenanceDialog.tsx';
import { toggleTerminal } from '../terminal/dock.ts';
import { releaseTerminalFocus } from '../terminal/focus.ts';
import { download } from '../ui/download.ts';
import { formatTaskTitle } from '../ui/format.ts';
import { toast, toastOnFailure } from './Toast.tsx';
import { showInbox, showSettings, showTask, showTrash, useView } from './view.ts';

const IS_MAC = navigator.platform.startsWith('Mac');

type CommandDialog = 'palette' | 'folders' | 'rename' | 'remove' | MaintenanceStep;

/** Holds the dialog that a command has opened, and the path of a dropped folder for the Folders dialog. */
export const useCommandDialog = create<{
  dialog: CommandDialog | null;
  dropped?: string;
}>(() => ({
  dialog: null,
}));

function opensDialog(dialog: CommandDialog): () => void {
  return () => useCommandDialog.setState({ dialog });
}

export function closeCommandDialog(): void {
  useCommandDialog.setState({ dialog: null, dropped: undefined });
}

export function currentTask(): Task | undefined {
  const { page, task } = useView.getState();
  return page === 'task' ? useEngine.getState().overview.value?.tasks.find(({ id }) => id === task) : undefined;
}

function focus(selector: string): void {
  flushSync(leaveFullWindow);
  const element = document.querySelector<HTMLElement>(selector);
  if (element && !element.matches('input, textarea')) element.tabIndex = -1;
  element?.focus();
}

function goToApprovals(): void {
  const open = currentTask()?.id;
  // The panel takes the focus, never a card's button, so that the next key press cannot decide an approval.
  if (useEngine.getState().overview.value?.approvals.some(({ task }) => task === open)) focus('.approvals');
  else showInbox();
}

async function exportTask(task: Task): Promise<void> {
  const markdown = await exportMarkdown(await call('task/read', { task: task.id }));
  const name = formatTaskTitle(task)
    .replace(/[^\p{L}\p{N} -]/gu, '')
    .slice(0, 60)
    .trim();
  download(`${name || 'task'}.md`, new Blob([markdown]));
}

type TaskCommand = {
  [N in AppCommandName]: (typeof APP_COMMANDS)[N]['menu'] extends 'Task' ? N : never;
}[AppCommandName];

const GLOBAL_COMMANDS: Record<Exclude<AppCommandName, TaskCommand>, () => void> = {
  newTask: () => {
    releaseTerminalFocus();
    showTask(null);
  },
  newSchedule: () => showNewSchedule(),
  search: () => {
    useView.setState({ sidebarHidden: false });
    focus('.task-search input');
  },
  settings: () => useView.setState({ page: 'settings' }),
  inbox: () => showInbox(),
  palette: opensDialog('palette'),
  approvals: goToApprovals,
  sidebar: () => useView.setState(({ sidebarHidden }) => ({ sidebarHidden: !sidebarHidden })),
  schedules: showSchedules,
  rules: () => showSettings('rules'),
  audit: () => useView.setState({ page: 'audit' }),
  trash: showTrash,
};

const TASK_COMMANDS: Record<TaskCommand, (task: Task) => unknown> = {
  message: () => focus('.composer textarea'),
  review: ({ id }) => showReview(id),
  terminal: ({ id }) => toggleTerminal(id),
  stop: ({ id }) => call('task/stop', { task: id }),
  folders: opensDialog('folders'),
  rename: opensDialog('rename'),
  export: exportTask,
  fork: opensDialog('fork'),
  repeat: ({ id }) => showNewSchedule(id),
  keep: opensDialog('keep'),
  repair: opensDialog('repair'),
  reset: opensDialog('reset'),
  archive: ({ id, archived }) => call('task/archive', { task: id, archived: !archived }),
  remove: opensDialog('remove'),
};

function isTaskCommand(name: AppCommandName): name is TaskCommand {
  return APP_COMMANDS[name].menu === 'Task';
}

export function runCommand(name: AppCommandName): void {
  const task = currentTask();
  if (!isTaskCommand(name)) GLOBAL_COMMANDS[name]();
  else if (!task) toast('Open a task first.');
  else toastOnFailure(Promise.resolve(TASK_COMMANDS[name](task)));
}

/** Formats a shortcut the way that the keys are labelled on this computer. */
export function formatShortcut(keys: string): string {
  if (!IS_MAC) return keys.replace('CmdOrCtrl', 'Ctrl');
  return keys.replace('CmdOrCtrl+', '⌘').replace('Ctrl+', '⌃').replace('Shift+', '⇧');
}

function findCommandForKey(event: KeyboardEvent): AppCommandName | undefined {
  const modifiers = `${event.metaKey ? 'Cmd+' : ''}${event.ctrlKey ? 'Ctrl+' : ''}${event.shiftKey ? 'Shift+' : ''}`;
  // On a keyboard layout without Latin letters, a key is identified by its position.
  const key = /^[ -~]$/.test(event.key)
    ? event.key.toUpperCase()
    : event.code.replace(/^Key/, '').replace('Backquote', '`');
  const forPlatform = (keys: string): string => keys.replace('CmdOrCtrl', IS_MAC ? 'Cmd' : 'Ctrl');
  return event.altKey
    ? undefined
    : APP_COMMAND_ENTRIES.find(([, { keys }]) => keys && forPlatform(keys) === modifiers + key)?.[0];
}

export function listenForCommands(): void {
  const run = (name: AppCommandName): void => {
    if (!document.querySelector('dialog[open]')) runCommand(name);
  };
  bridge?.desktop.listen(run, showInbox);
  const onKey = (event: KeyboardEvent): void => {
    const name = findCommandForKey(event);
    // In a terminal, Ctrl with a letter belongs to the shell.
    const isForShell = (event.target as Element).closest?.('.xterm') && event.ctrlKey && !event.shiftKey;
    if (!name || (isForShell && name !== 'terminal')) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat) run(name);
  };
  window.addEventListener('keydown', onKey, true);
}
