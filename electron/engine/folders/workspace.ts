import pLimit from 'p-limit';
import { Failure } from '../../protocol/failure.ts';
import { NEVER_ABORTED } from '../base/abort.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { forgetRemovedCopies, listRemovedCopies } from '../store/tables/removed-copies.ts';
import { getSandboxUse, updateTask } from '../store/tables/tasks.ts';
import { type Copy, loadCopies } from './copy.ts';
import { checkDocuments } from './documents/dropped.ts';
import type { Folders } from './folders.ts';
import { takeBackDelivered } from './git/take-back.ts';
import { readingOf } from './guest/fill.ts';
import { overridesOf } from './host/overrides.ts';
import { checkRoot, scanHost } from './host/scan.ts';
import { noteStaying } from './host/staying.ts';
import { Watchers } from './host/watchers.ts';
import { Withholding } from './host/withhold.ts';
import { CollectionFailure, Link, type LinkHooks } from './link.ts';
import { noticesSince } from './notices.ts';
import { followWithheld } from './withheld.ts';
import { Journal } from './writer/journal.ts';
import { recover } from './writer/write.ts';

const HINT_DELAY_MS = 300;

export interface WorkspaceHooks extends LinkHooks {
  /** Reports that the changes may be different now. It is called before anyone else can read them. */
  onChange(): void;
}

export interface SyncOptions {
  /**
   * How much of the real folders to scan: `all` of them, only the paths that the watcher reported (`hints`), or `none`.
   */
  host: 'all' | 'hints' | 'none';
  /**
   * Whether to look for changes in the sandbox even when there is nothing to send to it. `true` walks the whole copies,
   * and `events` looks only at the paths that the guest's kernel reported.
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
  copies: readonly Copy[];
  readonly #hooks: WorkspaceHooks;
  readonly #queue = pLimit(1);
  readonly #rules = new Map<Copy, Withholding>();
  /**
   * The copies whose last scan did not finish. The watcher's hints are not enough for them, so they get a full scan.
   */
  readonly #behind = new Set<Copy>();
  readonly #scanned = new Map<Copy, PromiseWithResolvers<void>>();
  #link: Link | null = null;
  #watchers: Watchers | null = null;
  #hintTimer: NodeJS.Timeout | undefined;
  #announced = '';
  #workers = 0;
  /** No command has run in the sandbox since the current collection began. */
  #quiet = false;

  constructor(task: string, folders: Folders, hooks: WorkspaceHooks) {
    this.task = task;
    this.folders = folders;
    this.#hooks = hooks;
    this.copies = loadCopies(folders.stores, task);
    this.#announced = this.#revision();
  }

  /** The link to the running sandbox. It throws when no sandbox runs. */
  get link(): Link {
    if (!this.#link)
      throw new Failure('sandbox_lost', 'The sandbox is not running. It starts again when it is next needed.');
    return this.#link;
  }

  /** Resolves when the sandbox has answered every request about files that was sent so far. */
  async answered(): Promise<void> {
    await this.#link?.files.drained();
  }

  /** Resolves like `waitForAnswers`, or sooner if the sandbox shows that it is working on those requests. */
  async heard(): Promise<void> {
    await this.#link?.files.heard();
  }

  /** Whether a command has run since the sandbox's changes were last collected in full. The flag survives a crash. */
  get hasUncollected(): boolean {
    return getSandboxUse(this.folders.stores.db, this.task).hasUncollected;
  }

  /** Whether a process that outlived its command may be changing the copies. */
  get hasBackgroundWork(): boolean {
    return this.#link !== null && this.#workers === 0 && this.hasUncollected;
  }

  /** Resolves when each folder has had its first scan, successful or not. It does not start a scan. */
  async scanned(): Promise<void> {
    for (const copy of this.copies.filter(({ facts }) => facts.secrets === undefined)) {
      if (!this.#scanned.has(copy)) this.#scanned.set(copy, Promise.withResolvers());
      if (copy.facts.secrets === undefined) await this.#scanned.get(copy)?.promise;
    }
  }

  /** Marks the copies as possibly changing. Hold the result while a command or a terminal runs. */
  working(): Disposable {
    this.#markUncollected(true);
    this.#workers++;
    this.#quiet = false;
    return { [Symbol.dispose]: () => void this.#workers-- };
  }

  /**
   * Runs `work` under the workspace's lock. All code that reads or changes the ledger across an `await` must run in
   * here.
   */
  exclusive<T>(work: () => Promise<T>): Promise<T> {
    return this.#queue(() =>
      this.folders.usingStore(async () => {
        try {
          return await work();
        } finally {
          this.announce();
        }
      }),
    );
  }

  announce(): void {
    if (this.#announced === this.#revision()) return;
    this.#announced = this.#revision();
    this.#hooks.onChange();
  }

  /** Scans the real folders while a sandbox starts. Dispose of the result when the start has succeeded or failed. */
  readAhead(signal: AbortSignal): Disposable {
    const over = new AbortController();
    const watchers = this.#watchAnew();
    // Any failure here happens again in `attach`, which reports it.
    this.sync({ host: 'all', collect: false, signal: AbortSignal.any([signal, over.signal]) }).catch(() => {});
    return {
      [Symbol.dispose]: () => {
        over.abort();
        if (!this.#link) this.#unwatch(watchers);
      },
    };
  }

  /** Fills a sandbox that has just started. Nobody else may use the sandbox until this has returned. */
  attach(sandbox: Sandbox, signal: AbortSignal): Promise<void> {
    return this.exclusive(async () => {
      const link = new Link(sandbox, this.#hooks);
      const watchers = this.#watchers ?? this.#watchAnew();
      this.#link = link;
      void sandbox.ended.then(() => {
        if (this.#link === link) this.#link = null;
        this.#unwatch(watchers);
      });
      await this.#wipeRemoved();
      const failures = await this.bringUpToDate({ host: 'hints', collect: 'events', follow: true, signal });
      link.handOver();
      throwUnlessUsable(failures);
    });
  }

  /** Takes the lock and syncs the copies. Throws if commands cannot go ahead, and returns any lesser failures. */
  async sync(options: SyncOptions): Promise<Failure[]> {
    const failures = await this.exclusive(() => this.bringUpToDate(options));
    throwUnlessUsable(failures);
    return [...failures.values()];
  }

  /**
   * Scans the real folders, collects the sandbox's changes and sends it the host's. The caller must be inside
   * `withLock`. A failure in one folder is returned, and does not hold up the others.
   */
  async bringUpToDate(options: SyncOptions): Promise<SyncFailures> {
    const failures: SyncFailures = new Map();
    const attempt = async (copy: Copy, work: () => Promise<unknown>): Promise<void> => {
      try {
        await work();
      } catch (error) {
        if (!(error instanceof Failure) || options.signal?.aborted) throw error;
        if (!failures.has(copy) || failures.get(copy) instanceof CollectionFailure) failures.set(copy, error);
      }
    };
    const first = this.copies[0];
    if (first) await attempt(first, () => this.recoverWrites());
    // Until an interrupted write is recovered, a scan would take its files for the user's own edits.
    if (failures.size > 0) return new Map(this.copies.map((copy) => [copy, failures.get(first as Copy) as Failure]));
    const link = this.#link;
    this.#quiet = options.collect !== false && link !== null && this.#workers === 0 && this.hasUncollected;
    if (this.#quiet && !link?.scansTellOfWork(this.copies) && (await link?.isBusy().catch(() => true)))
      this.#quiet = false;
    for (const copy of this.copies) await this.#syncCopy(copy, options, (work) => attempt(copy, work));
    for (const copy of this.copies) {
      await checkDocuments(copy);
      if (options.collect === true || options.host === 'all') await noteStaying(copy, await this.rulesOf(copy));
    }
    if (this.#quiet && failures.size === 0) this.#markUncollected(false);
    this.announce();
    return failures;
  }

  /** Recovers the applies and undos that were interrupted. The caller must be inside `withLock`. */
  async recoverWrites(): Promise<void> {
    const { db } = this.folders.stores;
    if (Journal.unfinished(db, this.task).length + Journal.untidy(db, this.task).length === 0) return;
    const cutOff = await this.folders.asWriter(() => recover(this.task, this.copies));
    if (cutOff === 'apply')
      this.#hooks.onNotice(
        'An apply was cut off. Each file is wholly old or wholly new: what was written can be undone, and the rest is still listed as changes.',
      );
    if (cutOff === 'undo')
      this.#hooks.onNotice('An undo was cut off. Each file is wholly old or wholly new. Undo again to finish it.');
  }

  async rulesOf(copy: Copy, reload = false): Promise<Withholding> {
    let rules = this.#rules.get(copy);
    if (!rules || reload) {
      rules = await Withholding.load(copy.host, overridesOf(copy.stores.db, copy.folder.path));
      this.#rules.set(copy, rules);
    }
    return rules;
  }

  /** Reloads the list of copies after folders were connected or removed. The caller must be inside `withLock`. */
  async reload(): Promise<void> {
    const loaded = loadCopies(this.folders.stores, this.task);
    const gone = this.copies.filter((copy) => !loaded.some(({ id }) => id === copy.id));
    this.copies = loaded.map((copy) => this.copies.find(({ id }) => id === copy.id) ?? copy);
    for (const copy of gone) {
      this.#link?.forget(copy);
      await this.#watchers?.forget(copy);
    }
    await this.#wipeRemoved();
  }

  async #syncCopy(
    copy: Copy,
    options: SyncOptions,
    attempt: (work: () => Promise<unknown>) => Promise<void>,
  ): Promise<void> {
    const signal = options.signal ?? NEVER_ABORTED;
    const link = this.#link;
    const watchers = this.#watchers;
    const hints = options.host === 'none' ? new Set<string>() : (watchers?.hintsFor(copy) ?? 'all');
    const all = options.host === 'all' || hints === 'all' || (options.host === 'hints' && this.#behind.has(copy));
    const scanning = all || hints.size > 0;
    if (scanning) this.#behind.add(copy);
    // The rules are reloaded only if the folder is there. Otherwise its ignore files would seem to have been deleted.
    const here =
      all &&
      (await checkRoot(copy).then(
        () => true,
        () => false,
      ));
    const rules = await this.rulesOf(copy, here);
    const scan = async (): Promise<void> => {
      if (!scanning) return;
      const isFirst = watchers && copy.facts.token === undefined;
      const onProgress = isFirst ? readingOf(copy, this.#hooks.onProgress) : undefined;
      const before = copy.facts;
      await scanHost(copy, rules, { only: all ? undefined : hints, signal, onProgress }).finally(() => {
        if (isFirst) this.#hooks.onProgress(null);
        this.#scanned.get(copy)?.resolve();
      });
      await takeBackDelivered(copy);
      for (const notice of noticesSince(before, copy)) this.#hooks.onNotice(notice);
      this.#behind.delete(copy);
    };
    if (!link && here) await watchers?.watchAhead(copy, signal);
    await attempt(scan);
    if (!link) return;

    let filled = false;
    const ensure = async (): Promise<void> => {
      // A running command may be replacing the whole copy. A mere look for changes must not recreate it meanwhile.
      if (options.host === 'none' && this.#workers > 0) return;
      if (await link.ensure(copy, rules, signal, options.host !== 'none' && !this.#behind.has(copy))) filled = true;
      if (!this.#behind.has(copy)) watchers?.watch(copy);
    };
    await attempt(ensure);
    if (!link.has(copy)) return;
    const wasBehind = link.needsSending(copy);
    if (!filled && (options.collect || wasBehind)) {
      const onBusy = (): void => {
        this.#quiet = false;
      };
      await attempt(() => link.collect(copy, rules, { byEvents: options.collect !== true, signal, onBusy }));
    }
    await attempt(async () => {
      // Collecting may have shown that the copy is gone.
      await ensure();
      if (wasBehind) await followWithheld(copy, rules, false);
      for (let round = 0; round < 3 && link.needsSending(copy) && !(await link.send(copy, signal)); round++) {
        await scanHost(copy, rules, { signal });
      }
      await link.mirror(copy, rules, options.follow || options.host === 'all' || filled, signal);
    });
  }

  /** Deletes from the sandbox the copies of folders that were removed, which may have happened while it was off. */
  async #wipeRemoved(): Promise<void> {
    const { db } = this.folders.stores;
    const link = this.#link;
    if (!link) return;
    for (const name of listRemovedCopies(db, this.task)) {
      await link.remove(name);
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
      this.exclusive(async () => {
        this.#hintTimer = undefined;
        if (this.#link) await this.bringUpToDate({ host: 'hints', collect: false });
      }).catch(() => {});
    }, HINT_DELAY_MS).unref();
  }

  #watchAnew(): Watchers {
    void this.#watchers?.close();
    const { onNotice } = this.#hooks;
    this.#watchers = new Watchers({
      onNotice,
      onHint: () => this.#syncSoon(),
      rulesOf: (copy) => this.#rules.get(copy),
    });
    return this.#watchers;
  }

  #unwatch(watchers: Watchers): void {
    if (this.#watchers === watchers) this.#watchers = null;
    void watchers.close();
  }

  #revision(): string {
    return this.copies.map((copy) => `${copy.id}:${copy.ledger.revision}`).join();
  }
}

/** A failure to collect changes must not stop commands, since only a command can fix its cause. */
function throwUnlessUsable(failures: SyncFailures): void {
  for (const failure of failures.values()) if (!(failure instanceof CollectionFailure)) throw failure;
}
