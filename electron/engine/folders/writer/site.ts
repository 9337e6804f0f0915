import type { Stats } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { hostNames, isInGit } from '../../gate/verdict/names.ts';
import { groupOf, holdsData, namesInGroup } from '../companions.ts';
import type { Copy } from '../copy.ts';
import { type HostFolder, identityOf, PathTrouble } from '../host/folder.ts';
import { checkRoot } from '../host/scan.ts';
import { ancestorsOf, fold, isValidPath, joinPath, nameOf, parentOf, windowsRefusal } from '../names.ts';
import { sameContent, type Version } from '../version.ts';
import type { Step } from './plan.ts';
import { AWAY, Differs, inUse, nameRefused } from './trouble.ts';

function collision(name: string, other: string): Differs {
  return new Differs(
    `"${name}" collides with "${other}" in your folder: the names differ only by case or by how accents are written. Rename it.`,
  );
}

/** Whether an undo has given a path this version, which is then the user's own from before the task. */
function wasPutBack({ id, stores }: Copy, path: string, version: Version): boolean {
  const sql = 'SELECT 1 FROM steps WHERE owner = ? AND path = ? AND undone AND before = ?';
  return stores.db.get(sql, id, path, version) !== undefined;
}

/** The files that office programs leave beside a document for as long as it is open. */
function markersOf(name: string): string[] {
  if (/\.(accdb|mdb)$/i.test(name)) return [name.replace(/accdb$/i, 'laccdb').replace(/mdb$/i, 'ldb')];
  if (!/\.(xls[xmb]?|doc[xm]?|ppt[xm]?|od[stpgb]|csv|rtf)$/i.test(name)) return [];
  const shortened = /\.(doc[xm]?|rtf)$/i.test(name) ? [`~$${name.slice(1)}`, `~$${name.slice(2)}`] : [];
  return [`~$${name}`, `.~lock.${name}#`, ...shortened];
}

/** A real folder for the length of one write: which directory it is, and how the names in it are really spelled. */
export class Site {
  readonly host: HostFolder;
  readonly #root: Stats | null;
  /** An undo puts back what the user had, even two names that look the same. */
  readonly isRestoring: boolean;
  /** By directory, then by folded name. A case-blind disk does not tell a spelling unless it is asked for a listing. */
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

  /** Whether the folder has been missing at any look. A drive leaves an empty mount point, which would take files. */
  async wentAway(): Promise<boolean> {
    const now = await this.host.stat('').catch(() => null);
    this.#away ||= !now || now.dev !== this.#root?.dev || now.ino !== this.#root.ino;
    return this.#away;
  }

  async checkPresent(): Promise<void> {
    if (await this.wentAway()) throw new PathTrouble(AWAY);
  }

  /** Whether something is there under this very spelling, and below real directories. */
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

  /** For when it is not known what a call has done. */
  forgetNamesBeside(path: string): void {
    this.#directories.delete(parentOf(path));
  }

  async checkPlace({ copy, path, before }: Step): Promise<void> {
    // The gate has refused these already. The writer does not rely on that.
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

  /** A program that has the file open would go on writing to the old one, or save over the new one. */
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

  /** A file may change only beside the companions that its new version was made with. `planned` are those that change too. */
  async checkCompanions({ copy, path, details }: Step, planned: (path: string) => boolean): Promise<void> {
    const group = groupOf(path);
    for (const other of namesInGroup(group)) {
      if (other === path || planned(other) || (await this.host.badParent(other)) !== null) continue;
      const stats = await this.host.stat(other).catch(() => null);
      if (other === group && stats?.isDirectory()) return;
      // On a disk that ignores case, the other spellings of a name find the same file.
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

  /** For a second after a file is removed, a FUSE disk may still answer to another spelling of its name. */
  async #statListed(path: string): Promise<Stats | null> {
    for (;;) {
      const stats = await this.host.stat(path);
      if (!stats || (await this.#alike(path)).size > 0) return stats;
      // The listing may be older than the file.
      this.#directories.delete(parentOf(path));
      if ((await this.#alike(path)).size > 0 || this.#naps === 0) return stats;
      this.#naps--;
      await sleep(100);
    }
  }

  /** The disk answers to this name, but it may mean another file by it. */
  async #checkSpelling(path: string): Promise<void> {
    const name = nameOf(path);
    const alike = await this.#alike(path);
    if (alike.has(name)) return;
    const [other] = alike;
    if (other !== undefined) throw collision(name, other);
    throw new Differs(`This disk takes "${name}" for another name in your folder. Rename it.`);
  }

  /** Nobody could tell a new name from one that differs only in its Unicode form. */
  async #checkNoTwin(path: string): Promise<void> {
    const name = nameOf(path);
    const alike = await this.#alike(path);
    if (this.isRestoring || this.#removed.has(path)) return;
    const twin = [...alike].find((other) => other !== name && other.normalize() === name.normalize());
    if (twin !== undefined) throw collision(name, twin);
  }

  /** The names beside a path that differ from its own at most by case and Unicode form. */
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
