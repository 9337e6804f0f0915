import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { ApplyRecord, ApplyResult, StorageUsage } from '../../../protocol/changes.ts';
import type { TrashEntry } from '../../../protocol/trash.ts';
import { sha256 } from '../../base/hash.ts';
import type { Policy } from '../../gate/subject.ts';
import { BlobStore } from '../../store/blobs.ts';
import { insertCopy } from '../../store/tables/copies.ts';
import { listTrash } from '../../store/tables/trash.ts';
import { openTestDatabase } from '../../store/testing/database.ts';
import { moveToCheckpoint } from '../../tasks/operations/checkpoint-moves.ts';
import { applyItems } from '../changes/apply.ts';
import { discardChanges, resolveConflict } from '../changes/resolve.ts';
import { type JudgedItem, judgeItems, listItems, selectItems, toChange } from '../changes/review.ts';
import { describeApply, undoApply } from '../changes/undo.ts';
import { type Copy, loadCopies, type Stores } from '../copy.ts';
import { addCheckpoint } from '../history/checkpoints.ts';
import { type RestoreResult, recordCollected } from '../history/history.ts';
import { restoreTrashedChanges } from '../history/trashed-changes.ts';
import { HostFolder } from '../host/folder.ts';
import { type ScanOptions, scanHost } from '../host/scan.ts';
import { WithholdingRules } from '../host/withholding/rules.ts';
import { ancestorsOf } from '../state/paths.ts';
import { type PathState, versionForGuest } from '../state/reconcile.ts';
import { asFile, FOLDER, fileVersion, linkVersion, type Version } from '../state/version.ts';
import { timeInCopy } from '../state/version-times.ts';
import { cleanStore } from '../storage/quota.ts';
import { Journal } from '../writer/journal.ts';
import { recoverWrites } from '../writer/write.ts';
import { Disk, type DiskOptions, type Fault, systemError } from './disk.ts';
import { type Entry, isFolder, modeOf, readTree, type Tree, temporaryDirectory, textOf, writeTree } from './tree.ts';

export const TASK = 'task';

export interface WorldOptions extends DiskOptions {
  /** An existing directory to use instead of a temporary one. */
  root?: string;
  /** Fixed rules, which save each scan from asking git. */
  rules?: WithholdingRules;
}

let plainRules: Promise<WithholdingRules> | undefined;

/** The rules of a folder that has neither a repository nor ignore files. */
export function withoutIgnoreFiles(): Promise<WithholdingRules> {
  if (!plainRules) {
    const empty = temporaryDirectory();
    plainRules = WithholdingRules.load(new HostFolder(empty), []).then((rules) => {
      rmSync(empty, { recursive: true });
      // A scan passes in the names of another folder, whose .git these rules would fail to find in theirs.
      const getFingerprint = rules.getFingerprint.bind(rules);
      rules.getFingerprint = (directory, names) =>
        getFingerprint(
          directory,
          names.filter((name) => name !== '.git'),
        );
      return rules;
    });
  }
  return plainRules;
}

/** One task with one real folder, a real database and a real store, driven as the engine drives them. */
export class World implements Disposable {
  readonly home = temporaryDirectory();
  readonly root: string;
  readonly #options: WorldOptions;
  /** These make the hanging calls of a crashed engine fail, so that it closes the files that it has open. */
  readonly #releases: (() => void)[] = [];
  /** Every text that the sandbox may hold, by its hash. */
  readonly #texts = new Map<string, string>();
  /** The dates of the sandbox's files, in milliseconds. */
  readonly #times = new Map<string, number>();
  /** The sandbox's clock. It moves on with each edit, and never shows a date that a test gives to a file. */
  #clock = Date.parse('2024-01-01');
  disk!: Disk;
  stores!: Stores;
  copy!: Copy;

  constructor(options: WorldOptions = {}) {
    this.#options = options;
    this.root = options.root ?? join(this.home, 'folder');
    mkdirSync(this.root, { recursive: true });
    this.#open();
    const { db } = this.stores;
    this.copy = db.transaction(() => {
      db.run("INSERT INTO projects VALUES ('project', '[]')");
      return this.addTask(TASK);
    });
  }

  /** Creates a folder with these files, and a sandbox that has them too. */
  static async with(tree: Tree, options?: WorldOptions): Promise<World> {
    const world = new World(options);
    world.user(tree);
    await world.scan();
    world.send();
    return world;
  }

  /** Like `with`, but git is never asked. `prepare` can give the files metadata before they are scanned. */
  static async plain(tree: Tree, prepare?: (world: World) => void, options?: WorldOptions): Promise<World> {
    const world = new World({ ...options, rules: await withoutIgnoreFiles() });
    world.user(tree);
    prepare?.(world);
    await world.sync();
    return world;
  }

  get policy(): Policy {
    const roots = [{ name: 'folder', path: this.root, guestPath: '/work/folder', readOnly: false }];
    return { mode: 'auto', rules: [], roots, cwd: '/work/folder' };
  }

  at(path: string): string {
    return join(this.root, path);
  }

  user(tree: Tree): void {
    writeTree(this.root, tree);
    for (const text of Object.values(tree).map(textOf)) if (text !== null) this.remember(text);
  }

  /** Registers a text that may get into the sandbox other than through `user` or `agent`. */
  remember(text: string): string {
    this.#texts.set(sha256(Buffer.from(text, 'latin1')), text);
    return text;
  }

  textOf(version: Version): string | undefined {
    return this.#texts.get(asFile(version)?.hash ?? '');
  }

  tree(): Tree {
    return { ...readTree(this.root) };
  }

  /** Makes another task with a copy of the same folder, which has not been scanned yet. */
  addTask(task: string): Copy {
    const { db } = this.stores;
    const sql = "INSERT INTO tasks (id, project, mode, isolation, created_at) VALUES (?, 'project', 'auto', 'vm', 0)";
    db.run(sql, task);
    insertCopy(db, task, { name: 'folder', path: this.root, readOnly: false });
    addCheckpoint(db, task, '');
    return loadCopies(this.stores, task)[0] as Copy;
  }

  states({ id, ledger } = this.copy): PathState[] {
    const sql =
      "SELECT iif(parent = '', name, parent || '/' || name) AS path FROM all_paths WHERE owner = ? ORDER BY parent, name";
    return this.stores.db.all<{ path: string }>(sql, id).map(({ path }) => ledger.get(path));
  }

  async scan(options?: ScanOptions): Promise<void> {
    await scanHost(this.copy, this.#options.rules ?? (await WithholdingRules.load(this.copy.host, [])), options);
  }

  /** Makes edits as the agent, and collects them. Whatever is in their way is removed. */
  async agent(tree: Tree): Promise<void> {
    const found = new Map<string, Version>();
    for (const [path, entry] of Object.entries(tree)) {
      if (entry !== null) for (const parent of ancestorsOf(path)) found.set(parent, FOLDER);
      if (!isFolder(entry)) for (const below of this.copy.ledger.descendants(path)) found.set(below.path, null);
      found.set(path, await this.#store(entry));
    }
    await this.#collect(found, new Map());
  }

  /** Moves each key to its value as the agent, all at once. As with `mv`, a moved file keeps its date. */
  async move(moves: Record<string, string>): Promise<void> {
    const { ledger } = this.copy;
    const within = (top: string): PathState[] =>
      [ledger.get(top), ...ledger.descendants(top)].filter(({ guest }) => guest !== null);
    const found = new Map<string, Version>(
      Object.entries(moves).flatMap((ends) => ends.flatMap(within).map(({ path }) => [path, null] as const)),
    );
    const times = new Map<string, number | undefined>();
    for (const [from, to] of Object.entries(moves)) {
      for (const parent of ancestorsOf(to)) found.set(parent, FOLDER);
      for (const { path, guest } of within(from)) {
        // The sandbox sends the bytes of every new path, even for a moved file.
        if (asFile(guest)) await this.#store(this.textOf(guest) as string);
        found.set(to + path.slice(from.length), guest);
        times.set(to + path.slice(from.length), this.#times.get(path));
      }
    }
    await this.#collect(found, times);
  }

  timeInSandbox(path: string): number | undefined {
    return this.#times.get(path);
  }

  send(): void {
    const { ledger } = this.copy;
    this.stores.db.transaction(() => {
      for (const state of [...ledger.unsent('', -1), ...ledger.unsentTimes(-1)]) {
        this.#times.set(state.path, timeInCopy(this.copy, state) ?? this.#clock);
        ledger.update(state.path, (now) => ({ ...now, guest: versionForGuest(now), timeUnsent: false }));
      }
    });
  }

  /** Scans and sends, as the engine does before each command. */
  async sync(): Promise<void> {
    await this.scan();
    this.send();
  }

  items(names?: string[]): JudgedItem[] {
    return judgeItems(selectItems([this.copy], listItems([this.copy]), names), this.policy);
  }

  item(name: string): JudgedItem {
    return this.items([name]).find((item) => item.name === name) as JudgedItem;
  }

  names(): string[] {
    return this.items().map(({ name }) => name);
  }

  /** Maps the name of each change to the reason why it needs an explicit yes. */
  cautions(): Record<string, string | null> {
    return Object.fromEntries(this.items().map((item) => [item.name, toChange(item).caution]));
  }

  /** Applies with a yes to everything, and without scanning first. */
  apply(names?: string[]): Promise<ApplyResult> {
    const ready = this.items(names).filter((item) => !item.conflict);
    return applyItems(TASK, ready);
  }

  /** Applies what the end of a turn in Full autonomy would. */
  applyAutomatically(): Promise<ApplyResult> {
    return applyItems(TASK, this.automatic());
  }

  automatic(): JudgedItem[] {
    return this.items().filter(({ conflict, verdict }) => !conflict && verdict.effect === 'allow');
  }

  discard(names?: string[]): void {
    discardChanges(this.items(names));
  }

  /** Resolves a conflict for the file and the rest of its group. */
  resolve(name: string, keep: 'host' | 'task' | 'merge'): Promise<void> {
    const item = this.item(name);
    const others = this.items([name]).filter((each) => item.group && each.group === item.group && each.name !== name);
    return resolveConflict(item, keep, others);
  }

  /** Ends a turn. */
  checkpoint(): void {
    addCheckpoint(this.stores.db, TASK, '');
  }

  /** Goes back or forward to a checkpoint. */
  rewind(number: number): ReturnType<typeof moveToCheckpoint> {
    return moveToCheckpoint(this.stores.db, TASK, [this.copy], number);
  }

  /** Lists the trash, newest first. */
  trash(): TrashEntry[] {
    return listTrash(this.stores.db);
  }

  restore({ id }: TrashEntry): RestoreResult {
    return restoreTrashedChanges([this.copy], id).get(this.copy) as RestoreResult;
  }

  /** Lists the applies, newest first. */
  applies(): Journal[] {
    return Journal.listApplies(this.stores.db, TASK);
  }

  history(): ApplyRecord[] {
    return this.applies().map((apply) => describeApply([this.copy], apply));
  }

  latest(): Journal | null {
    return Journal.findLatestUndoable(this.stores.db, TASK);
  }

  async undo(number?: number | null): Promise<ApplyResult> {
    const apply = number ? this.applies().find((each) => each.number === number) : this.latest();
    return apply ? undoApply(TASK, [this.copy], apply) : { applied: [], held: [] };
  }

  clean(): StorageUsage {
    return cleanStore(this.stores);
  }

  /** Reopens the same data with new objects, without recovering anything. */
  restart(): void {
    this.#close();
    this.#open();
  }

  recover(): Promise<'apply' | 'undo' | null> {
    return recoverWrites(TASK, [this.copy]);
  }

  /**
   * Simulates a crash: runs `work` until a call that never returns, and then restarts. The point 2n is before the nth
   * call that writes, and 2n + 1 is after it. Returns false when the work ended before that point.
   */
  async crash(point: number, work: () => Promise<unknown>, fault?: Fault): Promise<boolean> {
    const { disk } = this;
    const crashed = Promise.withResolvers<boolean>();
    let writes = 0;
    disk.fault = async (call, proceed) => {
      const next = fault ? () => fault(call, proceed) : proceed;
      if (!call.writes || writes++ !== point >> 1) return next();
      try {
        if (point % 2 === 1) await next();
      } catch {}
      crashed.resolve(true);
      return new Promise((_, reject) => this.#releases.push(() => reject(systemError('EIO'))));
    };
    const stopped = await Promise.race([crashed.promise, work().then(() => false)]);
    disk.fault = null;
    if (stopped) await disk.closeAll().then(() => this.restart());
    return stopped;
  }

  [Symbol.dispose](): void {
    this.#close();
    for (const release of this.#releases) release();
    rmSync(this.home, { recursive: true, force: true });
  }

  #open(): void {
    this.disk = new Disk(this.#options);
    const { io } = this.disk;
    this.stores = {
      db: openTestDatabase(join(this.home, 'state.db')),
      blobs: new BlobStore(join(this.home, 'blobs'), io),
      io,
    };
    [this.copy] = loadCopies(this.stores, TASK) as [Copy];
  }

  #close(): void {
    this.disk.fault = () => {
      throw systemError('EIO');
    };
    void this.disk.closeAll();
    this.stores.db.close();
  }

  async #collect(found: Map<string, Version>, kept: ReadonlyMap<string, number | undefined>): Promise<void> {
    this.#clock += 60_000;
    for (const [path, version] of found)
      if (kept.has(path) || version !== this.copy.ledger.get(path).guest)
        this.#times.set(path, kept.get(path) ?? this.#clock);
    await recordCollected(this.copy, found, { times: this.#times });
  }

  async #store(entry: Entry): Promise<Version> {
    const text = textOf(entry);
    if (text !== null) this.remember(text);
    if (text !== null)
      return fileVersion({ ...(await this.stores.blobs.add([Buffer.from(text, 'latin1')])), mode: modeOf(entry) });
    return entry === null ? null : isFolder(entry) ? FOLDER : linkVersion((entry as { link: string }).link);
  }
}
