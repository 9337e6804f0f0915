export interface AppCommand {
  label: string;
  menu: 'File' | 'View' | 'Task';
  /** The shortcut is written as an Electron accelerator. */
  keys?: string;
}

/** The menus, shortcuts and palette offer these commands. None of them decides an approval or applies a change. */
export const APP_COMMANDS = {
  newTask: { label: 'New task', menu: 'File', keys: 'CmdOrCtrl+N' },
  newSchedule: { label: 'New schedule', menu: 'File' },
  search: { label: 'Search tasks', menu: 'File', keys: 'CmdOrCtrl+Shift+K' },
  settings: { label: 'Settings', menu: 'File', keys: 'CmdOrCtrl+,' },
  palette: { label: 'Command palette', menu: 'View', keys: 'CmdOrCtrl+K' },
  inbox: { label: 'Inbox', menu: 'View', keys: 'CmdOrCtrl+I' },
  approvals: { label: 'Go to approvals', menu: 'View', keys: 'CmdOrCtrl+Shift+A' },
  sidebar: { label: 'Show or hide the task list', menu: 'View', keys: 'CmdOrCtrl+B' },
  schedules: { label: 'Schedules', menu: 'View' },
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
  repeat: { label: 'Repeat this on a schedule…', menu: 'Task' },
  keep: { label: 'Keep as starting point…', menu: 'Task' },
  repair: { label: 'Repair…', menu: 'Task' },
  reset: { label: 'Reset…', menu: 'Task' },
  archive: { label: 'Archive or bring back', menu: 'Task' },
  remove: { label: 'Remove…', menu: 'Task' },
} as const satisfies Record<string, AppCommand>;

export type AppCommandName = keyof typeof APP_COMMANDS;

export const APP_COMMAND_ENTRIES = Object.entries(APP_COMMANDS) as [AppCommandName, AppCommand][];

export const THEMES = { system: 'Like the system', light: 'Light', dark: 'Dark' };
export type Theme = keyof typeof THEMES;

/** The app shows this as a system notification while the user is in another window. */
export interface DesktopNotice {
  /** This is the id of the task or the schedule whose items the inbox marks after a click. */
  subject: string;
  title: string;
  body: string;
}

/** This part of the bridge connects the page to the desktop: menus, notifications, the theme and dropped files. */
export interface DesktopBridge {
  /** Registers the listeners for menu commands and for clicks on a notification or on the tray's inbox. */
  listen(onCommand: (name: AppCommandName) => void, onNotice: (subject: string | null) => void): void;
  /**
   * Shows the number of items in the inbox on the dock icon. The notice is shown only while the window is not in front.
   */
  notifyUser(count: number, news: DesktopNotice | null): void;
  setTheme(theme: Theme): void;
  /** Returns the path of a dropped file or folder. */
  getDroppedPath(file: unknown): string;
}
