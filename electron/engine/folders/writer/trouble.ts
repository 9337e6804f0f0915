import { errorCode, PathTrouble, reasonFor } from '../host/folder.ts';

/** The path is not what the step expected. Trying again will not help until the user has made a decision. */
export class Differs extends PathTrouble {}

/** A folder that was to be removed holds more than the task knew of. */
export class NotEmpty extends Differs {}

/**
 * The call that replaces or removes a file failed. On a network disk or a failing drive it may still have taken effect.
 */
export class InDoubt extends PathTrouble {}

/** A file is half rewritten or displaced, and could not be put back. The write stops, and is left to recovery. */
export class Torn extends PathTrouble {}

export const CHANGED = 'It has changed in your folder, so it was left as it is.';
export const TAKEN = 'Something of this name is in your folder already, so it was left as it is.';
export const AWAY = 'The folder went away while it was written. Put it back, or reconnect its drive, and try again.';

export const UNSURE = 'It may have been written: if so, it is no longer listed as a change, and can be undone.';

export function inUse(program: string, name?: string): PathTrouble {
  return new PathTrouble(
    `${name ? `"${name}"` : 'It'} is open for writing in ${program}. Close it there and try again.`,
  );
}

/**
 * Handles the failure of a call that changes the user's folder. A refusal that we recognise has changed nothing, and is
 * thrown as it is.
 */
export function inDoubt(error: unknown): never {
  throw error instanceof PathTrouble ? error : new InDoubt(reasonFor(error));
}

export function nameRefused(error: unknown): never {
  if (!['EINVAL', 'EILSEQ', 'ENOENT', 'ENAMETOOLONG'].includes(errorCode(error) ?? '')) throw error;
  throw new PathTrouble('This disk does not allow that name. Rename it.');
}
