import { describePathError, errorCode, PathError } from '../host/folder.ts';

/** The path is not what the step expected. Trying again will not help until the user has made a decision. */
export class PreconditionFailed extends PathError {}

/** A folder that was to be removed holds more than the task knew of. */
export class FolderNotEmptyError extends PreconditionFailed {}

/**
 * The call that replaces or removes a file failed. On a network disk or a failing drive it may still have taken effect.
 */
export class UnknownOutcomeError extends PathError {}

/** A file is half rewritten or displaced, and could not be put back. The write stops, and is left to recovery. */
export class TornWriteError extends PathError {}

export const PATH_CHANGED = 'It has changed in your folder, so it was left as it is.';
export const NAME_TAKEN = 'Something of this name is in your folder already, so it was left as it is.';
export const FOLDER_WENT_AWAY =
  'The folder went away while it was written. Put it back, or reconnect its drive, and try again.';

export const MAYBE_WRITTEN = 'It may have been written: if so, it is no longer listed as a change, and can be undone.';

export function fileInUseError(program: string, name?: string): PathError {
  return new PathError(`${name ? `"${name}"` : 'It'} is open for writing in ${program}. Close it there and try again.`);
}

/**
 * Handles the failure of a call that changes the user's folder. A refusal that we recognise has changed nothing, and is
 * thrown as it is.
 */
export function throwUnknownOutcome(error: unknown): never {
  throw error instanceof PathError ? error : new UnknownOutcomeError(describePathError(error));
}

export function throwNameError(error: unknown): never {
  if (!['EINVAL', 'EILSEQ', 'ENOENT', 'ENAMETOOLONG'].includes(errorCode(error) ?? '')) throw error;
  throw new PathError('This disk does not allow that name. Rename it.');
}
