import type { Stats } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { getOrCreate } from '../../base/collections.ts';
import { isInGitDirectory, toFoldedSegments } from '../../gate/verdict/path-folding.ts';
import type { Copy } from '../copy.ts';
import { type HostFolder, PathError, toDirectoryIdentity } from '../host/folder.ts';
import { checkFolderPresent } from '../host/scan.ts';
import { toLedgerNames } from '../host/spelling.ts';
import { companionGroupKey, holdsGroupData, possibleGroupPaths } from '../state/companions.ts';
import {
  ancestorsOf,
  findWindowsNameProblem,
  foldName,
  isValidPath,
  joinPath,
  nameOf,
  parentOf,
} from '../state/paths.ts';
import { sameContent } from '../state/version.ts';
import { FOLDER_WENT_AWAY, fileInUseError, PreconditionFailed, throwNameError } from './errors.ts';
import { wasRestoredByUndo } from './journal.ts';
import type { Step } from './plan.ts';
import { findLastingWriter } from './retry.ts';

function collisionError(name: string, other: string): PreconditionFailed {
  return new PreconditionFailed(
    `"${name}" collides with "${other}" in your folder: the names differ only by case or by how accents are written. Rename it.`,
  );
}

/** The gate has refused the other paths already, but the writer does not rely on that. */
export function isWritable({ copy, path }: Step): boolean {
  return !copy.folder.readOnly && isValidPath(path) && !isInGitDirectory(toFoldedSegments(path));
}

/** The names of the lock files that office programs keep next to a document while it is open. */
function officeLockFiles(name: string): string[] {
  if (/\.(accdb|mdb)$/i.test(name)) return [name.replace(/accdb$/i, 'laccdb').replace(/mdb$/i, 'ldb')];
  if (!/\.(xls[xmb]?|doc[xm]?|ppt[xm]?|od[stpgb]|csv|rtf)$/i.test(name)) return [];
  const shortened = /\.(doc[xm]?|rtf)$/i.test(name) ? [`~$${name.slice(1)}`, `~$${name.slice(2)}`] : [];
  return [`~$${name}`, `.~lock.${name}#`, ...shortened];
}

/**
 * A real folder for the duration of one write. It knows which directory the folder is and how the names in it are
 * really spelled, and makes the checks that come before a step.
 */
export class WriteTarget {
  readonly host: HostFolder;
  readonly #copy: Copy;
  readonly #root: Stats | null;
  /** An undo restores what the user had, even two names that look the same. */
  readonly isRestoring: boolean;
  /**
   * Cached listings, by directory and then by folded name. A case-insensitive disk reveals a spelling only in a
   * listing.
   */
  readonly #directories = new Map<string, Map<string, Set<string>>>();
  readonly #removed = new Set<string>();
  #hasGoneMissing = false;
  #retriesLeft = 30;

  private constructor(copy: Copy, root: Stats | null, restoring: boolean) {
    this.host = copy.host;
    this.#copy = copy;
    this.#root = root;
    this.isRestoring = restoring;
  }

  static async open(copy: Copy, restoring: boolean): Promise<WriteTarget> {
    const root = await copy.host.stat('').catch(() => null);
    await checkFolderPresent(copy);
    return new WriteTarget(copy, root, restoring);
  }

  get identity(): string {
    return this.#root ? toDirectoryIdentity(this.#root) : '';
  }

  /**
   * Whether the folder has been missing at any check. A removed drive leaves an empty mount point, which would accept
   * files.
   */
  async hasGoneMissing(): Promise<boolean> {
    const now = await this.host.stat('').catch(() => null);
    this.#hasGoneMissing ||= !now || now.dev !== this.#root?.dev || now.ino !== this.#root.ino;
    return this.#hasGoneMissing;
  }

  async checkPresent(): Promise<void> {
    if (await this.hasGoneMissing()) throw new PathError(FOLDER_WENT_AWAY);
  }

  /** Whether something exists under exactly this spelling, with only real directories above it. */
  async has(path: string): Promise<boolean> {
    return (await this.hasFolder(parentOf(path))) && (await this.#similarNames(path)).has(nameOf(path));
  }

  async hasFolder(path: string): Promise<boolean> {
    return path === '' || ((await this.has(path)) && (await this.host.stat(path))?.isDirectory() === true);
  }

  recordName(path: string, present: boolean): void {
    const name = nameOf(path);
    const alike = this.#directories.get(parentOf(path))?.get(foldName(name));
    if (present) alike?.add(name);
    else alike?.delete(name);
    if (!present) this.#removed.add(path);
  }

  /** Drops the cached listing of a path's directory, for when the effect of a call is unknown. */
  forgetListing(path: string): void {
    this.#directories.delete(parentOf(path));
  }

  /**
   * Throws unless the step's path may be written, and is reached through real folders of exactly that spelling. Returns
   * what is at the path.
   */
  async checkPath(step: Step): Promise<Stats | null> {
    if (step.copy.folder.readOnly) throw new PreconditionFailed('Its folder is read-only. Make it read-write first.');
    if (!isWritable(step)) throw new PreconditionFailed('Nothing may be written there.');
    await this.checkAncestors(step);
    return this.#checkName(step.path, step);
  }

  /** Throws unless only real folders of exactly that spelling are above the step's path. */
  async checkAncestors(step: Step): Promise<void> {
    for (const parent of ancestorsOf(step.path)) {
      if (!(await this.#checkName(parent, step))?.isDirectory())
        throw new PreconditionFailed(`"${parent}" is not a folder there, so nothing was written below it.`);
    }
  }

  /** Throws if a program has the file open. It would go on writing to the old file, or save over the new one. */
  async checkNotOpen(path: string): Promise<void> {
    const writer = await findLastingWriter(this.host, path);
    if (writer) throw fileInUseError(writer);
    for (const marker of officeLockFiles(nameOf(path))) {
      if (await this.host.stat(joinPath(parentOf(path), marker)).catch(() => null)) {
        throw new PathError(
          `It is open in another program. Close it there and try again. If it is not open, delete "${marker}".`,
        );
      }
    }
  }

  /**
   * Throws unless the file's companions are the versions that its new version was made with. `planned` tells which
   * companions change in the same write. The caller must have checked the file's parents.
   */
  async checkCompanions({ copy, path, details }: Step, planned: (path: string) => boolean): Promise<void> {
    const group = companionGroupKey(path);
    for (const other of possibleGroupPaths(group)) {
      if (other === path || planned(other)) continue;
      const stats = await this.host.stat(other).catch(() => null);
      if (other === group && stats?.isDirectory()) return;
      // On a case-insensitive disk, the other spellings of a name find the same file.
      if (!stats?.isFile() || (group.endsWith('.shp') && !(await this.has(other)))) continue;
      const writer = await findLastingWriter(this.host, other);
      if (writer) throw fileInUseError(writer, nameOf(other));
      const { version } = await this.host.observe(other, stats);
      if (!holdsGroupData(other, version) || sameContent(version, details.companions?.[other] ?? null)) continue;
      const wasBeside = sameContent(version, details.foundBeside?.[other] ?? null);
      if (this.isRestoring && (wasBeside || wasRestoredByUndo(copy, other, version))) continue;
      throw new PreconditionFailed(
        `"${nameOf(other)}" belongs with it, and holds data that this version lacks. Open the file in its own program ` +
          'and close it again, so that everything is saved.',
      );
    }
  }

  /** Checks the last name of `part`, which is the step's path or one of its ancestors. Returns what is there. */
  async #checkName(part: string, { before }: Step): Promise<Stats | null> {
    const refusal = this.host.io.platform === 'win32' && findWindowsNameProblem(nameOf(part));
    if (refusal) throw new PathError(`This name cannot be used: ${refusal}. Rename it.`);
    const stats = await this.#statListed(part).catch(throwNameError);
    if (stats) await this.#checkSpelling(part);
    else if (before === null) await this.#checkNoUnicodeTwin(part);
    return stats;
  }

  /**
   * Like `stat`, but waits out stale answers. A FUSE disk may answer to another spelling of a removed name for a
   * second.
   */
  async #statListed(path: string): Promise<Stats | null> {
    for (;;) {
      const stats = await this.host.stat(path);
      if (!stats || (await this.#similarNames(path)).size > 0) return stats;
      // The cached listing may be older than the file.
      this.#directories.delete(parentOf(path));
      if ((await this.#similarNames(path)).size > 0 || this.#retriesLeft === 0) return stats;
      this.#retriesLeft--;
      await sleep(100);
    }
  }

  /** The disk answers to this name. This throws if the file that it finds is really spelled differently. */
  async #checkSpelling(path: string): Promise<void> {
    const name = nameOf(path);
    const alike = await this.#similarNames(path);
    if (alike.has(name)) return;
    const [other] = alike;
    if (other !== undefined) throw collisionError(name, other);
    throw new PreconditionFailed(`This disk takes "${name}" for another name in your folder. Rename it.`);
  }

  /**
   * Refuses a new name that differs from an existing one only in its Unicode form, since nobody could tell them apart.
   */
  async #checkNoUnicodeTwin(path: string): Promise<void> {
    const name = nameOf(path);
    const alike = await this.#similarNames(path);
    if (this.isRestoring || this.#removed.has(path)) return;
    const twin = [...alike].find((other) => other !== name && other.normalize() === name.normalize());
    if (twin !== undefined) throw collisionError(name, twin);
  }

  /** The names in a path's directory that differ from its name at most by case and Unicode form. */
  async #similarNames(path: string): Promise<Set<string>> {
    const parent = parentOf(path);
    let groups = this.#directories.get(parent);
    if (!groups) {
      groups = new Map();
      const names = await toLedgerNames(this.#copy, parent, await this.host.list(parent));
      for (const name of names) getOrCreate(groups, foldName(name), () => new Set()).add(name);
      this.#directories.set(parent, groups);
    }
    return getOrCreate(groups, foldName(nameOf(path)), () => new Set());
  }
}
