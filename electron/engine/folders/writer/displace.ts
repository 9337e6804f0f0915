import { posix } from 'node:path';
import { errorCode, type HostFolder, reasonFor } from '../host/folder.ts';
import { type Metadata, readMetadata, sameAttributes } from '../host/metadata.ts';
import { joinPath, nameOf, parentOf } from '../names.ts';
import { asFile, sameContent, type Version } from '../version.ts';
import type { Step } from './plan.ts';
import { CHANGED, Differs, inDoubt, inUse, nameRefused, Torn } from './trouble.ts';

// The writer never renames over a file of the user's, and never deletes one by its own name. It takes the file out of its
// place, looks at what it took, and only then deletes it. So an edit that lands after the last look is found, and put back.

/** A step's own names beside its path. Scans pass over them. */
export interface Temporaries {
  /** The new version while it is written. It never holds anything of the user's. */
  staged: string;
  /** The whole new version, and after the exchange whatever was at the path. */
  swapped: string;
  /** Whatever was at the path, where that is removed, or the disk cannot exchange names. */
  removed: string;
  /** An empty file that exists while the user's file is rewritten in place. */
  rewriting: string;
  /** Tells apart the names of files that are kept for the user. */
  mark: string;
}

export function creationRefused(error: unknown): never {
  if (errorCode(error) === 'EEXIST') throw new Differs(CHANGED);
  return nameRefused(error);
}

/**
 * Renames without replacing. A disk that cannot promise that leaves one race: a file that is created under the very same
 * name between the look and the rename would be replaced.
 */
export async function renameToFreeName(host: HostFolder, from: string, to: string): Promise<void> {
  if (await host.io.renameExclusive(host.at(from), host.at(to)).catch(creationRefused)) return;
  if (await host.stat(to)) throw new Differs(CHANGED);
  await host.io.rename(host.at(from), host.at(to)).catch(creationRefused);
}

/** Gives a temporary file a name that must be free. A link closes that last race on disks that have links. */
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

/** Why a file that was taken out of its place may not be deleted as `expected`, or null. */
async function objectionTo(host: HostFolder, name: string, expected: Version, found?: Metadata): Promise<Error | null> {
  // Asked first, so that what is read below is all that will ever be written to it.
  const writer = (await host.stat(name))?.isFile() && (await host.io.findWriter(host.at(name)));
  if (writer) return inUse(writer);
  const { version } = await host.observe(name);
  if (!found) return sameContent(version, expected) ? null : new Differs(CHANGED);
  const now = await readMetadata(host, name);
  return version === expected && sameAttributes(now?.attributes, found.attributes) ? null : new Differs(CHANGED);
}

/** Gives a file whose place is taken a name that the user can see, and returns that. */
export async function keepBeside({ copy: { host }, path }: Step, name: string, mark: string): Promise<string> {
  const { name: stem, ext } = posix.parse(nameOf(path));
  const kept = `${[...stem].slice(0, 50).join('')} (kept ${mark})${ext.slice(0, 10).toWellFormed()}`;
  await renameToFreeName(host, name, joinPath(parentOf(path), kept));
  return kept;
}

/** Returns a displaced file to its path. Where something else has been written there too, gives the name of that other file. */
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

/** Throws, having put it back, unless the file that was taken from the path is the one that the step had seen there. */
async function checkDisplaced(step: Step, name: string, mark: string, found: Metadata): Promise<void> {
  const objection = await objectionTo(step.copy.host, name, step.before, found).catch((error: Error) => error);
  if (!objection) return;
  const kept = await putBack(step, name, mark);
  throw kept ? bothKept(kept) : objection;
}

function notDisplaced(error: unknown): never {
  return inDoubt(errorCode(error) === 'ENOENT' ? new Differs(CHANGED) : error);
}

/** Removes the file or link at a step's path, and unless the step only deletes, puts the staged one in its place. */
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
 * After a step has failed or was cut off: deletes those of its temporary files that hold nothing of the user's, and puts
 * the others back. Returns the name that one got whose place was taken.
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
    // Whatever a program has written into the gap was not made from the old file, and so is no substitute for it.
    const isReplaced = after === null || (now !== null && (!swapped || swapped.ino === now.ino));
    // On a disk where putting back takes a link, it may have been cut off with both names there.
    const isBack = removed.nlink > 1 && removed.ino === now?.ino;
    if (isBack || (isReplaced && (await isSpent(names.removed)))) await remove(names.removed);
    else kept = await putBack(step, names.removed, names.mark);
  }
  if (swapped) {
    // Without an exchange, that name never holds a file of the user's.
    if (removed || (await holds(names.swapped, after)) || (await isSpent(names.swapped))) await remove(names.swapped);
    else kept = await putBack(step, names.swapped, names.mark);
  }
  if (await host.stat(names.staged)) await remove(names.staged);
  return kept;
}
