import { create } from 'zustand';
import { createJSONStorage, persist } from 'zustand/middleware';
import type { Theme } from '../../electron/protocol/commands.ts';
import { DEFAULT_MODE, type Mode } from '../../electron/protocol/modes.ts';
import type { Folder } from '../../electron/protocol/task.ts';

export type Page = 'task' | 'settings' | 'audit' | 'trash';
export type Section =
  'models' | 'projects' | 'rules' | 'mcp' | 'credentials' | 'sandbox' | 'isolation' | 'storage' | 'window';

/** What belongs to this window alone. It survives a reload, and lasting.ts keeps some of it through a restart. */
export interface View {
  page: Page;
  section: Section;
  /** Null, or a task that is gone, shows the form for a new one. */
  task: string | null;
  /** Unsent text, by task or NEW_TASK. */
  drafts: Record<string, string>;
  newFolders: Omit<Folder, 'name'>[];
  newMode: Mode;
  /** Never full access, which is chosen anew for each task. */
  newIsolation: 'vm' | 'fence';
  /** In pixels, by pane, for those that the user has resized. */
  sizes: Record<string, number | undefined>;
  sidebarHidden: boolean;
  theme: Theme;
  /** What the engine kept has been read. */
  restored: boolean;
}

export const NEW_TASK = '';

const INITIAL: View = {
  page: 'task',
  section: 'models',
  task: null,
  drafts: {},
  newFolders: [],
  newMode: DEFAULT_MODE,
  newIsolation: 'vm',
  sizes: {},
  sidebarHidden: false,
  theme: 'system',
  restored: false,
};

const storage = createJSONStorage<View>(() => ({
  getItem: (key) => sessionStorage.getItem(key),
  removeItem: (key) => sessionStorage.removeItem(key),
  setItem(key, value) {
    try {
      sessionStorage.setItem(key, value);
    } catch {
      // A draft too large to store is still kept in memory.
    }
  },
}));

export const useView = create<View>()(persist(() => INITIAL, { name: 'view', storage }));

export function showTask(task: string | null): void {
  useView.setState({ page: 'task', task });
}

export function showSettings(section: Section): void {
  useView.setState({ page: 'settings', section });
}

export function showTrash(): void {
  useView.setState({ page: 'trash' });
}

export function setDraft(key: string, text: string): void {
  useView.setState(({ drafts }) => ({ drafts: { ...drafts, [key]: text } }));
}

/** Removes what was sent from a draft, and keeps what has been typed since. */
export function clearSent(key: string, sent: string): void {
  const draft = useView.getState().drafts[key] ?? '';
  if (draft.startsWith(sent)) setDraft(key, draft.slice(sent.length));
}
