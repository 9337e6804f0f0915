import { constants, type Stats } from 'node:fs';
import { MissingBlob } from '../../store/blobs.ts';
import { errorCode, type HostFolder, isRecent, PathTrouble, reasonFor, stampOf } from '../host/folder.ts';
import { toBytes } from '../names.ts';
import { asFile, FOLDER, fileVersion, linkTarget, type Version } from '../version.ts';
import type { Step } from './plan.ts';
import { Differs, nameRefused, type Site } from './site.ts';

/** A folder that was to be removed holds more than the task knew of. */
export class NotEmpty extends Differs {}

/** The call that replaces or removes a file failed. On a network or a failing drive it may have happened even so. */
export class InDoubt extends PathTrouble {}

export interface Written {
  /** With the permissions that the disk really gave it. */
  version: Version;
  /** False when it was like that already. */
  wrote: boolean;
}

export const CHANGED = 'It has changed in your folder, so it was left as it is.';
const TAKEN = 'Something of this name is in your folder already, so it was left as it is.';

function inDoubt(error: unknown): never {
  throw new InDoubt(reasonFor(error));
}

function creationRefused(error: unknown): never {
  if (errorCode(error) === 'EEXIST') throw new Differs(CHANGED);
  return nameRefused(error);
}

/** Writes the new version under a temporary name beside its place, and returns it with the permissions that it got. */
async function stage({ copy, after }: Step, temporary: string, replaced: Stats | null): Promise<Version> {
  const { host, stores } = copy;
  const file = asFile(after);
  if (!file) {
    await host.io.symlink(toBytes(linkTarget(after) ?? ''), host.at(temporary));
    return after;
  }
  const handle = await host.io.open(host.at(temporary), 'wx', 0o600);
  try {
    for await (const chunk of stores.blobs.read(file.hash)) await handle.writeFile(chunk);
    // Some disks have neither owners nor permissions, and only root may give a file away.
    if (replaced?.isFile())
      await handle
        .chown(replaced.uid, replaced.gid)
        .catch(() => handle.chown(-1, replaced.gid))
        .catch(() => {});
    await handle.chmod(file.mode).catch(() => {});
    await handle.sync();
    return fileVersion({ ...file, mode: (await handle.stat()).mode });
  } catch (error) {
    throw error instanceof MissingBlob ? new Differs(`${error.message} The file was left as it is.`) : error;
  } finally {
    await handle.close();
  }
}

/** The last look. An edit that lands between it and the next system call is the one thing that can still be lost. */
async function lookAgain(step: Step, site: Site, first: Stats | null, rehash: boolean): Promise<void> {
  const { host } = site;
  if (rehash && (await host.observe(step.path)).version !== step.before) throw new Differs(CHANGED);
  await site.checkPresent();
  if ((await host.badParent(step.path)) !== null) throw new Differs(CHANGED);
  const now = await host.stat(step.path);
  const same = step.before === FOLDER ? now?.isDirectory() : (now && stampOf(now)) === (first && stampOf(first));
  if (!same) throw new Differs(CHANGED);
}

/** Unlike a rename, a link never replaces a file that appeared at the last moment. Not every disk has links. */
async function createFile(host: HostFolder, temporary: string, path: string): Promise<void> {
  const linked = await host.io.link(host.at(temporary), host.at(path)).then(
    () => true,
    () => false,
  );
  if (linked) return;
  if (await host.stat(path)) throw new Differs(CHANGED);
  await host.io.rename(host.at(temporary), host.at(path)).catch(creationRefused);
}

/** `mkdir` drops the bits of the umask, and those that pass a group on. */
export async function restoreFolderMode({ copy: { host }, path, folderMode }: Step): Promise<void> {
  if (folderMode === null) return;
  const flags = constants.O_RDONLY | constants.O_DIRECTORY | constants.O_NOFOLLOW;
  const folder = await host.io.open(host.at(path), flags).catch(() => null);
  await folder?.chmod(folderMode).catch(() => {});
  await folder?.close();
}

async function changeFolder(step: Step): Promise<void> {
  const { host } = step.copy;
  if (step.after === FOLDER) {
    await host.io.mkdir(host.at(step.path), step.folderMode ?? 0o777).catch(creationRefused);
    return restoreFolderMode(step);
  }
  await host.io.rmdir(host.at(step.path)).catch((error) => {
    if (errorCode(error) !== 'ENOTEMPTY' && errorCode(error) !== 'EEXIST') throw error;
    throw new NotEmpty('The folder holds files that are not part of this change.');
  });
}

async function changeLeaf(
  step: Step,
  temporary: string,
  site: Site,
  first: Stats | null,
  recent: boolean,
): Promise<Version> {
  const { copy, path, before, after } = step;
  const { host } = copy;
  const old = asFile(before);
  if (old) await site.checkNotOpen(path);
  // Only on Linux can we tell a disk whose times prove nothing.
  const rehash = old !== null && (recent || host.io.platform !== 'linux' || !(await host.hasReliableTimes()));
  if (old && step.backup) await copy.stores.blobs.add(host.read(path, old));
  const target = before === null ? linkTarget(after) : null;
  const staged = after !== null && target === null;
  try {
    const version = staged ? await stage(step, temporary, first) : after;
    await lookAgain(step, site, first, rehash);
    if (after === null) await host.io.unlink(host.at(path)).catch(inDoubt);
    else if (target !== null) await host.io.symlink(toBytes(target), host.at(path)).catch(creationRefused);
    else if (before === null) await createFile(host, temporary, path);
    else await host.io.rename(host.at(temporary), host.at(path)).catch(inDoubt);
    return version;
  } finally {
    if (staged) await host.io.unlink(host.at(temporary)).catch(() => {});
  }
}

/** Carries out one step, or throws for trouble with its path. `temporary` is a free name beside it. */
export async function carryOut(step: Step, temporary: string, site: Site): Promise<Written> {
  const { path, before, after } = step;
  const { host } = site;
  await site.checkPresent();
  // What was to be removed is gone with its folder.
  if (after === null && (await host.badParent(path)) !== null) return { version: null, wrote: false };
  await site.checkPlace(step);
  const stats = await host.stat(path);
  // Judged now: by the time that a large file is staged, nothing is recent any more.
  const recent = stats !== null && isRecent(stats);
  const seen = stats && (await host.observe(path, stats)).version;
  if (seen === after) return { version: after, wrote: false };
  if (seen !== before) throw new Differs(before === null ? TAKEN : CHANGED);

  let version = after;
  if (before === FOLDER || after === FOLDER) {
    await lookAgain(step, site, stats, false);
    await changeFolder(step);
  } else {
    version = await changeLeaf(step, temporary, site, stats, recent);
  }
  site.noteName(path, after !== null);
  return { version, wrote: true };
}
