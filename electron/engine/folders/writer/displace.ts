import { posix } from 'node:path';
import { errorCode, type HostFolder, reasonFor } from '../host/folder.ts';
import { type Metadata, readMetadata, sameAttributes } from '../host/metadata.ts';
import { joinPath, nameOf, parentOf } from '../names.ts';
import { asFile, sameContent, type Version } from '../version.ts';
import type { Step } from './plan.ts';
import { CHANGED, Differs, inDoubt, inUse, nameRefused, Torn } from './trouble.ts';

// The writer never renames over a file of the user's, and never deletes one under its own name. It first moves the file
// to a temporary name (displaces it), checks what it moved, and only then deletes it. So an edit that lands after the
// last check is noticed, and the file is put back.

/** The temporary names that a step uses next to its path. Scans skip them. */
export interface Temporaries {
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

export function creationRefused(error: unknown): never {
  if (errorCode(error) === 'EEXIST') throw new Differs(CHANGED);
  return nameRefused(error);
}

/**
 * Renames without replacing anything. On a disk that cannot guarantee this, one race remains: a file that is created
 * under the same name between the check and the rename would be replaced.
 */
export async function renameToFreeName(host: HostFolder, from: string, to: string): Promise<void> {
  if (await host.io.renameExclusive(host.at(from), host.at(to)).catch(creationRefused)) return;
  if (await host.stat(to)) throw new Differs(CHANGED);
  await host.io.rename(host.at(from), host.at(to)).catch(creationRefused);
}

/**
 * Moves a temporary file to a path that must be free. Where the disk has hard links, a link avoids the race in
 * `renameToFreeName`.
 */
export async function createFrom(host: HostFolder, temporary: string, path: string): Promise<void> {
  if (await host.io.renameExclusive(host.at(temporary), host.at(path)).catch(creationRefused)) return;
  try {
    await host.io.link(host.at(temporary), host.at(path));
  } catch {
    // A network disk can report a failure for a link that it has made.
    const [own, there] = [await host.stat(temporary), await host.stat(path).catch(nameRefused)];
    if (!own || own.nlink < 2 || own.ino !== there?.ino) return renameToFreeName(host, temporary, path);
  }
  await host.io.unlink(host.at(temporary)).catch(() => {});
}

/** Returns the reason why a displaced file must not be deleted, or null if it is still the `expected` version. */
async function objectionTo(host: HostFolder, name: string, expected: Version, found?: Metadata): Promise<Error | null> {
  // This is checked first, so that nothing can be written to the file after it is read below.
  const writer = (await host.stat(name))?.isFile() && (await host.io.findWriter(host.at(name)));
  if (writer) return inUse(writer);
  const { version } = await host.observe(name);
  if (!found) return sameContent(version, expected) ? null : new Differs(CHANGED);
  const now = await readMetadata(host, name);
  return version === expected && sameAttributes(now?.attributes, found.attributes) ? null : new Differs(CHANGED);
}

/** Gives a displaced file a visible name next to its path, which something else has taken. Returns that name. */
export async function keepBeside({ copy: { host }, path }: Step, name: string, mark: string): Promise<string> {
  const { name: stem, ext } = posix.parse(nameOf(path));
  const kept = `${[...stem].slice(0, 50).join('')} (kept ${mark})${ext.slice(0, 10).toWellFormed()}`;
  await renameToFreeName(host, name, joinPath(parentOf(path), kept));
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
    if (version === null) return await createFrom(host, name, path).then(() => null);
    if (sameContent(version, after) && (await host.io.exchange(host.at(name), host.at(path))))
      if (!(await objectionTo(host, name, after))) return await host.io.unlink(host.at(name)).then(() => null);
  } catch (error) {
    reasonFor(error);
  }
  return keepBeside(step, name, mark).catch((error: unknown) => {
    throw new Torn(`"${path}" was moved aside as "${nameOf(name)}", and could not be put back. ${reasonFor(error)}`);
  });
}

export function bothKept(name: string): Differs {
  return new Differs(`It was written to just as it was replaced. Both versions are kept: see "${name}".`);
}

/** Checks that the displaced file is the one that the step had seen at the path. If not, puts it back and throws. */
async function checkDisplaced(step: Step, name: string, mark: string, found: Metadata): Promise<void> {
  const objection = await objectionTo(step.copy.host, name, step.before, found).catch((error: Error) => error);
  if (!objection) return;
  const kept = await putBack(step, name, mark);
  throw kept ? bothKept(kept) : objection;
}

function notDisplaced(error: unknown): never {
  return inDoubt(errorCode(error) === 'ENOENT' ? new Differs(CHANGED) : error);
}

/**
 * Removes the file or link at a step's path and, unless the step is a deletion, puts the staged version in its place.
 */
export async function displace(step: Step, names: Temporaries, found: Metadata): Promise<void> {
  const { copy, path, after } = step;
  const { host } = copy;
  if (after !== null) {
    await host.io.rename(host.at(names.staged), host.at(names.swapped));
    if (await host.io.exchange(host.at(names.swapped), host.at(path)).catch(notDisplaced)) {
      await checkDisplaced(step, names.swapped, names.mark, found);
      return host.io.unlink(host.at(names.swapped)).catch(inDoubt);
    }
  }
  await host.io.rename(host.at(path), host.at(names.removed)).catch(notDisplaced);
  await checkDisplaced(step, names.removed, names.mark, found);
  if (after !== null) await createFrom(host, names.swapped, path).catch(inDoubt);
  await host.io.unlink(host.at(names.removed)).catch(inDoubt);
}

/**
 * Cleans up after a failed or interrupted step. Temporary files that hold nothing of the user's are deleted, and the
 * others are put back. If a file had to be kept under another name, returns that name.
 */
export async function tidy(step: Step, names: Temporaries): Promise<string | null> {
  const { copy, path, before, after } = step;
  const { host } = copy;
  const holds = async (name: string, version: Version): Promise<boolean> =>
    !(await objectionTo(host, name, version).catch((error: Error) => error));
  const isSpent = async (name: string): Promise<boolean> => {
    const old = asFile(before);
    return (!old || !step.backup || copy.stores.blobs.has(old.hash)) && holds(name, before);
  };
  const remove = (name: string): Promise<unknown> => host.io.unlink(host.at(name)).catch(reasonFor);
  const [removed, swapped] = [await host.stat(names.removed), await host.stat(names.swapped)];
  let kept: string | null = null;
  if (removed) {
    const now = await host.stat(path);
    // A file that a program created while the path was empty was not made from the old file, and so does not replace
    // it.
    const isReplaced = after === null || (now !== null && (!swapped || swapped.ino === now.ino));
    // On a disk where putting a file back takes a hard link, an interruption can leave it under both names.
    const isBack = removed.nlink > 1 && removed.ino === now?.ino;
    if (isBack || (isReplaced && (await isSpent(names.removed)))) await remove(names.removed);
    else kept = await putBack(step, names.removed, names.mark);
  }
  if (swapped) {
    // If `removed` exists there was no exchange, and then `swapped` never holds a file of the user's.
    if (removed || (await holds(names.swapped, after)) || (await isSpent(names.swapped))) await remove(names.swapped);
    else kept = await putBack(step, names.swapped, names.mark);
  }
  if (await host.stat(names.staged)) await remove(names.staged);
  return kept;
}
