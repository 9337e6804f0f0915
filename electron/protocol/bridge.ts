import type { Desktop } from './commands.ts';

/** The extensions of passive documents: the only results that the shell hands to another program. */
export const OPENABLE = [
  'pdf',
  'txt',
  'md',
  'csv',
  'png',
  'jpg',
  'gif',
  'webp',
  'xlsx',
  'docx',
  'pptx',
  'odt',
  'ods',
] as const;
export type Openable = (typeof OPENABLE)[number];

export function openableType(name: string): Openable | undefined {
  return OPENABLE.find((type) => name.toLowerCase().endsWith(`.${type}`));
}

/** Where a result was written, or a sentence that says why it was not. */
export type Delivery = { path: string } | { problem: string };

export type TerminalChoice = 'selectAll' | 'find';

/** All that the preload offers the page, as `window.guesthouse`. A browser has no bridge. */
export interface Bridge {
  desktop: Desktop;
  /**
   * Connects to the engine, starting it if need be, and ends any earlier connection. Resolves to null once messages
   * may be sent, or to a sentence that says why not.
   */
  connect(onMessage: (message: string) => void, onClose: () => void): Promise<string | null>;
  /** One JSON-RPC message. */
  send(message: string): void;
  /** When the newest backup was made, if a missing or damaged database keeps the engine from starting. Otherwise null. */
  backupOnOffer(): Promise<number | null>;
  /** Restores that backup. Resolves to null, or to a sentence that says why not. */
  restoreBackup(): Promise<string | null>;
  /** The system's folder picker. Null when it is cancelled. */
  pickFolder(): Promise<string | null>;
  /** Saves the task's version of a changed file where the user says, as a new file. Null when that is cancelled. */
  saveResult(task: string, name: string): Promise<Delivery | null>;
  /** Opens a temporary copy of it in the system's program for its type. */
  openResult(task: string, name: string): Promise<Delivery>;
  /** Asks the user, and opens a web address in their browser if they agree. */
  openLink(address: string): Promise<void>;
  /** Opens the forge's page for the task's pushed branch in the user's browser. Resolves to null, or to a sentence that says why not. */
  openPullRequest(task: string, folder: string): Promise<string | null>;
  /** Shows a terminal's menu. The shell copies and pastes by itself, and returns any other choice. */
  terminalMenu(selection: string): Promise<TerminalChoice | null>;
  /** Shows a port of the task's sandbox in an isolated window. Resolves to null, or to a sentence that says why not. */
  openPreview(task: string, port: number): Promise<string | null>;
}
