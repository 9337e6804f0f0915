import type { Stats } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { hostNames, isInGit } from '../../gate/verdict/names.ts';
import { groupOf, holdsData, namesInGroup } from '../companions.ts';
import type { Copy } from '../copy.ts';
import { type HostFolder, identityOf, PathTrouble } from '../host/folder.ts';
import { checkRoot } from '../host/scan.ts';
import { ancestorsOf, fold, isValidPath, joinPath, nameOf, parentOf, windowsRefusal } from '../names.ts';
import { sameContent } from '../version.ts';
import { wasPutBack } from './journal.ts';
import type { Step } from './plan.ts';
import { AWAY, Differs, inUse, nameRefused } from './trouble.ts';

function collision(name: string, other: string): Differs {
  return new Differs(
    `"${name}" collides with "${other}" in your folder: the names differ only by case or by how accents are written. Rename it.`,
  );
}

/** The names of the lock files that office programs keep next to a document while it is open. */
function markersOf(name: string): string[] {
  if (/\.(accdb|mdb)$/i.test(name)) return [name.replace(/accdb$/i, 'laccdb').replace(/mdb$/i, 'ldb')];
  if (!/\.(xls[xmb]?|doc[xm]?|ppt[xm]?|od[stpgb]|csv|rtf)$/i.test(name)) return [];
  const shortened = /\.(doc[xm]?|rtf)$/i.test(name) ? [`~$${name.slice(1)}`, `~$${name.slice(2)}`] : [];
  return [`~$${name}`, `.~lock.${name}#`, ...shortened];
}

/**
 * A real folder for the duration of one write. It knows which directory the folder is and how the names in it are
 * really spelled, and makes the checks that come before a step.
 */
export class Site {
  readonly host: HostFolder;
  readonly #root: Stats | null;
  /** An undo restores what the user had, even two names that look the same. */
  readonly isRestoring: boolean;
  /**
   * Cached listings, by directory and then by folded name. A case-insensitive disk reveals a spelling only in a
   * listing.
   */
  readonly #directories = new Map<string, Map<string, Set<string>>>();
  readonly #removed = new Set<string>();
  #away = false;
  #naps = 30;

  private constructor(host: HostFolder, root: Stats | null, restoring: boolean) {
    this.host = host;
    this.#root = root;
    this.isRestoring = restoring;
  }

  static async open(copy: Copy, restoring: boolean): Promise<Site> {
    const root = await copy.host.stat('').catch(() => null);
    await checkRoot(copy);
    return new Site(copy.host, root, restoring);
  }

  get identity(): string {
    return this.#root ? identityOf(this.#root) : '';
  }

  /**
   * Whether the folder has been missing at any check. A removed drive leaves an empty mount point, which would accept
   * files.
   */
  async wentAway(): Promise<boolean> {
    const now = await this.host.stat('').catch(() => null);
    this.#away ||= !now || now.dev !== this.#root?.dev || now.ino !== this.#root.ino;
    return this.#away;
  }

  async checkPresent(): Promise<void> {
    if (await this.wentAway()) throw new PathTrouble(AWAY);
  }

  /** Whether something exists under exactly this spelling, with only real directories above it. */
  async has(path: string): Promise<boolean> {
    return (await this.hasFolder(parentOf(path))) && (await this.#alike(path)).has(nameOf(path));
  }

  async hasFolder(path: string): Promise<boolean> {
    return path === '' || ((await this.has(path)) && (await this.host.stat(path))?.isDirectory() === true);
  }

  noteName(path: string, present: boolean): void {
    const name = nameOf(path);
    const alike = this.#directories.get(parentOf(path))?.get(fold(name));
    if (present) alike?.add(name);
    else alike?.delete(name);
    if (!present) this.#removed.add(path);
  }

  /** Drops the cached listing of a path's directory, for when the effect of a call is unknown. */
  forgetNamesBeside(path: string): void {
    this.#directories.delete(parentOf(path));
  }

  async checkPlace({ copy, path, before }: Step): Promise<void> {
    // The gate has refused such paths already, but the writer does not rely on that.
    if (copy.folder.readOnly || !isValidPath(path) || isInGit(hostNames(path)))
      throw new Differs('Nothing may be written there.');
    for (const part of [...ancestorsOf(path), path]) {
      const name = nameOf(part);
      const refusal = this.host.io.platform === 'win32' && windowsRefusal(name);
      if (refusal) throw new PathTrouble(`This name cannot be used: ${refusal}. Rename it.`);
      const stats = await this.#statListed(part).catch(nameRefused);
      if (stats) await this.#checkSpelling(part);
      else if (before === null) await this.#checkNoTwin(part);
      if (part !== path && !stats?.isDirectory())
        throw new Differs(`"${part}" is not a folder there, so nothing was written below it.`);
    }
  }

  /** Throws if a program has the file open. It would go on writing to the old file, or save over the new one. */
  async checkNotOpen(path: string): Promise<void> {
    const writer = await this.host.io.findWriter(this.host.at(path));
    if (writer) throw inUse(writer);
    for (const marker of markersOf(nameOf(path))) {
      if (await this.host.stat(joinPath(parentOf(path), marker)).catch(() => null)) {
        throw new PathTrouble(
          `It is open in another program. Close it there and try again. If it is not open, delete "${marker}".`,
        );
      }
    }
  }

  /**
   * Throws unless the file's companions are the versions that its new version was made with. `planned` tells which
   * companions change in the same write.
   */
  async checkCompanions({ copy, path, details }: Step, planned: (path: string) => boolean): Promise<void> {
    const group = groupOf(path);
    for (const other of namesInGroup(group)) {
      if (other === path || planned(other) || (await this.host.badParent(other)) !== null) continue;
      const stats = await this.host.stat(other).catch(() => null);
      if (other === group && stats?.isDirectory()) return;
      // On a case-insensitive disk, the other spellings of a name find the same file.
      if (!stats?.isFile() || (group.endsWith('.shp') && !(await this.has(other)))) continue;
      const writer = await this.host.io.findWriter(this.host.at(other));
      if (writer) throw inUse(writer, nameOf(other));
      const { version } = await this.host.observe(other, stats);
      if (!holdsData(other, version) || sameContent(version, details.companions?.[other] ?? null)) continue;
      const wasBeside = sameContent(version, details.foundBeside?.[other] ?? null);
      if (this.isRestoring && (wasBeside || wasPutBack(copy, other, version))) continue;
      throw new Differs(
        `"${nameOf(other)}" belongs with it, and holds data that this version lacks. Open the file in its own program ` +
          'and close it again, so that everything is saved.',
      );
    }
  }

  /**
   * Like `stat`, but waits out stale answers. A FUSE disk may answer to another spelling of a removed name for a
   * second.
   */
  async #statListed(path: string): Promise<Stats | null> {
    for (;;) {
      const stats = await this.host.stat(path);
      if (!stats || (await this.#alike(path)).size > 0) return stats;
      // The cached listing may be older than the file.
      this.#directories.delete(parentOf(path));
      if ((await this.#alike(path)).size > 0 || this.#naps === 0) return stats;
      this.#naps--;
      await sleep(100);
    }
  }

  /** The disk answers to this name. This throws if the file that it finds is really spelled differently. */
  async #checkSpelling(path: string): Promise<void> {
    const name = nameOf(path);
    const alike = await this.#alike(path);
    if (alike.has(name)) return;
    const [other] = alike;
    if (other !== undefined) throw collision(name, other);
    throw new Differs(`This disk takes "${name}" for another name in your folder. Rename it.`);
  }

  /**
   * Refuses a new name that differs from an existing one only in its Unicode form, since nobody could tell them apart.
   */
  async #checkNoTwin(path: string): Promise<void> {
    const name = nameOf(path);
    const alike = await this.#alike(path);
    if (this.isRestoring || this.#removed.has(path)) return;
    const twin = [...alike].find((other) => other !== name && other.normalize() === name.normalize());
    if (twin !== undefined) throw collision(name, twin);
  }

  /** The names in a path's directory that differ from its name at most by case and Unicode form. */
  async #alike(path: string): Promise<Set<string>> {
    const parent = parentOf(path);
    let groups = this.#directories.get(parent);
    if (!groups) {
      groups = new Map();
      for (const name of await this.host.list(parent))
        groups.set(fold(name), (groups.get(fold(name)) ?? new Set()).add(name));
      this.#directories.set(parent, groups);
    }
    const key = fold(nameOf(path));
    if (!groups.has(key)) groups.set(key, new Set());
    return groups.get(key) as Set<string>;
  }
}
