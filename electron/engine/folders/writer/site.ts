import type { Stats } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { hostNames, isInGit } from '../../gate/verdict/names.ts';
import type { Copy } from '../copy.ts';
import { errorCode, type HostFolder, PathTrouble } from '../host/folder.ts';
import { checkRoot } from '../host/scan.ts';
import { ancestorsOf, fold, isValidPath, joinPath, nameOf, parentOf, windowsRefusal } from '../names.ts';
import type { Step } from './plan.ts';

/** The path is not what the step expected. Trying again will not help until someone has decided something. */
export class Differs extends PathTrouble {}

export const AWAY = 'The folder went away while it was written. Reconnect its drive to see what arrived.';

export function nameRefused(error: unknown): never {
  if (!['EINVAL', 'EILSEQ', 'ENOENT', 'ENAMETOOLONG'].includes(errorCode(error) ?? '')) throw error;
  throw new PathTrouble('This disk does not allow that name. Rename it.');
}

function collision(name: string, other: string): Differs {
  return new Differs(
    `"${name}" collides with "${other}" in your folder: the names differ only by case or by how accents are written. Rename it.`,
  );
}

/** A real folder for the length of one write: which directory it is, and how the names in it are really spelled. */
export class Site {
  readonly host: HostFolder;
  readonly #root: Stats | null;
  /** An undo puts back what the user had, even two names that look the same. */
  readonly #restoring: boolean;
  /** By directory, then by folded name. A case-blind disk does not tell a spelling unless it is asked for a listing. */
  readonly #directories = new Map<string, Map<string, Set<string>>>();
  readonly #removed = new Set<string>();
  #away = false;
  #naps = 30;

  private constructor(host: HostFolder, root: Stats | null, restoring: boolean) {
    this.host = host;
    this.#root = root;
    this.#restoring = restoring;
  }

  static async open(copy: Copy, restoring: boolean): Promise<Site> {
    const root = await copy.host.stat('').catch(() => null);
    await checkRoot(copy);
    return new Site(copy.host, root, restoring);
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

  /** Office programs leave a marker beside an open document, and would save over whatever we put there. */
  async checkNotOpen(path: string): Promise<void> {
    const name = nameOf(path);
    if (!/\.(xls[xmb]?|doc[xm]?|ppt[xm]?|od[stpg]|csv|rtf)$/i.test(name)) return;
    const shortened = /\.(doc[xm]?|rtf)$/i.test(name) ? [`~$${name.slice(1)}`, `~$${name.slice(2)}`] : [];
    for (const marker of [`~$${name}`, `.~lock.${name}#`, ...shortened]) {
      if (await this.host.stat(joinPath(parentOf(path), marker)).catch(() => null)) {
        throw new PathTrouble(
          `It is open in another program. Close it there and try again. If it is not open, delete "${marker}".`,
        );
      }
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
    if (this.#restoring || this.#removed.has(path)) return;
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
