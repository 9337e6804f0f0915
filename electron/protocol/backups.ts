import * as z from 'zod';
import type { FailureCode } from './failure.ts';

/** `set-aside` is a database that a restore took the place of. It may be damaged. */
export const BackupKind = z.enum(['routine', 'before-upgrade', 'before-replacement', 'set-aside']);
export type BackupKind = z.infer<typeof BackupKind>;

export interface Backup {
  name: string;
  path: string;
  kind: BackupKind;
  createdAt: number;
  bytes: number;
}

export interface Restoration {
  /** The path of the file that the database was made from. */
  restored: string;
  /** Where the database that was there is now. */
  setAside: string | null;
}

/**
 * A line of output from the program that lists and restores backups. It says `engineRuns` whenever it finds the data
 * folder held, and goes on once the client has stopped that engine.
 */
export type BackupReply =
  { engineRuns: true } | { result: unknown } | { error: { code: FailureCode; message: string } };
