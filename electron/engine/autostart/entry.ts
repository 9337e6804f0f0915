import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { replaceFileSync } from '../base/files.ts';

/** An entry tells the system to run one command at login. */
export interface LoginEntry {
  /** This is the file or the registry value that holds the entry. */
  place: string;
  /** Asks the system, where the user can also delete or disable the entry. */
  isOn(): Promise<boolean>;
  write(command: readonly string[]): Promise<void>;
  /** Removes the entry, and leaves running whatever it has started. */
  remove(): Promise<void>;
  /** Has the system start the command now. Returns whether the system accepted that. */
  start?(): Promise<boolean>;
  /** Returns the system's own reason why the entry does not work, or null. */
  findProblem?(): Promise<string | null>;
  /** Returns whether the entry also runs while the user is logged out. Only systemd has this choice. */
  isLingering?(): boolean;
}

/** Runs one of the system's tools, and returns its output, or null if it fails. */
export type RunTool = (args: readonly string[]) => Promise<string | null>;

export function writeEntryFile(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true });
  // launchd ignores a file that others can write.
  replaceFileSync(path, text, { mode: 0o644 });
}

/**
 * systemd refuses a program whose path has a quote or a backslash, and desktops look for the program before they undo
 * its escapes. Any path is safe as an argument, so an unusual one is handed to a shell that only runs it.
 */
export function wrapUnusualProgram(command: readonly string[]): readonly string[] {
  return /^[\w/.@+-]+$/.test(command[0] ?? '') ? command : ['/bin/sh', '-c', 'exec "$@"', 'sh', ...command];
}
