import * as z from 'zod';
import { Failure } from '../../protocol/failure.ts';
import { isFailure } from '../base/errors.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { isDiskFull } from '../store/disk-space.ts';
import type { Copy } from './copy.ts';
import { hasWithholdingChanged, mirrorRepositories } from './git/mirror/mirror.ts';
import { collectCommits } from './git/work/collect-commits.ts';
import { runPendingReset } from './git/work/heads.ts';
import { saveRepositoryStamp } from './git/work/records.ts';
import { GuestRefusalError } from './guest/channel.ts';
import { type CollectOptions, collectChanges, fetchRepositoryStamps, UnknownCopyError } from './guest/collect.ts';
import { createGuestCopy, describeLostCopy, hasGuestCopy } from './guest/create-copy.ts';
import { TOO_FULL_TO_COLLECT } from './guest/disk-space.ts';
import { EmptyReply, FileService } from './guest/file-service.ts';
import { createSendReporter, type SendResult, sendPendingPaths } from './guest/send.ts';
import type { WithholdingRules } from './host/withholding/rules.ts';
import type { NewCopies } from './image/task-image.ts';
import { FailedSends } from './space/failed-sends.ts';
import { readSandboxRoom } from './space/room.ts';
import type { SendRoom } from './space/send-room.ts';

export interface GuestSyncHooks {
  /** Reports a long step. Null means that the step is over. */
  onProgress(step: string | null): void;
  onNotice(text: string): void;
}

const HISTORY_WARNING =
  "What you have kept out since may still be in the copy's git history. This is tried again at each turn, and Reset makes a new copy.";

/** The copy is usable, but its changes could not be brought to the host. */
export class CollectionError extends Failure {}

/**
 * Keeps a task's copies in step with one running sandbox: it creates them, collects their changes, sends them the
 * host's changes and mirrors git. `Workspace` calls it one operation at a time.
 */
export class GuestSync {
  readonly sandbox: Sandbox;
  readonly files: FileService;
  readonly failedSends: FailedSends;
  readonly #hooks: GuestSyncHooks;
  /** The copies that this sandbox is known to hold. */
  readonly #present = new Set<Copy>();
  readonly #new = new Set<Copy>();
  /** The folder image's tree, for each of its copies whose git has yet to be mirrored. */
  readonly #trees = new Map<Copy, string>();
  readonly #withoutGit = new Set<Copy>();
  readonly #sentNotices = new Set<string>();
  /** For each copy, the ledger's revision at the last send that left nothing to send. */
  readonly #sentAt = new Map<Copy, number>();
  #isPristine: boolean;
  /** The file service has shown that it can tell whether commands are running. */
  #seesCommands = false;
  #hasEventsFromSends = false;

  constructor(sandbox: Sandbox, hooks: GuestSyncHooks, sendRoom: SendRoom) {
    this.sandbox = sandbox;
    this.files = new FileService((restart) => sandbox.openFileService(restart));
    this.failedSends = new FailedSends((copy) => readSandboxRoom(sandbox, copy.stores.db.directory), sendRoom);
    this.#hooks = hooks;
    this.#isPristine = sandbox.newDisk && !sandbox.hasUnknownPrograms;
  }

  /** Call this before anyone else may use the sandbox. From then on, the programs in the sandbox cannot be trusted. */
  markUntrusted(): void {
    this.#isPristine = false;
  }

  /** Whether a send has left events in the guest, for each of which the next collection must look at a path. */
  get hasEventsFromSends(): boolean {
    return this.#hasEventsFromSends;
  }

  has(copy: Copy): boolean {
    return this.#present.has(copy);
  }

  /** Notes copies that were made from the folder image just now, so that the sandbox need not be asked for them. */
  addNewCopies({ copies, tree }: NewCopies): void {
    for (const copy of copies) {
      this.#new.add(copy);
      this.#trees.set(copy, tree);
    }
  }

  /**
   * Creates the copy unless the sandbox has it, and returns whether it did. `scanned` says that the ledger is up to
   * date.
   */
  async ensureCopy(copy: Copy, rules: WithholdingRules, signal: AbortSignal, scanned = false): Promise<boolean> {
    if (this.has(copy)) return false;
    if (this.#new.delete(copy)) {
      this.#present.add(copy);
      return true;
    }
    const missing = !(await explainRefusal(copy, hasGuestCopy(copy, this.files)));
    if (missing) {
      const lost = copy.facts.token !== undefined;
      const options = { untouched: this.#isPristine, scanned, signal, onProgress: this.#hooks.onProgress };
      const aside = await explainRefusal(copy, createGuestCopy(copy, this.sandbox, this.files, rules, options)).finally(
        () => this.#hooks.onProgress(null),
      );
      if (lost) this.#hooks.onNotice(describeLostCopy(copy, aside));
    }
    this.#present.add(copy);
    this.#sentAt.delete(copy);
    return missing;
  }

  async collect(copy: Copy, rules: WithholdingRules, options: CollectOptions): Promise<void> {
    this.#hasEventsFromSends = false;
    try {
      if (this.has(copy)) {
        const stamps = await explainRefusal(copy, collectChanges(copy, this.files, rules, options));
        await collectCommits(copy, this.sandbox, stamps, { retry: !options.byEvents, signal: options.signal });
      }
      copy.updateFacts({ uncollectable: undefined });
    } catch (error) {
      const failure = isDiskFull(error) ? new Failure('disk_full', TOO_FULL_TO_COLLECT) : error;
      if (failure instanceof Failure && this.sandbox.isAlive && !options.signal?.aborted) {
        copy.updateFacts({ uncollectable: failure.message });
        throw new CollectionError(failure.code, failure.message);
      }
      if (!(error instanceof UnknownCopyError)) throw error;
      this.#present.delete(copy);
    }
  }

  needsSending(copy: Copy): boolean {
    if (!this.has(copy)) return false;
    const { ledger } = copy;
    return (
      (this.#sentAt.get(copy) !== ledger.revision && ledger.unsent('', 1).length > 0) ||
      ledger.unsentTimes(1).length > 0
    );
  }

  /**
   * Sends the sandbox the versions that it lacks. Returns false when a file changed on the host while it was being
   * sent.
   */
  async send(copy: Copy, rules: WithholdingRules, signal: AbortSignal): Promise<boolean> {
    // With a full disk the guest refuses the whole request. That must not stop commands, since only they can free
    // space.
    const refused = (error: unknown): SendResult => {
      if (!(error instanceof GuestRefusalError)) throw error;
      return {
        stale: [],
        failed: copy.ledger.unsent('', -1).map(({ path }) => ({ path, reason: error.message })),
        hasUncollectedWork: false,
      };
    };
    const onProgress = createSendReporter(copy, this.#hooks.onProgress);
    const isExecutable = (path: string): boolean => rules.isExecutable(path);
    const select = this.failedSends.select.bind(this.failedSends, copy);
    const {
      stale,
      failed,
      hasUncollectedWork: moved,
      hasHeldBack,
    } = await sendPendingPaths(copy, this.files, { signal, onProgress, select, isExecutable })
      .catch(refused)
      .finally(() => {
        this.failedSends.releaseRoom();
        this.#hooks.onProgress(null);
      });
    // Only a VM reports events. Any other sandbox walks the whole copy at each collection.
    this.#hasEventsFromSends = !this.sandbox.layout;
    await this.failedSends.record(copy, failed);
    const [first] = failed;
    if (first) {
      const others = failed.length > 1 ? ` and ${failed.length - 1} more` : '';
      this.#notifyOnce(
        `"${first.path}"${others} could not be copied into the sandbox: ${first.reason}. The sandbox has an older version, or none.`,
      );
    } else if (stale.length === 0 && !moved && !hasHeldBack) {
      this.#sentAt.set(copy, copy.ledger.revision);
    }
    return stale.length === 0;
  }

  /** Whether collecting these copies also reports running commands, which saves a call of `isBusy`. */
  collectionReportsBusy(copies: readonly Copy[]): boolean {
    return this.#seesCommands && copies.length > 0 && copies.every((copy) => this.has(copy));
  }

  /** Whether any process that a command started is still running. */
  async isBusy(): Promise<boolean> {
    const { busy } = await this.files.request({ operation: 'busy' }, z.object({ busy: z.boolean().nullable() }));
    this.#seesCommands = busy !== null;
    return busy ?? (await this.sandbox.listRunning())?.size !== 0;
  }

  /**
   * Carries out the git reset that a rewind left pending, and with `follow` mirrors the host's HEAD. A copy without git
   * is still useful, so a git failure becomes a notice.
   */
  async mirrorGit(copy: Copy, rules: WithholdingRules, follow: boolean, signal: AbortSignal): Promise<void> {
    // Newly withheld files must leave the history, so in that case mirroring is tried again even after a failure.
    const mustRetry = hasWithholdingChanged(copy) && (follow || !this.#withoutGit.has(copy));
    if (!this.has(copy) || (this.#withoutGit.has(copy) && !mustRetry)) return;
    try {
      await runPendingReset(copy, this.sandbox, signal);
      if (follow || mustRetry) await this.#mirrorAndCollect(copy, rules, signal);
      this.#withoutGit.delete(copy);
    } catch (error) {
      signal.throwIfAborted();
      if (!isFailure(error, 'git_failed')) throw error;
      this.#withoutGit.add(copy);
      this.#notifyOnce(mustRetry ? `${error.message}\n${HISTORY_WARNING}` : error.message);
    }
  }

  async removeCopy(name: string): Promise<void> {
    await this.files.request({ operation: 'remove', folder: name }, EmptyReply);
  }

  forget(copy: Copy): void {
    this.#present.delete(copy);
  }

  async #mirrorAndCollect(copy: Copy, rules: WithholdingRules, signal: AbortSignal): Promise<void> {
    const tree = this.#trees.get(copy);
    this.#trees.delete(copy);
    const { made, hasMoved } = await mirrorRepositories({ copy, sandbox: this.sandbox, rules, tree, signal });
    if (made.length === 0 && !hasMoved) return;
    const stamps = await explainRefusal(copy, fetchRepositoryStamps(copy, this.files, signal));
    // A repository that has just been created holds no commits to collect.
    for (const path of made) saveRepositoryStamp(copy, path, stamps.get(path) ?? null);
    await collectCommits(copy, this.sandbox, stamps, { retry: false, signal });
  }

  #notifyOnce(text: string): void {
    if (!this.#sentNotices.has(text)) this.#hooks.onNotice(text);
    this.#sentNotices.add(text);
  }
}

async function explainRefusal<T>(copy: Copy, work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    if (!(error instanceof GuestRefusalError)) throw error;
    throw new Failure(
      'sync_failed',
      `The sandbox could not keep its copy of ${copy.folder.name} in step: ${error.message}.`,
    );
  }
}
