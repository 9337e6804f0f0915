import { constants, type Stats } from 'node:fs';
import { errorCode, PathTrouble, reasonFor, stampOf } from '../host/folder.ts';
import { type Metadata, readMetadata, writeMetadata } from '../host/metadata.ts';
import { asFile, type FileVersion, FOLDER, fileVersion, sameContent } from '../version.ts';
import { bothKept, createFrom, creationRefused, displace, type Temporaries, tidy } from './displace.ts';
import { dropOldName, isSameFile, moveToFreeName } from './move.ts';
import type { Step, Written } from './plan.ts';
import { rewrite } from './rewrite.ts';
import type { Site } from './site.ts';
import { stage } from './stage.ts';
import { CHANGED, Differs, inDoubt, NotEmpty, TAKEN, Torn } from './trouble.ts';

/** The file that is at a step's path now. */
interface Seen {
  stats: Stats;
  metadata: Metadata;
}

/**
 * The metadata for a step's new version. By default it inherits the owner and attributes of the file that it replaces.
 */
function metadataFor({ before, after, details: { give } }: Step, seen: Seen | null): Metadata {
  const file = asFile(after);
  const inherited =
    file && asFile(before) ? { owner: seen?.metadata.owner, attributes: seen?.metadata.attributes } : {};
  // Set-id bits are given only to a file of the user's that had them.
  const mode = file ? file.mode | ((give?.mode ?? 0) & 0o7000) : undefined;
  return { ...inherited, ...give, mode };
}

/** The last check before a path is touched. It throws if the path has changed since `first` was read. */
async function lookAgain({ path, before }: Step, target: Site, first: Stats | null): Promise<void> {
  const { host } = target;
  await target.checkPresent();
  if ((await host.badParent(path)) !== null) throw new Differs(CHANGED);
  const now = await host.stat(path);
  const same = before === FOLDER ? now?.isDirectory() : (now && stampOf(now)) === (first && stampOf(first));
  if (!same) throw new Differs(CHANGED);
}

/**
 * Sets a new folder's metadata, since `mkdir` drops the umask's bits and the set-group-id bit. Times are set once it is
 * filled.
 */
export async function giveFolderMetadata({ copy, path, details: { give } }: Step): Promise<void> {
  if (give) await writeMetadata(copy.host, path, { ...give, times: undefined }).catch(reasonFor);
}

async function changeFolder(step: Step): Promise<void> {
  const { host } = step.copy;
  if (step.after === FOLDER) {
    await host.io
      .mkdir(host.at(step.path), step.details.give?.mode ?? 0o777)
      .catch(creationRefused)
      .catch(inDoubt);
    return giveFolderMetadata(step);
  }
  await host.io.rmdir(host.at(step.path)).catch((error) => {
    if (errorCode(error) !== 'ENOTEMPTY' && errorCode(error) !== 'EEXIST') inDoubt(error);
    throw new NotEmpty('The folder holds files that are not part of this change.');
  });
}

/** Changes only a file's permissions, so that it keeps everything else. */
async function changeMode({ copy: { host }, path }: Step, file: FileVersion, { ino, mode }: Stats): Promise<void> {
  if ((mode & 0o777) === file.mode) return;
  const handle = await host.io.open(host.at(path), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    if ((await handle.stat()).ino !== ino) throw new Differs(CHANGED);
    await handle.chmod(file.mode | (mode & 0o7000));
  } finally {
    await handle.close();
  }
}

/** Restores a path as a hard link to one of the file's other names. Returns false when none of those is unchanged. */
async function linkAgain({ copy: { host }, path, after, details }: Step): Promise<boolean> {
  const isAsItWas = async (other: string): Promise<boolean> =>
    (await host.badParent(other)) === null &&
    (await host.observe(other)).version === after &&
    (await readMetadata(host, other))?.times?.modified === details.give?.times?.modified;
  for (const other of details.otherNames ?? []) {
    if (!(await isAsItWas(other).catch(() => false))) continue;
    await host.io.link(host.at(other), host.at(path)).catch(creationRefused).catch(inDoubt);
    return true;
  }
  return false;
}

async function create(step: Step, names: Temporaries, target: Site): Promise<void> {
  if (await linkAgain(step)) return;
  await stage(step, names.staged, metadataFor(step, null));
  await lookAgain(step, target, null);
  await createFrom(target.host, names.staged, step.path).catch(inDoubt);
}

async function replace(step: Step, names: Temporaries, target: Site, seen: Seen): Promise<void> {
  const { copy, path, before, after, details } = step;
  const { host } = copy;
  const [old, fresh] = [asFile(before), asFile(after)];
  if (fresh && sameContent(before, after)) return changeMode(step, fresh, seen.stats);
  if (old) await target.checkNotOpen(path);
  const isLinked = old !== null && fresh !== null && seen.stats.nlink > 1;
  // The gate judged a file without hard links. An undo can go ahead: the other name simply keeps the applied version.
  if (isLinked && !details.otherNames && !target.isRestoring) throw new Differs(CHANGED);
  const backUp = (file: FileVersion): Promise<unknown> => copy.stores.blobs.add(host.read(path, file));
  if (old && step.backup) await backUp(old);

  const isWhole = after === null || (await stage(step, names.staged, metadataFor(step, seen)));
  await lookAgain(step, target, seen.stats);
  if (!old || !fresh || (isWhole && !(isLinked && details.otherNames))) return displace(step, names, seen.metadata);

  // The file is rewritten in place. Staging has shown that the stored bytes are intact, and that the disk has space for
  // them.
  await host.io.unlink(host.at(names.staged));
  if (!step.backup) await backUp(old);
  await rewrite(step, names, seen.stats, seen.metadata).catch((error: unknown) => {
    if (!['EACCES', 'EPERM'].includes(errorCode(error) ?? '')) throw error;
    throw new PathTrouble(
      'It is not writable, and a new file in its place would lose its owner, attributes or other names. Make it ' +
        "writable and try again, or save the task's version elsewhere.",
    );
  });
}

/** Moves a file and keeps its inode. Returns false when the file is no longer at its old path, or has to be copied. */
async function move(step: Step, source: Step, names: Temporaries, target: Site): Promise<boolean> {
  const { host } = target;
  const from = source.path;
  if (!(await target.has(from)) || !(await host.stat(from))) return false;
  await target.checkPlace(source);
  const { version, stats } = await host.observe(from);
  const changed = new Differs(`"${from}" has changed in your folder, so it was not moved.`);
  if (!stats || version !== source.before) throw changed;
  if (stats.isFile()) await target.checkNotOpen(from);
  await lookAgain(step, target, null);
  try {
    if (!(await moveToFreeName(host, [from, step.path], stats, names.removed))) return false;
  } catch (error) {
    if (errorCode(error) === 'EXDEV') return false;
    await tidy(step, names).catch(reasonFor);
    inDoubt(error instanceof PathTrouble && !(await host.stat(from)) ? changed : error);
  }
  target.noteName(from, false);
  const file = asFile(step.after);
  // The file has moved even if this fails, and the recorded version shows the permissions that it really has.
  if (file) await changeMode(step, file, stats).catch(reasonFor);
  return true;
}

/** Finishes an interrupted move: removes the old name if the file still has both, and sets its new permissions. */
export async function finishMove(step: Step, source: Step, names: Temporaries): Promise<void> {
  const { host } = step.copy;
  const file = asFile(step.after);
  if (!file) return;
  const hasBoth = (await host.badParent(source.path)) === null && (await isSameFile(host, source.path, step.path));
  if (hasBoth) await dropOldName(host, source.path, step.path, names.removed);
  if (step.after === source.before || (await host.stat(source.path))) return;
  const { version, stats } = await host.observe(step.path);
  if (stats && version === source.before) await changeMode(step, file, stats);
}

/** Cleans up after a failed step, and throws the error that the user needs to see. */
async function giveUp(step: Step, names: Temporaries, target: Site, error: unknown): Promise<never> {
  if (error instanceof Torn || (await target.wentAway())) throw error;
  const kept = await tidy(step, names).catch((failure: unknown) => {
    // After an I/O error it is unknown whether a file is still displaced.
    if (failure instanceof Torn) throw failure;
    if (errorCode(failure) === 'EIO') throw new Torn(reasonFor(failure));
    return void reasonFor(failure);
  });
  throw kept ? bothKept(kept) : error;
}

/**
 * Carries out one step, and throws if its path cannot be written. For a rename, `source` is the step that removes the
 * old path.
 */
export async function carryOut(step: Step, names: Temporaries, target: Site, source?: Step): Promise<Written> {
  const { path, before, after } = step;
  const { host } = target;
  await target.checkPresent();
  // The path that was to be removed is already gone, along with its folder.
  if (after === null && (await host.badParent(path)) !== null) return { version: null, wrote: false };
  await target.checkPlace(step);
  const stats = await host.stat(path);
  const version = stats && (await host.observe(path, stats)).version;
  if (version === after) return { version: after, wrote: false };
  if (version !== before) throw new Differs(before === null ? TAKEN : CHANGED);
  const metadata = stats && (await readMetadata(host, path));
  if (stats && !metadata) throw new Differs(CHANGED);

  const moved = !stats && source !== undefined && (await move(step, source, names, target));
  if (before === FOLDER || after === FOLDER) {
    await lookAgain(step, target, stats);
    await changeFolder(step);
  } else if (!moved) {
    await (stats && metadata ? replace(step, names, target, { stats, metadata }) : create(step, names, target)).catch(
      (error: unknown) => giveUp(step, names, target, error),
    );
  }
  target.noteName(path, after !== null);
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
