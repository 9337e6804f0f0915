import { create } from 'zustand';
import { createJSONStorage, persist } from 'zustand/middleware';
import type { Theme } from '../../electron/protocol/desktop/app-commands.ts';
import { DEFAULT_MODE, type Mode } from '../../electron/protocol/modes.ts';
import type { Folder, Isolation, TaskAgent } from '../../electron/protocol/task.ts';

export type Page = 'task' | 'inbox' | 'schedules' | 'settings' | 'audit' | 'trash';
export type SettingsSection =
  | 'models'
  | 'agents'
  | 'instructions'
  | 'projects'
  | 'rules'
  | 'mcp'
  | 'search'
  | 'credentials'
  | 'hook'
  | 'sandbox'
  | 'isolation'
  | 'storage'
  | 'window';

/** What the Schedules page shows. `from` is the id of a task to repeat. */
export type SchedulesPlace =
  { kind: 'list' } | { kind: 'new'; from?: string } | { kind: 'details' | 'edit'; id: string };

/**
 * State that belongs to this window alone. It survives a reload, and persistView.ts keeps part of it across restarts.
 */
export interface View {
  page: Page;
  section: SettingsSection;
  /** The selected task. If this is null or the task no longer exists, the form for a new task is shown. */
  task: string | null;
  /** The inbox marks the items of this task or schedule, which is where a notification or a link has led. */
  inboxMark: string | null;
  schedules: SchedulesPlace;
  newFolders: Omit<Folder, 'name'>[];
  /** The agent of the next new task, or null for Guesthouse's own. */
  newAgent: TaskAgent | null;
  newMode: Mode;
  /** Whether the next new task plans first. */
  newPlanning: boolean;
  /** This is never full access, which the user must choose again for each task. */
  newIsolation: Isolation;
  /** The size in pixels of each pane that the user has resized. */
  sizes: Record<string, number | undefined>;
  sidebarHidden: boolean;
  theme: Theme;
  /** Whether this window has taken over the layout that was saved in the engine, now or before a reload. */
  hasLayout: boolean;
  /** Whether the state that was saved in the engine has been loaded since the last reload. */
  restored: boolean;
}

const INITIAL: View = {
  page: 'task',
  section: 'models',
  task: null,
  inboxMark: null,
  schedules: { kind: 'list' },
  newFolders: [],
  newAgent: null,
  newMode: DEFAULT_MODE,
  newPlanning: false,
  newIsolation: 'vm',
  sizes: {},
  sidebarHidden: false,
  theme: 'system',
  hasLayout: false,
  restored: false,
};

const storage = createJSONStorage<View>(() => ({
  getItem: (key) => sessionStorage.getItem(key),
  removeItem: (key) => sessionStorage.removeItem(key),
  setItem(key, value) {
    try {
      sessionStorage.setItem(key, value);
    } catch {
      // What cannot be stored is still kept in memory.
    }
  },
}));

export const useView = create<View>()(
  persist(() => INITIAL, { name: 'view', storage, partialize: (view) => ({ ...view, restored: false }) }),
);

export function showTask(task: string | null): void {
  useView.setState({ page: 'task', task });
}

/** `mark` is the id of a task or a schedule. */
export function showInbox(mark: string | null = null): void {
  useView.setState({ page: 'inbox', inboxMark: mark });
}

export function showSettings(section: SettingsSection): void {
  useView.setState({ page: 'settings', section });
}

export function showTrash(): void {
  useView.setState({ page: 'trash' });
}
