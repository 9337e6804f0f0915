import * as z from 'zod';
import type { FailureCode } from './failure.ts';

/** A `set-aside` backup is a database that a restore replaced. It may be damaged. */
export const BackupKind = z.enum(['routine', 'before-upgrade', 'before-replacement', 'set-aside']);
export type BackupKind = z.infer<typeof BackupKind>;

export interface Backup {
  name: string;
  path: string;
  kind: BackupKind;
  createdAt: number;
  bytes: number;
}

export interface BackupRestoreResult {
  /** This is the path of the backup that the database was restored from. */
  restored: string;
  /** The database that the restore replaced is now at this path. */
  setAside: string | null;
}

/**
 * The program that lists and restores backups prints one of these per line. It prints `engineRuns` whenever an engine
 * holds the data folder, and continues once the client has stopped that engine.
 */
export type BackupReply =
  { engineRuns: true } | { result: unknown } | { error: { code: FailureCode; message: string } };
