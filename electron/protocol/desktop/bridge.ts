import type { DesktopBridge } from './app-commands.ts';

/** The shell opens a result in another program only if it has one of these extensions of passive documents. */
const OPENABLE_EXTENSIONS = [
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
export type OpenableExtension = (typeof OPENABLE_EXTENSIONS)[number];

export function findOpenableExtension(name: string): OpenableExtension | undefined {
  return OPENABLE_EXTENSIONS.find((type) => name.toLowerCase().endsWith(`.${type}`));
}

/** The shell answers with the path where it wrote a file, or with a sentence that says why it did not. */
export type SaveOutcome = { path: string } | { problem: string };

export type TerminalMenuChoice = 'selectAll' | 'find';

/** The preload script exposes this to the page as `window.guesthouse`. A browser has no bridge. */
export interface ShellBridge {
  desktop: DesktopBridge;
  /**
   * Connects to the engine, starting it if necessary, and closes any earlier connection. Resolves to null once messages
   * may be sent, or to an error message.
   */
  connect(onMessage: (message: string) => void, onClose: () => void): Promise<string | null>;
  /** Sends one JSON-RPC message. */
  send(message: string): void;
  /**
   * Returns the time of the newest backup if a missing or damaged database keeps the engine from starting, or else
   * null.
   */
  backupOnOffer(): Promise<number | null>;
  /** Restores the newest backup. Resolves to null, or to an error message. */
  restoreBackup(): Promise<string | null>;
  /** Shows the system's folder picker. Resolves to null if the user cancels. */
  pickFolder(): Promise<string | null>;
  /**
   * Saves the task's version of a changed file as a new file, where the user chooses. Resolves to null if they cancel.
   */
  saveResult(task: string, name: string): Promise<SaveOutcome | null>;
  /** Opens a temporary copy of the task's version of a file in the system's program for its type. */
  openResult(task: string, name: string): Promise<SaveOutcome>;
  /** Asks the user, and opens a web address in their browser if they agree. */
  openLink(address: string, purpose?: 'sign-in'): Promise<void>;
  /**
   * Opens the pull request page of the task's pushed branch in the user's browser. Resolves to null, or to an error
   * message.
   */
  openPullRequest(task: string, folder: string): Promise<string | null>;
  /** Shows a terminal's context menu. The shell carries out copy and paste itself, and returns any other choice. */
  terminalMenu(selection: string): Promise<TerminalMenuChoice | null>;
  /** Shows a port of the task's sandbox in an isolated window. Resolves to null, or to an error message. */
  openPreview(task: string, port: number): Promise<string | null>;
}
