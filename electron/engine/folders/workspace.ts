import pLimit from 'p-limit';
import { Failure } from '../../protocol/failure.ts';
import { NEVER_ABORTED } from '../base/abort.ts';
import { USE_WINDOWS_FALLBACKS } from '../base/windows.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { forgetRemovedCopies, listRemovedCopies } from '../store/tables/removed-copies.ts';
import { getSandboxUse, updateTask } from '../store/tables/tasks.ts';
import { type Copy, loadCopies } from './copy.ts';
import { checkDroppedParts } from './documents/dropped-parts.ts';
import type { Folders } from './folders.ts';
import { detectSignIn } from './guest/sign-ins.ts';
import { CollectionError, GuestSync, type GuestSyncHooks } from './guest-sync.ts';
import { scanHost } from './host/scan.ts';
import { recordStayingFolders } from './host/staying-folders.ts';
import type { WithholdingRules } from './host/withholding/rules.ts';
import { HostSync, type ScanScope } from './host-sync.ts';
import { TaskImage } from './image/task-image.ts';
import { CopyCheck } from './space/copy-check.ts';
import { updateWithheldPaths } from './state/withheld.ts';
import { Journal } from './writer/journal.ts';
import { recoverWrites } from './writer/write.ts';

const HINT_DELAY_MS = 300;

export interface WorkspaceHooks extends GuestSyncHooks {
  /** Reports that the changes may be different now. It is called before anyone else can read them. */
  onChange(): void;
  /** Ends a sandbox that is still starting. */
  abortStart(reason: string): Promise<void>;
}

export interface SyncOptions {
  host: ScanScope;
  /**
   * Whether to look for changes in the sandbox even when there is nothing to send to it. `true` walks the whole copies
   * if anything has run since their last walk, and `events` looks only at the paths that the guest's kernel reported.
   */
  collect: boolean | 'events';
  /** Mirrors the host's git HEAD into the copy, which `host: 'all'` also does. */
  follow?: boolean;
  signal?: AbortSignal;
}

/** For each copy that could not be brought up to date, the reason. */
export type SyncFailures = Map<Copy, Failure>;

/** A task's copies, kept in step with the real folders and, while one runs, with its sandbox. */
export class Workspace {
  readonly task: string;
  readonly folders: Folders;
  readonly image: TaskImage;
  copies: readonly Copy[];
  readonly #hooks: WorkspaceHooks;
  readonly #lock = pLimit(1);
  readonly #hostSync: HostSync;
  readonly #copyCheck = new CopyCheck();
  #guestSync: GuestSync | null = null;
  #hintTimer: NodeJS.Timeout | undefined;
  #announcedRevision = '';
  #runningCommands = 0;
  /** No command has run in the sandbox since the current collection began. */
  #isCollectionFinal = false;
  /** The copies that have been walked in this sandbox while nothing ran there, and in which nothing has run since. */
  readonly #walked = new Set<Copy>();

  constructor(task: string, folders: Folders, hooks: WorkspaceHooks) {
    this.task = task;
    this.folders = folders;
    this.#hooks = hooks;
    // Any failure here happens again at the next sync, which reports it.
    const onRevoked = (): void => void this.lockAndSync({ host: 'hints', collect: 'events' }).catch(() => {});
    this.image = new TaskImage(folders.images, { ...hooks, onRevoked });
    this.#hostSync = new HostSync({
      ...hooks,
      onHint: () => this.#syncSoon(),
      onVanished: (copy) => this.image.noteVanished(copy),
    });
    this.copies = loadCopies(folders.stores, task);
    this.#announcedRevision = this.#revision();
  }

  /** The link to the running sandbox. It throws when no sandbox runs. */
  get guestSync(): GuestSync {
    if (!this.#guestSync)
      throw new Failure('sandbox_lost', 'The sandbox is not running. It starts again when it is next needed.');
    return this.#guestSync;
  }

  /** Resolves when the sandbox has answered every request about files that was sent so far. */
  async waitForAnswers(): Promise<void> {
    await this.#guestSync?.files.waitUntilIdle();
  }

  /** Resolves like `waitForAnswers`, or sooner if the sandbox shows that it is working on those requests. */
  async waitForSignOfLife(): Promise<void> {
    await this.#guestSync?.files.waitForActivity();
  }

  /** Whether a command has run since the sandbox's changes were last collected in full. The flag survives a crash. */
  get hasUncollected(): boolean {
    return getSandboxUse(this.folders.stores.db, this.task).hasUncollected;
  }

  /** Whether a process that outlived its command may be changing the copies. */
  get hasBackgroundWork(): boolean {
    return this.#guestSync !== null && this.#runningCommands === 0 && this.hasUncollected;
  }

  /** Resolves when each folder has had its first scan, successful or not. It does not start a scan. */
  async waitForFirstScans(): Promise<void> {
    for (const copy of this.copies) await this.#hostSync.waitForFirstScan(copy);
  }

  /** Resolves when each folder has next been looked at for the user's changes. It does not start a scan. */
  async waitForNextScans(): Promise<void> {
    await Promise.all(this.copies.map((copy) => this.#hostSync.waitForNextScan(copy)));
  }

  /** Whether a sandbox is starting and has had its scans, so that the next ones come only once it is ready. */
  get hasScannedAhead(): boolean {
    const isStarting = this.#hostSync.watchers !== null && this.#guestSync === null;
    return isStarting && !this.copies.some((copy) => this.#hostSync.needsFullScan(copy));
  }

  /** Marks the copies as possibly changing. Hold the result while a command or a terminal runs. */
  trackCommand(): Disposable {
    this.#markUncollected(true);
    this.#runningCommands++;
    this.#walked.clear();
    this.#isCollectionFinal = false;
    return { [Symbol.dispose]: () => void this.#runningCommands-- };
  }

  /**
   * Runs `work` under the workspace's lock. All code that reads or changes the ledger across an `await` must run in
   * here.
   */
  withLock<T>(work: () => Promise<T>): Promise<T> {
    return this.#lock(() =>
      this.folders.usingStore(async () => {
        try {
          return await work();
        } finally {
          this.announceChanges();
        }
      }),
    );
  }

  announceChanges(): void {
    if (this.#announcedRevision === this.#revision()) return;
    this.#announcedRevision = this.#revision();
    this.#hooks.onChange();
  }

  /** Throws if a start would be of no use, because a folder does not fit or its copy would fail again. */
  async checkBeforeStart(isNewDisk: boolean, signal: AbortSignal): Promise<void> {
    // A start also collects the work in the other folders.
    if (this.hasUncollected || this.copies.some(({ facts }) => facts.uncollectable)) return;
    await this.#copyCheck.beforeStart(this.copies, isNewDisk, signal);
  }

  /** Has the next sync try again whatever could not be copied. */
  forgetFailures(): void {
    this.#guestSync?.failedSends.clear();
    for (const copy of this.copies) copy.updateFacts({ failedCopy: undefined });
  }

  /** Scans the real folders while a sandbox starts. Dispose of the result when the start has succeeded or failed. */
  scanAhead(signal: AbortSignal): Disposable {
    const over = new AbortController();
    const watchers = this.#hostSync.startWatching();
    // Any failure here happens again in `attach`, which reports it.
    this.lockAndSync({ host: 'all', collect: false, signal: AbortSignal.any([signal, over.signal]) }).catch(() => {});
    return {
      [Symbol.dispose]: () => {
        over.abort();
        this.image.endStart();
        if (!this.#guestSync) this.#hostSync.stopWatching(watchers);
      },
    };
  }

  /**
   * Returns the drives for a machine that is about to start: its folder image, which is written first if the disk is
   * new. Call it after `scanAhead`.
   */
  async prepareDrives(directory: string, hasDisk: boolean, signal: AbortSignal): Promise<string[]> {
    this.image.beginStart(directory, this.copies);
    if (this.image.isWanted(directory, hasDisk, this.copies)) {
      await this.withLock(async () => {
        if (this.copies.some((copy) => this.#hostSync.needsFullScan(copy) || copy.facts.rules === undefined))
          throwUnlessUsable(await this.syncUnderLock({ host: 'all', collect: false, signal }));
        await this.#copyCheck.remember(this.copies, this.image.build(directory, this.copies, signal));
      });
    } else if (USE_WINDOWS_FALLBACKS) {
      // The scan may have to erase something from a drive, which Windows refuses once QEMU has opened it.
      await this.withLock(async () => {});
    }
    signal.throwIfAborted();
    return this.image.openDrives(directory, this.copies);
  }

  /** Call it before the sandbox stops, after the last collection. */
  async prepareToStop(): Promise<void> {
    if (this.#guestSync) await this.image.keepMovedFiles(this.#guestSync.files);
  }

  /** Fills a sandbox that has just started. Nobody else may use the sandbox until this has returned. */
  attach(sandbox: Sandbox, signal: AbortSignal): Promise<void> {
    return this.withLock(async () => {
      const guestSync = new GuestSync(sandbox, this.#hooks, this.folders.sendRoom);
      const watchers = this.#hostSync.watchers ?? this.#hostSync.startWatching();
      this.#guestSync = guestSync;
      this.#walked.clear();
      void sandbox.ended.then(() => {
        if (this.#guestSync === guestSync) this.#guestSync = null;
        this.#hostSync.stopWatching(watchers);
      });
      const created = await this.image.mount(sandbox, guestSync.files, signal);
      if (created) guestSync.addNewCopies(created);
      await this.#wipeRemovedCopies();
      const failures = await this.syncUnderLock({ host: 'hints', collect: 'events', follow: true, signal });
      guestSync.markUntrusted();
      throwUnlessUsable(failures);
    });
  }

  /** Takes the lock and syncs the copies. Throws if commands cannot go ahead, and returns any lesser failures. */
  async lockAndSync(options: SyncOptions): Promise<Failure[]> {
    const failures = await this.withLock(() => this.syncUnderLock(options));
    throwUnlessUsable(failures);
    return [...failures.values()];
  }

  /**
   * Scans the real folders, collects the sandbox's changes and sends it the host's. The caller must be inside
   * `withLock`. A failure in one folder is returned, and does not hold up the others.
   */
  async syncUnderLock(options: SyncOptions): Promise<SyncFailures> {
    const failures: SyncFailures = new Map();
    const attempt = async (copy: Copy, work: () => Promise<unknown>): Promise<void> => {
      try {
        await work();
      } catch (error) {
        if (!(error instanceof Failure) || options.signal?.aborted) throw error;
        if (!failures.has(copy) || failures.get(copy) instanceof CollectionError) failures.set(copy, error);
      }
    };
    const first = this.copies[0];
    if (first) await attempt(first, () => this.recoverWrites());
    // Until an interrupted write is recovered, a scan would take its files for the user's own edits.
    if (failures.size > 0) return new Map(this.copies.map((copy) => [copy, failures.get(first as Copy) as Failure]));
    const guestSync = this.#guestSync;
    this.#isCollectionFinal =
      options.collect !== false && guestSync !== null && this.#runningCommands === 0 && this.hasUncollected;
    if (
      this.#isCollectionFinal &&
      !guestSync?.collectionReportsBusy(this.copies) &&
      (await guestSync?.isBusy().catch(() => true))
    )
      this.#isCollectionFinal = false;
    // The collection of a copy reports a sign-in too.
    if (!first && guestSync && options.collect)
      await detectSignIn(this.folders.stores.db, this.task, guestSync.files, options);
    for (const copy of this.copies) {
      await this.#syncCopy(copy, options, (work) => attempt(copy, work));
      if (options.host !== 'none' && !this.#hostSync.needsFullScan(copy))
        await attempt(copy, () => this.image.prune(copy, options.host === 'all', options.signal ?? NEVER_ABORTED));
    }
    for (const copy of this.copies) {
      await checkDroppedParts(copy);
      if (options.collect === true || options.host === 'all')
        await recordStayingFolders(copy, await this.getRules(copy));
    }
    if (this.#isCollectionFinal && failures.size === 0) this.#markUncollected(false);
    this.announceChanges();
    return failures;
  }

  /** Recovers the applies and undos that were interrupted. The caller must be inside `withLock`. */
  async recoverWrites(): Promise<void> {
    const { db } = this.folders.stores;
    if (Journal.listUnfinished(db, this.task).length + Journal.listNeedingCleanup(db, this.task).length === 0) return;
    const cutOff = await this.folders.withWriteLock(() => recoverWrites(this.task, this.copies));
    if (cutOff === 'apply')
      this.#hooks.onNotice(
        'An apply was cut off. Each file is wholly old or wholly new: what was written can be undone, and the rest is still listed as changes.',
      );
    if (cutOff === 'undo')
      this.#hooks.onNotice('An undo was cut off. Each file is wholly old or wholly new. Undo again to finish it.');
  }

  getRules(copy: Copy): Promise<WithholdingRules> {
    return this.#hostSync.getRules(copy);
  }

  /** Reloads the list of copies after folders were connected or removed. The caller must be inside `withLock`. */
  async reloadCopies(): Promise<void> {
    const loaded = loadCopies(this.folders.stores, this.task);
    const gone = this.copies.filter((copy) => !loaded.some(({ id }) => id === copy.id));
    this.copies = loaded.map((copy) => this.copies.find(({ id }) => id === copy.id) ?? copy);
    for (const copy of gone) {
      this.#guestSync?.forget(copy);
      this.#hostSync.watchers?.unwatch(copy);
    }
    await this.#wipeRemovedCopies();
  }

  async #syncCopy(
    copy: Copy,
    options: SyncOptions,
    attempt: (work: () => Promise<unknown>) => Promise<void>,
  ): Promise<void> {
    const signal = options.signal ?? NEVER_ABORTED;
    const guestSync = this.#guestSync;
    const watchers = this.#hostSync.watchers;
    let mayCopy = false;
    await attempt(async () => {
      if (guestSync) await this.#copyCheck.beforeCopy(copy, guestSync, options.host !== 'none', signal);
      else if (options.host !== 'none') await this.#copyCheck.beforeScan(copy, signal);
      mayCopy = true;
    });
    // A folder that has been read before is still scanned, so that what is withheld stays up to date.
    if (!mayCopy && copy.facts.rules === undefined) return;
    const plan = await this.#hostSync.planScan(copy, options.host, !guestSync, signal);
    const { rules } = plan;
    await attempt(() => this.#hostSync.scan(copy, plan, signal));
    if (options.host !== 'none') this.#hostSync.endNextScan(copy);
    if (!guestSync || !mayCopy) return;

    let filled = false;
    const ensure = async (): Promise<void> => {
      // A running command may be replacing the whole copy. A mere look for changes must not recreate it meanwhile.
      if (options.host === 'none' && this.#runningCommands > 0) return;
      const scanned = options.host !== 'none' && !this.#hostSync.needsFullScan(copy);
      if (await this.#copyCheck.remember([copy], guestSync.ensureCopy(copy, rules, signal, scanned), guestSync))
        filled = true;
      if (!this.#hostSync.needsFullScan(copy)) watchers?.watch(copy);
    };
    await attempt(ensure);
    if (!guestSync.has(copy)) return;
    const wasBehind = guestSync.needsSending(copy);
    if (!filled && (options.collect || wasBehind)) {
      await attempt(() => this.#collect(guestSync, copy, rules, options));
    }
    await attempt(async () => {
      // Collecting may have shown that the copy is gone.
      await ensure();
      if (wasBehind) await updateWithheldPaths(copy, rules);
      for (
        let round = 0;
        round < 3 && guestSync.needsSending(copy) && !(await guestSync.send(copy, rules, signal));
        round++
      ) {
        await scanHost(copy, rules, { signal });
      }
      await guestSync.mirrorGit(copy, rules, options.follow || options.host === 'all' || filled, signal);
    });
  }

  async #collect(guestSync: GuestSync, copy: Copy, rules: WithholdingRules, options: SyncOptions): Promise<void> {
    const byEvents = options.collect !== true;
    const isWalked = this.#walked.has(copy);
    if (!byEvents && this.#runningCommands === 0) this.#walked.add(copy);
    const onBusy = (): void => {
      this.#isCollectionFinal = false;
      this.#walked.clear();
    };
    try {
      await guestSync.collect(copy, rules, { byEvents, isWalked, signal: options.signal, onBusy });
    } catch (error) {
      this.#walked.delete(copy);
      throw error;
    }
  }

  /** Deletes from the sandbox the copies of folders that were removed, which may have happened while it was off. */
  async #wipeRemovedCopies(): Promise<void> {
    const { db } = this.folders.stores;
    const guestSync = this.#guestSync;
    if (!guestSync) return;
    for (const name of listRemovedCopies(db, this.task)) {
      await guestSync.removeCopy(name);
      forgetRemovedCopies(db, this.task, name);
    }
  }

  #markUncollected(value: boolean): void {
    if (this.hasUncollected === value) return;
    updateTask(this.folders.stores.db, this.task, value ? { uncollected: true, used: true } : { uncollected: false });
  }

  #syncSoon(): void {
    this.#hintTimer ??= setTimeout(() => {
      // Any failure here happens again before the next command, and is reported then.
      this.withLock(async () => {
        this.#hintTimer = undefined;
        if (!this.#guestSync) return;
        await this.syncUnderLock({ host: 'hints', collect: false });
        // Collecting now, while nobody waits, spares the next command or undo that work.
        if (this.#guestSync?.hasEventsFromSends && !this.hasUncollected)
          await this.syncUnderLock({ host: 'none', collect: 'events' });
      }).catch(() => {});
    }, HINT_DELAY_MS).unref();
  }

  #revision(): string {
    return this.copies.map((copy) => `${copy.id}:${copy.ledger.revision}`).join();
  }
}

/** A failure to collect changes must not stop commands, since only a command can fix its cause. */
function throwUnlessUsable(failures: SyncFailures): void {
  for (const failure of failures.values()) if (!(failure instanceof CollectionError)) throw failure;
}
