import { posix } from 'node:path';
import { describePathError, errorCode, type HostFolder } from '../host/folder.ts';
import { haveSameAttributes, type Metadata } from '../host/metadata.ts';
import { joinPath, nameOf, parentOf } from '../state/paths.ts';
import { asFile, sameContent, type Version } from '../state/version.ts';
import {
  fileInUseError,
  PATH_CHANGED,
  PreconditionFailed,
  TornWriteError,
  throwNameError,
  throwUnknownOutcome,
  UnknownOutcomeError,
} from './errors.ts';
import type { Step } from './plan.ts';
import { findLastingWriter, removeTemporary, retryInFolder } from './retry.ts';

// The writer never renames over a file of the user's, and never deletes one under its own name. It first moves the file
// to a temporary name (displaces it), checks what it moved, and only then deletes it. So an edit that lands after the
// last check is noticed, and the file is put back. A file that has to be rewritten in place (see rewrite.ts) lacks this
// protection.

/** The temporary names that a step uses next to its path. Scans skip them. */
export interface TemporaryNames {
  /** Holds the new version while it is being written. It never holds anything of the user's. */
  staged: string;
  /** Holds the complete new version, and after the atomic exchange whatever was at the path. */
  swapped: string;
  /** Holds whatever was at the path, when the step deletes it or the disk cannot exchange two names. */
  removed: string;
  /** An empty marker file that exists while the user's file is being rewritten in place. */
  rewriting: string;
  /** A short tag that makes the name unique when a file has to be kept for the user, as in "name (kept TAG)". */
  mark: string;
}

export function throwCreationError(error: unknown): never {
  if (errorCode(error) === 'EEXIST') throw new PreconditionFailed(PATH_CHANGED);
  return throwNameError(error);
}

/**
 * Renames without replacing anything. On a disk that cannot guarantee this, one race remains: a file that is created
 * under the same name between the check and the rename would be replaced.
 */
export async function renameToFreeName(host: HostFolder, from: string, to: string): Promise<void> {
  if (await host.io.renameExclusive(host.toAbsolute(from), host.toAbsolute(to)).catch(throwCreationError)) return;
  if (await host.stat(to)) throw new PreconditionFailed(PATH_CHANGED);
  await host.io.rename(host.toAbsolute(from), host.toAbsolute(to)).catch(throwCreationError);
}

/**
 * Moves a temporary file to a path that must be free. Where the disk has hard links, a link avoids the race in
 * `renameToFreeName`.
 */
export async function createFromTemporary(host: HostFolder, temporary: string, path: string): Promise<void> {
  if (await host.io.renameExclusive(host.toAbsolute(temporary), host.toAbsolute(path)).catch(throwCreationError))
    return;
  try {
    await host.io.link(host.toAbsolute(temporary), host.toAbsolute(path));
  } catch {
    // A network disk can report a failure for a link that it has made.
    const [own, there] = [await host.stat(temporary), await host.stat(path).catch(throwNameError)];
    if (!own || own.nlink < 2 || own.ino !== there?.ino) return renameToFreeName(host, temporary, path);
  }
  await removeTemporary(host, temporary).catch(() => {});
}

/** Returns the reason why a displaced file must not be deleted, or null if it is still the `expected` version. */
async function findReasonToKeep(
  host: HostFolder,
  name: string,
  expected: Version,
  found?: Metadata,
): Promise<Error | null> {
  // This is checked first, so that nothing can be written to the file after it is read below.
  const writer = (await host.stat(name))?.isFile() && (await findLastingWriter(host, name));
  if (writer) return fileInUseError(writer);
  const { version } = await host.observe(name);
  if (!found) return sameContent(version, expected) ? null : new PreconditionFailed(PATH_CHANGED);
  return version === expected &&
    haveSameAttributes(await host.io.readAttributes(host.toAbsolute(name)), found.attributes)
    ? null
    : new PreconditionFailed(PATH_CHANGED);
}

/** Gives a displaced file a visible name next to its path, which something else has taken. Returns that name. */
export async function keepBeside({ copy: { host }, path }: Step, name: string, mark: string): Promise<string> {
  const { name: stem, ext } = posix.parse(nameOf(path));
  const kept = `${[...stem].slice(0, 50).join('')} (kept ${mark})${ext.slice(0, 10).toWellFormed()}`;
  await retryInFolder(host, () => renameToFreeName(host, name, joinPath(parentOf(path), kept)));
  return kept;
}

/**
 * Moves a displaced file back to its path. If another program has written there too, both files are kept, and the name
 * of the second is returned.
 */
async function putBack(step: Step, name: string, mark: string): Promise<string | null> {
  const { copy, path, after } = step;
  const { host } = copy;
  try {
    const { version } = await host.observe(path);
    if (version === null)
      return await retryInFolder(host, () => createFromTemporary(host, name, path)).then(() => null);
    if (sameContent(version, after) && (await host.io.exchange(host.toAbsolute(name), host.toAbsolute(path))))
      if (!(await findReasonToKeep(host, name, after)))
        return await host.io.unlink(host.toAbsolute(name)).then(() => null);
  } catch (error) {
    describePathError(error);
  }
  return keepBeside(step, name, mark).catch((error: unknown) => {
    throw new TornWriteError(
      `"${path}" was moved aside as "${nameOf(name)}", and could not be put back. ${describePathError(error)}`,
    );
  });
}

export function bothKeptError(name: string): PreconditionFailed {
  return new PreconditionFailed(`It was written to just as it was replaced. Both versions are kept: see "${name}".`);
}

/** Checks that the displaced file is the one that the step had seen at the path. If not, puts it back and throws. */
async function checkDisplaced(step: Step, name: string, mark: string, found: Metadata): Promise<void> {
  const reasonToKeep = await findReasonToKeep(step.copy.host, name, step.before, found).catch((error: Error) => error);
  if (!reasonToKeep) return;
  const kept = await putBack(step, name, mark);
  throw kept ? bothKeptError(kept) : reasonToKeep;
}

/** Throws unless only real directories are above a step's path. */
export async function checkParents({ copy: { host }, path }: Step): Promise<void> {
  if ((await host.findNonDirectoryParent(path)) !== null) throw new PreconditionFailed(PATH_CHANGED);
}

function throwDisplaceError(error: unknown): never {
  return throwUnknownOutcome(errorCode(error) === 'ENOENT' ? new PreconditionFailed(PATH_CHANGED) : error);
}

/**
 * Removes the file or link at a step's path and, unless the step is a deletion, puts the staged version in its place.
 */
export async function displace(step: Step, names: TemporaryNames, found: Metadata): Promise<void> {
  const { copy, path, after } = step;
  const { host } = copy;
  if (after !== null) {
    await retryInFolder(host, () => host.io.rename(host.toAbsolute(names.staged), host.toAbsolute(names.swapped)));
    if (await host.io.exchange(host.toAbsolute(names.swapped), host.toAbsolute(path)).catch(throwDisplaceError)) {
      await checkDisplaced(step, names.swapped, names.mark, found);
      return host.io.unlink(host.toAbsolute(names.swapped)).catch(throwUnknownOutcome);
    }
  }
  await retryInFolder(host, async (isRetry) => {
    // A pause is long enough for a parent to be replaced by a link. The file itself is checked once it has moved.
    if (isRetry) await checkParents(step);
    await host.io.rename(host.toAbsolute(path), host.toAbsolute(names.removed));
  }).catch(throwDisplaceError);
  await checkDisplaced(step, names.removed, names.mark, found);
  if (after !== null) {
    await retryInFolder(host, async (isRetry) => {
      // A failed check has put the file back, so its error must not lead to another attempt.
      if (isRetry) await checkDisplaced(step, names.removed, names.mark, found).catch(throwUnknownOutcome);
      await createFromTemporary(host, names.swapped, path);
    }).catch(throwUnknownOutcome);
  }
  await retryInFolder(host, async (isRetry) => {
    // The step has taken effect by now, so a file that must not be deleted is left to `cleanUpStep`.
    const reasonToKeep = isRetry && (await findReasonToKeep(host, names.removed, step.before, found));
    if (reasonToKeep) throw new UnknownOutcomeError(reasonToKeep.message);
    await host.io.unlink(host.toAbsolute(names.removed));
  }).catch(throwUnknownOutcome);
}

/**
 * Cleans up after a failed or interrupted step. Temporary files that hold nothing of the user's are deleted, and the
 * others are put back. If a file had to be kept under another name, returns that name.
 */
export async function cleanUpStep(step: Step, names: TemporaryNames): Promise<string | null> {
  const { copy, path, before, after } = step;
  const { host } = copy;
  const holds = async (name: string, version: Version): Promise<boolean> =>
    !(await findReasonToKeep(host, name, version).catch((error: Error) => error));
  const isDisposable = async (name: string): Promise<boolean> => {
    const old = asFile(before);
    return (!old || !step.backup || copy.stores.blobs.has(old.hash)) && holds(name, before);
  };
  /** Returns false if the file has to be kept. `mayRemove` is asked before each attempt. */
  const removeIf = (name: string, mayRemove: () => Promise<boolean>): Promise<boolean> =>
    retryInFolder(
      host,
      async () => (await mayRemove()) && host.io.unlink(host.toAbsolute(name)).then(() => true),
    ).catch((error: unknown) => {
      describePathError(error);
      return true;
    });
  const [removed, swapped] = [await host.stat(names.removed), await host.stat(names.swapped)];
  let kept: string | null = null;
  if (removed) {
    const now = await host.stat(path);
    // A file that a program created while the path was empty was not made from the old file, and so does not replace
    // it.
    const isReplaced = after === null || (now !== null && (!swapped || swapped.ino === now.ino));
    // On a disk where putting a file back takes a hard link, an interruption can leave it under both names.
    const isBack = removed.nlink > 1 && removed.ino === now?.ino;
    if (!(await removeIf(names.removed, async () => isBack || (isReplaced && isDisposable(names.removed)))))
      kept = await putBack(step, names.removed, names.mark);
  }
  if (swapped) {
    // If `removed` exists there was no exchange, and then `swapped` never holds a file of the user's.
    const mayRemove = async (): Promise<boolean> =>
      removed !== null || (await holds(names.swapped, after)) || isDisposable(names.swapped);
    if (!(await removeIf(names.swapped, mayRemove))) kept = await putBack(step, names.swapped, names.mark);
  }
  if (await host.stat(names.staged)) await removeTemporary(host, names.staged).catch(describePathError);
  return kept;
}
