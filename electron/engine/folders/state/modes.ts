import type { PathState } from './reconcile.ts';
import { asFile, type FileVersion, fileVersion, type Version } from './version.ts';

// The ledger holds a file's permissions as the real folder reports them. The sandbox's file may have others that mean
// no change: git and many editors make a file anew with the default permissions, and some disks cannot store any.

/** What a disk stores of a file's permissions. Windows has only a flag, which Node reports as 444 or 666. */
export type ModeSupport = 'all' | 'read-only flag' | 'none';

/** A file in the sandbox whose permissions are to be translated. */
interface SandboxMode {
  mode: number;
  /** Its permissions before a `chmod`. This is set only if nothing else about the file has changed. */
  previousMode?: number | undefined;
}

const OWNER_WRITES = 0o200;
const OTHERS_WRITE = 0o002;
const EXECUTES = 0o111;
/** A new file gets one of these. A VM has the umask 022, and a fence has the user's, which is often 002. */
const DEFAULT_MODES = [0o644, 0o755, 0o664, 0o775];
const WINDOWS_MODE = 0o666;

/** Makes a file executable for those who may read it, or for nobody. */
function withExecutable(mode: number, isExecutable: boolean): number {
  if (isExecutable === Boolean(mode & 0o100)) return mode;
  return isExecutable ? mode | ((mode & 0o444) >> 2) : mode & ~EXECUTES;
}

/**
 * Does to `recorded` what a `chmod` did to the sandbox's file, whose permissions had come to differ from it. Nobody gains
 * the right to run a file that they may not read, and whoever lost every right loses those of `recorded` too.
 */
function repeatChmod(before: number, after: number, recorded: number): number {
  const changed = (recorded & ~(before & ~after)) | (after & ~before);
  const shutOut = [0o070, 0o007].filter((rights) => !(after & rights) || !(changed & rights & ~EXECUTES));
  return shutOut.reduce((mode, rights) => mode & ~rights, changed);
}

/**
 * Returns the permissions that the ledger records for a file from the sandbox. `original` are those of the user's file,
 * and `recorded` those that the ledger has for the sandbox's file so far.
 */
function toLedgerMode(
  support: ModeSupport,
  { mode, previousMode }: SandboxMode,
  original: number,
  recorded?: number,
): number {
  if (support === 'none') return original;
  if (mode === recorded) return mode;
  if (support === 'read-only flag') {
    const wasUnlocked = previousMode !== undefined && !(previousMode & OWNER_WRITES);
    const isWritable = mode & OWNER_WRITES && ((recorded ?? original) & OWNER_WRITES || wasUnlocked);
    return isWritable ? original | 0o222 : original & ~0o222;
  }
  if (previousMode !== undefined && recorded !== undefined)
    return previousMode === recorded ? mode : repeatChmod(previousMode, mode, recorded);
  // Taking away everyone's right to write may be the very point of an edit, so that is never passed over.
  return DEFAULT_MODES.includes(mode) ? withExecutable(original & ~OTHERS_WRITE, Boolean(mode & 0o100)) : mode;
}

/** Gives a collected file the permissions that the ledger is to record. Except on Windows, a new file keeps its own. */
export function toLedgerVersion(
  support: ModeSupport,
  { base, copy, guest, host }: PathState,
  file: FileVersion & SandboxMode,
): string {
  // If the sandbox has yet to receive a newer version, the task worked on the one that it has.
  const original = asFile(guest === copy ? base : guest) ?? (asFile(host)?.hash === file.hash ? asFile(host) : null);
  const originalMode = original?.mode ?? (support === 'read-only flag' ? WINDOWS_MODE : null);
  const mode = originalMode === null ? file.mode : toLedgerMode(support, file, originalMode, asFile(guest)?.mode);
  return fileVersion({ ...file, mode });
}

/**
 * Whether the real folder now has the file that the task added, apart from permissions that mean no change. That
 * happens when the user checks out the task's branch.
 */
export function isAddedFile(support: ModeSupport, { base, copy }: PathState, host: Version): boolean {
  const [added, real] = [asFile(copy), asFile(host)];
  if (base !== null || !added || added.hash !== real?.hash) return false;
  return toLedgerMode(support, added, real.mode) === real.mode;
}
