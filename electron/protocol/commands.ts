export interface CommandTerms {
  label: string;
  menu: 'File' | 'View' | 'Task';
  /** In Electron's spelling. */
  keys?: string;
}

/** What the menus, the shortcuts and the palette offer. None of them decides an approval or applies a change. */
export const COMMANDS = {
  newTask: { label: 'New task', menu: 'File', keys: 'CmdOrCtrl+N' },
  search: { label: 'Search tasks', menu: 'File', keys: 'CmdOrCtrl+Shift+K' },
  settings: { label: 'Settings', menu: 'File', keys: 'CmdOrCtrl+,' },
  palette: { label: 'Command palette', menu: 'View', keys: 'CmdOrCtrl+K' },
  approvals: { label: 'Go to approvals', menu: 'View', keys: 'CmdOrCtrl+Shift+A' },
  sidebar: { label: 'Show or hide the task list', menu: 'View', keys: 'CmdOrCtrl+B' },
  rules: { label: 'Rules', menu: 'View' },
  audit: { label: 'Audit log', menu: 'View' },
  trash: { label: 'Trash', menu: 'View' },
  message: { label: 'Write a message', menu: 'Task', keys: 'CmdOrCtrl+L' },
  review: { label: 'Review changes', menu: 'Task', keys: 'CmdOrCtrl+Shift+D' },
  terminal: { label: 'Show or hide the terminal', menu: 'Task', keys: 'Ctrl+`' },
  stop: { label: 'Stop the agent', menu: 'Task', keys: 'CmdOrCtrl+.' },
  folders: { label: 'Folders…', menu: 'Task' },
  rename: { label: 'Rename…', menu: 'Task' },
  export: { label: 'Export as Markdown…', menu: 'Task' },
  fork: { label: 'Fork…', menu: 'Task' },
  keep: { label: 'Keep as starting point…', menu: 'Task' },
  repair: { label: 'Repair…', menu: 'Task' },
  reset: { label: 'Reset…', menu: 'Task' },
  archive: { label: 'Archive or bring back', menu: 'Task' },
  remove: { label: 'Remove…', menu: 'Task' },
} as const satisfies Record<string, CommandTerms>;

export type CommandName = keyof typeof COMMANDS;

export const ALL_COMMANDS = Object.entries(COMMANDS) as [CommandName, CommandTerms][];

export const THEMES = { system: 'Like the system', light: 'Light', dark: 'Dark' };
export type Theme = keyof typeof THEMES;

/** Something that the user should hear of while they are in another window. */
export interface News {
  task: string;
  title: string;
  body: string;
}

/** The part of the bridge that makes the page a desktop app. */
export interface Desktop {
  /** The menus' commands, and clicks on a notification. */
  listen(onCommand: (name: CommandName) => void, onTask: (task: string) => void): void;
  /** The number of waiting decisions, for the dock. News is shown only while the window is not in front. */
  attend(waiting: number, news: News | null): void;
  setTheme(theme: Theme): void;
  /** Of a file or folder that was dropped. */
  pathOf(file: unknown): string;
}
