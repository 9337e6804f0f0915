import { constants, type Stats } from 'node:fs';
import { describePathError, errorCode, PathError, toFileStamp } from '../host/folder.ts';
import { type Metadata, readMetadata, writeFolderMetadata } from '../host/metadata.ts';
import { asFile, type FileVersion, FOLDER, fileVersion, sameContent } from '../state/version.ts';
import {
  bothKeptError,
  checkParents,
  cleanUpStep,
  createFromTemporary,
  displace,
  type TemporaryNames,
  throwCreationError,
} from './displace.ts';
import {
  FolderNotEmptyError,
  NAME_TAKEN,
  PATH_CHANGED,
  PreconditionFailed,
  TornWriteError,
  throwUnknownOutcome,
} from './errors.ts';
import { dropOldName, isSameFile, moveToFreeName } from './move.ts';
import type { Step, StepResult } from './plan.ts';
import { removeTemporary, retryInFolder } from './retry.ts';
import { rewriteInPlace } from './rewrite.ts';
import { metadataFor } from './stage.ts';
import type { Stager } from './stager.ts';
import type { WriteTarget } from './target.ts';

/** The file that is at a step's path now. */
interface ExistingFile {
  stats: Stats;
  metadata: Metadata;
}

/** What a step needs from the write that it belongs to. */
export interface StepContext {
  names: TemporaryNames;
  target: WriteTarget;
  stager: Stager;
  /** Throws if the file's companions hold the step. It is called once the path's parents have been checked. */
  checkCompanions(): Promise<void>;
}

/** The last check before a path is touched. It throws if the path has changed since `first` was read. */
async function recheckPath(step: Step, target: WriteTarget, first: Stats | null): Promise<void> {
  const { path, before } = step;
  const { host } = target;
  await target.checkPresent();
  await checkParents(step);
  const now = await host.stat(path);
  const same = before === FOLDER ? now?.isDirectory() : (now && toFileStamp(now)) === (first && toFileStamp(first));
  if (!same) throw new PreconditionFailed(PATH_CHANGED);
}

/**
 * Sets a new folder's metadata, since `mkdir` drops the umask's bits and the set-group-id bit. Times are set once it is
 * filled.
 */
export async function setFolderMetadata({ copy, path, details: { give } }: Step): Promise<void> {
  if (give) await writeFolderMetadata(copy.host, path, give).catch(describePathError);
}

async function changeFolder(step: Step, target: WriteTarget): Promise<void> {
  const { host } = step.copy;
  if (step.after === FOLDER) {
    await host.io
      .mkdir(host.toAbsolute(step.path), step.details.give?.mode ?? 0o777)
      .catch(throwCreationError)
      .catch(throwUnknownOutcome);
    return setFolderMetadata(step);
  }
  await retryInFolder(host, async (isRetry) => {
    if (isRetry) await recheckPath(step, target, null);
    await host.io.rmdir(host.toAbsolute(step.path));
  }).catch((error) => {
    if (errorCode(error) !== 'ENOTEMPTY' && errorCode(error) !== 'EEXIST') throwUnknownOutcome(error);
    throw new FolderNotEmptyError('The folder holds files that are not part of this change.');
  });
}

/** Changes only a file's permissions, so that it keeps everything else. */
async function changeMode({ copy: { host }, path }: Step, file: FileVersion, { ino, mode }: Stats): Promise<void> {
  if ((mode & 0o777) === file.mode) return;
  const handle = await host.io.open(
    host.toAbsolute(path),
    constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK,
  );
  try {
    if ((await handle.stat()).ino !== ino) throw new PreconditionFailed(PATH_CHANGED);
    await handle.chmod(file.mode | (mode & 0o7000));
  } finally {
    await handle.close();
  }
}

/** Restores a path as a hard link to one of the file's other names. Returns false when none of those is unchanged. */
async function restoreHardLink({ copy: { host }, path, after, details }: Step): Promise<boolean> {
  const isAsItWas = async (other: string): Promise<boolean> =>
    (await host.findNonDirectoryParent(other)) === null &&
    (await host.observe(other)).version === after &&
    (await readMetadata(host, other))?.times?.modified === details.give?.times?.modified;
  for (const other of details.otherNames ?? []) {
    if (!(await isAsItWas(other).catch(() => false))) continue;
    await host.io
      .link(host.toAbsolute(other), host.toAbsolute(path))
      .catch(throwCreationError)
      .catch(throwUnknownOutcome);
    return true;
  }
  return false;
}

async function createFile(step: Step, { names, target, stager }: StepContext): Promise<void> {
  if (await restoreHardLink(step)) return;
  await stager.stage(step, names.staged, metadataFor(step));
  await recheckPath(step, target, null);
  await retryInFolder(target.host, async (isRetry) => {
    if (isRetry) await recheckPath(step, target, null);
    await createFromTemporary(target.host, names.staged, step.path);
  }).catch(throwUnknownOutcome);
}

/** Saves a file as undo data. Most are stored already, since a collection saves the base of each change. */
async function backUp({ copy: { host, stores }, path }: Step, file: FileVersion): Promise<void> {
  if (!(await stores.blobs.isDurable(file.hash))) await stores.blobs.add(host.read(path, file));
}

async function replaceFile(step: Step, { names, target, stager }: StepContext, seen: ExistingFile): Promise<void> {
  const { copy, path, before, after, details } = step;
  const { host } = copy;
  const [old, fresh] = [asFile(before), asFile(after)];
  if (fresh && sameContent(before, after)) return changeMode(step, fresh, seen.stats);
  if (old) await target.checkNotOpen(path);
  const isLinked = old !== null && fresh !== null && seen.stats.nlink > 1;
  // The gate judged a file without hard links. An undo can go ahead: the other name simply keeps the applied version.
  if (isLinked && !details.otherNames && !target.isRestoring) throw new PreconditionFailed(PATH_CHANGED);
  if (old && step.backup) await backUp(step, old);

  const hasAllMetadata = after === null || (await stager.stage(step, names.staged, metadataFor(step, seen.metadata)));
  await recheckPath(step, target, seen.stats);
  if (!old || !fresh || (hasAllMetadata && !(isLinked && details.otherNames)))
    return displace(step, names, seen.metadata);

  // The file is rewritten in place. Staging has shown that the stored bytes are intact, and that the disk has space for
  // them.
  await removeTemporary(host, names.staged);
  if (!step.backup) await backUp(step, old);
  await rewriteInPlace(step, names, seen.stats, seen.metadata).catch((error: unknown) => {
    if (!['EACCES', 'EPERM'].includes(errorCode(error) ?? '')) throw error;
    throw new PathError(
      'It is not writable, and a new file in its place would lose its owner, attributes or other names. Make it ' +
        "writable and try again, or save the task's version elsewhere.",
    );
  });
}

/** Moves a file and keeps its inode. Returns false when the file is no longer at its old path, or has to be copied. */
async function moveFile(step: Step, source: Step, names: TemporaryNames, target: WriteTarget): Promise<boolean> {
  const { host } = target;
  const from = source.path;
  if (!(await target.has(from)) || !(await host.stat(from))) return false;
  await target.checkPath(source);
  const { version, stats } = await host.observe(from);
  const changed = new PreconditionFailed(`"${from}" has changed in your folder, so it was not moved.`);
  if (!stats || version !== source.before) throw changed;
  if (stats.isFile()) await target.checkNotOpen(from);
  await recheckPath(step, target, null);
  try {
    const hasMoved = await retryInFolder(host, async (isRetry) => {
      if (isRetry) {
        await recheckPath(step, target, null);
        await checkParents(source);
        if ((await host.observe(from)).version !== source.before) throw changed;
      }
      return moveToFreeName(host, [from, step.path], stats, names.removed);
    });
    if (!hasMoved) return false;
  } catch (error) {
    if (errorCode(error) === 'EXDEV') return false;
    await cleanUpStep(step, names).catch(describePathError);
    throwUnknownOutcome(error instanceof PathError && !(await host.stat(from)) ? changed : error);
  }
  target.recordName(from, false);
  const file = asFile(step.after);
  // The file has moved even if this fails, and the recorded version shows the permissions that it really has.
  if (file) await changeMode(step, file, stats).catch(describePathError);
  return true;
}

/** Finishes an interrupted move: removes the old name if the file still has both, and sets its new permissions. */
export async function finishMove(step: Step, source: Step, names: TemporaryNames): Promise<void> {
  const { host } = step.copy;
  const file = asFile(step.after);
  if (!file) return;
  const hasBoth =
    (await host.findNonDirectoryParent(source.path)) === null && (await isSameFile(host, source.path, step.path));
  if (hasBoth) await dropOldName(host, source.path, step.path, names.removed);
  if (step.after === source.before || (await host.stat(source.path))) return;
  const { version, stats } = await host.observe(step.path);
  if (stats && version === source.before) await changeMode(step, file, stats);
}

/** Cleans up after a failed step, and throws the error that the user needs to see. */
async function cleanUpAndThrow(step: Step, names: TemporaryNames, target: WriteTarget, error: unknown): Promise<never> {
  if (error instanceof TornWriteError || (await target.hasGoneMissing())) throw error;
  const kept = await cleanUpStep(step, names).catch((failure: unknown) => {
    // After an I/O error it is unknown whether a file is still displaced.
    if (failure instanceof TornWriteError) throw failure;
    if (errorCode(failure) === 'EIO') throw new TornWriteError(describePathError(failure));
    return void describePathError(failure);
  });
  throw kept ? bothKeptError(kept) : error;
}

/**
 * Carries out one step, and throws if its path cannot be written. For a rename, `source` is the step that removes the
 * old path.
 */
export async function executeStep(step: Step, context: StepContext, source?: Step): Promise<StepResult> {
  const { names, target } = context;
  const { path, before, after } = step;
  const { host } = target;
  await target.checkPresent();
  // The path that was to be removed is already gone, along with its folder.
  if (after === null && (await host.findNonDirectoryParent(path)) !== null) return { version: null, wrote: false };
  const stats = await target.checkPath(step);
  await context.checkCompanions();
  const version = stats && (await host.observe(path, stats)).version;
  if (version === after) return { version: after, wrote: false };
  if (version !== before) throw new PreconditionFailed(before === null ? NAME_TAKEN : PATH_CHANGED);
  const metadata = stats && (await readMetadata(host, path));
  if (stats && !metadata) throw new PreconditionFailed(PATH_CHANGED);

  const moved = !stats && source !== undefined && (await moveFile(step, source, names, target));
  if (before === FOLDER || after === FOLDER) {
    await recheckPath(step, target, stats);
    await changeFolder(step, target);
  } else if (!moved) {
    await (stats && metadata ? replaceFile(step, context, { stats, metadata }) : createFile(step, context)).catch(
      (error: unknown) => cleanUpAndThrow(step, names, target, error),
    );
  }
  target.recordName(path, after !== null);
  const file = asFile(after);
  const mode = file && (await host.stat(path).catch(() => null))?.mode;
  return {
    version: file && mode ? fileVersion({ ...file, mode }) : after,
    wrote: true,
    // A folder's times changed as it was emptied, so the metadata that the journal read earlier is kept instead.
    ...(metadata && before !== FOLDER && { found: metadata }),
    ...(moved && { moved }),
  };
}
