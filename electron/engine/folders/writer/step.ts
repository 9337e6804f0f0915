import type { Stats } from 'node:fs';
import { hostNames, isInGit } from '../../gate/verdict/names.ts';
import { MissingBlob } from '../../store/blobs.ts';
import { errorCode, type HostFolder, isRecent, PathTrouble, stampOf } from '../host/folder.ts';
import { ancestorsOf, fold, isValidPath, joinPath, nameOf, parentOf, toBytes, windowsRefusal } from '../names.ts';
import { asFile, FOLDER, fileVersion, linkTarget, type Version } from '../version.ts';
import type { Step } from './plan.ts';

/** The path is not what the step expected. Trying again will not help until someone has decided something. */
export class Differs extends PathTrouble {}

/** A folder that was to be removed holds more than the task knew of. */
export class NotEmpty extends Differs {}

export interface Written {
  /** With the permissions that the disk really gave it. */
  version: Version;
  /** False when it was like that already. */
  wrote: boolean;
}

const CHANGED = 'It has changed in your folder, so it was left as it is.';

/** The names in each directory as they are really spelled, which a case-blind disk does not tell by itself. */
export class Spellings {
  readonly #host: HostFolder;
  readonly #directories = new Map<string, Map<string, Set<string>>>();

  constructor(host: HostFolder) {
    this.#host = host;
  }

  /** The names beside a path that differ from its own at most by case and Unicode form. */
  async alike(path: string): Promise<Set<string>> {
    const parent = parentOf(path);
    let groups = this.#directories.get(parent);
    if (!groups) {
      groups = new Map();
      for (const name of await this.#host.list(parent))
        groups.set(fold(name), (groups.get(fold(name)) ?? new Set()).add(name));
      this.#directories.set(parent, groups);
    }
    const key = fold(nameOf(path));
    if (!groups.has(key)) groups.set(key, new Set());
    return groups.get(key) as Set<string>;
  }
}

function collision(name: string, other: string): Differs {
  return new Differs(
    `"${name}" collides with "${other}" in your folder: the names differ only by case or by how accents are written. Rename it.`,
  );
}

async function checkPlace({ copy, path, before }: Step, spellings: Spellings): Promise<void> {
  const { host } = copy;
  // The gate has refused these already. The writer does not rely on that.
  if (copy.folder.readOnly || !isValidPath(path) || isInGit(hostNames(path)))
    throw new Differs('Nothing may be written there.');
  for (const part of [...ancestorsOf(path), path]) {
    const name = nameOf(part);
    const refusal = host.io.platform === 'win32' && windowsRefusal(name);
    if (refusal) throw new PathTrouble(`This name cannot be used: ${refusal}. Rename it.`);
    const stats = await host.stat(part).catch(nameRefused);
    const alike = await spellings.alike(part);
    // Found under another spelling, or about to become a twin that nobody could tell from the first.
    const twin = [...alike].find((other) => stats || (before === null && other.normalize() === name.normalize()));
    if (twin !== undefined && !alike.has(name)) throw collision(name, twin);
    if (part !== path && !stats?.isDirectory())
      throw new Differs(`"${part}" is not a folder there, so nothing was written below it.`);
  }
}

/** Office programs leave a marker beside an open document, and would save over whatever we put there. */
async function checkNotOpen(host: HostFolder, path: string): Promise<void> {
  const name = nameOf(path);
  if (!/\.(xls[xmb]?|doc[xm]?|ppt[xm]?|od[stpg]|csv|rtf)$/i.test(name)) return;
  const shortened = /\.(doc[xm]?|rtf)$/i.test(name) ? [`~$${name.slice(1)}`, `~$${name.slice(2)}`] : [];
  for (const marker of [`~$${name}`, `.~lock.${name}#`, ...shortened]) {
    if (await host.stat(joinPath(parentOf(path), marker)).catch(() => null)) {
      throw new PathTrouble(
        `It is open in another program. Close it there and try again. If it is not open, delete "${marker}".`,
      );
    }
  }
}

function nameRefused(error: unknown): never {
  if (!['EINVAL', 'EILSEQ', 'ENOENT', 'ENAMETOOLONG'].includes(errorCode(error) ?? '')) throw error;
  throw new PathTrouble('This disk does not allow that name. Rename it.');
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
async function lookAgain({ copy: { host }, path, before }: Step, first: Stats | null): Promise<void> {
  if ((await host.badParent(path)) !== null) throw new Differs(CHANGED);
  const doubtful = first?.isFile() && (isRecent(first) || !(await host.hasReliableTimes()));
  if (doubtful && (await host.observe(path)).version !== before) throw new Differs(CHANGED);
  const now = await host.stat(path);
  if ((now && stampOf(now)) !== (first && stampOf(first))) throw new Differs(CHANGED);
}

/** Unlike a rename, a link never replaces a file that appeared at the last moment. */
async function create(host: HostFolder, temporary: string, path: string, isFile: boolean): Promise<void> {
  try {
    if (isFile) return await host.io.link(host.at(temporary), host.at(path));
  } catch (error) {
    if (errorCode(error) === 'EEXIST') throw new Differs(CHANGED);
  }
  await host.io.rename(host.at(temporary), host.at(path)).catch(nameRefused);
}

async function changeFolder({ copy: { host }, path, after, folderMode }: Step): Promise<void> {
  if (after === FOLDER) return void (await host.io.mkdir(host.at(path), folderMode ?? 0o777).catch(nameRefused));
  await host.io.rmdir(host.at(path)).catch((error) => {
    if (errorCode(error) !== 'ENOTEMPTY' && errorCode(error) !== 'EEXIST') throw error;
    throw new NotEmpty('The folder holds files that are not part of this change.');
  });
}

/** Carries out one step, or throws for trouble with its path. `temporary` is a free name beside it. */
export async function carryOut(step: Step, temporary: string, spellings: Spellings): Promise<Written> {
  const { copy, path, before, after } = step;
  const { host } = copy;
  // What was to be removed is gone with its folder.
  if (after === null && (await host.badParent(path)) !== null) return { version: null, wrote: false };
  await checkPlace(step, spellings);
  const seen = await host.observe(path);
  if (seen.version === after) return { version: after, wrote: false };
  if (seen.version !== before)
    throw new Differs(
      before === null ? 'Something of this name is in your folder already, so it was left as it is.' : CHANGED,
    );

  let version = after;
  if (before === FOLDER || after === FOLDER) {
    await changeFolder(step);
  } else {
    const old = asFile(before);
    if (old) await checkNotOpen(host, path);
    if (old && step.backup) await copy.stores.blobs.add(host.read(path, old));
    try {
      if (after !== null) version = await stage(step, temporary, seen.stats);
      await lookAgain(step, seen.stats);
      if (after === null) await host.io.unlink(host.at(path));
      else if (before === null) await create(host, temporary, path, asFile(after) !== null);
      else await host.io.rename(host.at(temporary), host.at(path));
    } finally {
      if (after !== null) await host.io.unlink(host.at(temporary)).catch(() => {});
    }
  }
  const alike = await spellings.alike(path);
  if (after === null) alike.delete(nameOf(path));
  else alike.add(nameOf(path));
  return { version, wrote: true };
}
