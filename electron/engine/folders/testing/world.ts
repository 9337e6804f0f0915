import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { ApplyResult, Storage } from '../../../protocol/changes.ts';
import type { Policy } from '../../gate/subject.ts';
import { Blobs } from '../../store/blobs.ts';
import { Database } from '../../store/database.ts';
import { applyItems, discardItems, undoApply } from '../apply.ts';
import { type Copy, insertCopy, loadCopies, type Stores } from '../copy.ts';
import { addCheckpoint, recordWork } from '../history.ts';
import { type ScanOptions, scanHost } from '../host/scan.ts';
import { Withholding } from '../host/withhold.ts';
import { ancestorsOf } from '../names.ts';
import { cleanStore } from '../quota.ts';
import type { PathState } from '../reconcile.ts';
import { type JudgedItem, judge, listItems, select } from '../review.ts';
import { FOLDER, fileVersion, linkVersion, type Version } from '../version.ts';
import { Journal } from '../writer/journal.ts';
import { recover } from '../writer/write.ts';
import { Disk, type Fault, systemError } from './disk.ts';
import { type Entry, isFolder, modeOf, readTree, type Tree, temporaryDirectory, textOf, writeTree } from './tree.ts';

export const TASK = 'task';

export interface WorldOptions {
  /** A directory that exists, in place of a temporary one. */
  root?: string;
  platform?: NodeJS.Platform;
  /** Spares each scan from asking git. */
  rules?: Withholding;
}

/** One task with one real folder, a real database and a real store, driven as the engine drives them. */
export class World implements Disposable {
  readonly home = temporaryDirectory();
  readonly root: string;
  readonly #options: WorldOptions;
  /** Lets the calls of a crashed engine fail, so that what it holds open is closed. */
  readonly #releases: (() => void)[] = [];
  disk!: Disk;
  stores!: Stores;
  copy!: Copy;

  constructor(options: WorldOptions = {}) {
    this.#options = options;
    this.root = options.root ?? join(this.home, 'folder');
    mkdirSync(this.root, { recursive: true });
    this.#open();
    const { db } = this.stores;
    db.transaction(() => {
      db.run("INSERT INTO projects VALUES ('project', '[]')");
      const sql = "INSERT INTO tasks (id, project, mode, isolation, created_at) VALUES (?, 'project', 'auto', 'vm', 0)";
      db.run(sql, TASK);
      insertCopy(db, TASK, { name: 'folder', path: this.root, readOnly: false });
      addCheckpoint(db, TASK, '');
    });
    [this.copy] = loadCopies(this.stores, TASK) as [Copy];
  }

  /** A folder with these files, and a sandbox that has them too. */
  static async with(tree: Tree, options?: WorldOptions): Promise<World> {
    const world = new World(options);
    world.user(tree);
    await world.scan();
    world.send();
    return world;
  }

  get policy(): Policy {
    const roots = [{ name: 'folder', path: this.root, guestPath: '/work/folder', readOnly: false }];
    return { mode: 'auto', rules: [], roots, cwd: '/work/folder' };
  }

  user(tree: Tree): void {
    writeTree(this.root, tree);
  }

  tree(): Tree {
    return { ...readTree(this.root) };
  }

  states(): PathState[] {
    const sql = "SELECT iif(parent = '', name, parent || '/' || name) AS path FROM paths";
    return this.stores.db.all<{ path: string }>(sql).map(({ path }) => this.copy.ledger.get(path));
  }

  async scan(options?: ScanOptions): Promise<void> {
    await scanHost(this.copy, this.#options.rules ?? (await Withholding.load(this.copy.host, new Map())), options);
  }

  /** The agent's edits, as they are collected. Whatever is in their way goes. */
  async agent(tree: Tree): Promise<void> {
    const found = new Map<string, Version>();
    for (const [path, entry] of Object.entries(tree)) {
      if (entry !== null) for (const parent of ancestorsOf(path)) found.set(parent, FOLDER);
      if (!isFolder(entry)) for (const below of this.copy.ledger.descendants(path)) found.set(below.path, null);
      found.set(path, await this.#store(entry));
    }
    await recordWork(this.copy, found);
  }

  send(): void {
    const { ledger } = this.copy;
    this.stores.db.transaction(() => {
      for (const { path } of ledger.unsent('', -1)) ledger.update(path, (state) => ({ ...state, guest: state.copy }));
    });
  }

  items(names?: string[]): JudgedItem[] {
    return judge(select([this.copy], listItems([this.copy]), names), this.policy);
  }

  item(name: string): JudgedItem {
    return this.items([name]).find((item) => item.name === name) as JudgedItem;
  }

  names(): string[] {
    return this.items().map(({ name }) => name);
  }

  /** With a yes to everything, and with no scan first. */
  apply(names?: string[]): Promise<ApplyResult> {
    const ready = this.items(names).filter((item) => !item.conflict);
    return applyItems(TASK, ready);
  }

  discard(names?: string[]): void {
    this.stores.db.transaction(() => discardItems(this.items(names)));
  }

  latest(): Journal | null {
    return Journal.latest(this.stores.db, TASK);
  }

  async undo(): Promise<ApplyResult> {
    const apply = this.latest();
    return apply ? undoApply(TASK, [this.copy], apply) : { applied: [], held: [] };
  }

  clean(): Storage {
    return cleanStore(this.stores);
  }

  /** New objects on the same data, with nothing recovered yet. */
  restart(): void {
    this.#close();
    this.#open();
  }

  recover(): Promise<'apply' | 'undo' | null> {
    return recover(TASK, [this.copy]);
  }

  /**
   * Runs `work` until a call that never returns, and then restarts. The point 2n lies before the nth call that writes,
   * and 2n + 1 after it. False when the work was over before that.
   */
  async crash(point: number, work: () => Promise<unknown>, fault?: Fault): Promise<boolean> {
    const { disk } = this;
    const crashed = Promise.withResolvers<boolean>();
    let writes = 0;
    disk.fault = (call, proceed) => {
      const next = fault ? () => fault(call, proceed) : proceed;
      if (!call.writes || writes++ !== point >> 1) return next();
      try {
        if (point % 2 === 1) next();
      } catch {}
      crashed.resolve(true);
      return new Promise((_, reject) => this.#releases.push(() => reject(systemError('EIO'))));
    };
    const stopped = await Promise.race([crashed.promise, work().then(() => false)]);
    disk.fault = null;
    if (stopped) this.restart();
    return stopped;
  }

  [Symbol.dispose](): void {
    this.#close();
    for (const release of this.#releases) release();
    rmSync(this.home, { recursive: true, force: true });
  }

  #open(): void {
    this.disk = new Disk(this.#options.platform);
    const { io } = this.disk;
    this.stores = { db: new Database(join(this.home, 'state.db')), blobs: new Blobs(join(this.home, 'blobs'), io), io };
    [this.copy] = loadCopies(this.stores, TASK) as [Copy];
  }

  #close(): void {
    this.disk.fault = () => {
      throw systemError('EIO');
    };
    this.disk.closeAll();
    this.stores.db.close();
  }

  async #store(entry: Entry): Promise<Version> {
    const text = textOf(entry);
    if (text !== null)
      return fileVersion({ ...(await this.stores.blobs.add([Buffer.from(text, 'latin1')])), mode: modeOf(entry) });
    return entry === null ? null : isFolder(entry) ? FOLDER : linkVersion((entry as { link: string }).link);
  }
}
