import * as z from 'zod';
import { Failure } from '../../protocol/failure.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { isDiskFull } from '../store/disk-space.ts';
import type { Copy } from './copy.ts';
import { collectCommits } from './git/commits.ts';
import { resetOwedHead } from './git/heads.ts';
import { holdsOtherHistory, mirrorRepositories } from './git/mirror.ts';
import { saveStamp } from './git/records.ts';
import { GuestRefusal } from './guest/channel.ts';
import { askForStamps, type CollectOptions, collect, UnknownCopy } from './guest/collect.ts';
import { fill, hasCopy } from './guest/fill.ts';
import { TOO_FULL_TO_COLLECT } from './guest/room.ts';
import { sendUnsent, type Unsent } from './guest/send.ts';
import { FileService, Nothing } from './guest/service.ts';
import type { Withholding } from './host/withhold.ts';

export interface LinkHooks {
  /** Reports a long step. Null means that the step is over. */
  onProgress(step: string | null): void;
  onNotice(text: string): void;
}

const MAY_REMAIN =
  "What you have kept out since may still be in the copy's git history. This is tried again at each turn, and Reset makes a new copy.";

/** The copy is usable, but its changes could not be brought to the host. */
export class CollectionFailure extends Failure {}

/**
 * Keeps a task's copies in step with one running sandbox: it creates them, collects their changes, sends them the
 * host's changes and mirrors git. `Workspace` calls it one operation at a time.
 */
export class Link {
  readonly sandbox: Sandbox;
  readonly files: FileService;
  readonly #hooks: LinkHooks;
  /** The copies that this sandbox is known to hold. */
  readonly #present = new Set<Copy>();
  readonly #withoutGit = new Set<Copy>();
  readonly #told = new Set<string>();
  /** For each copy, the ledger's revision at the last send that left nothing to send. */
  readonly #sentAt = new Map<Copy, number>();
  #untouched: boolean;
  /** The file service has shown that it can tell whether commands are running. */
  #seesCommands = false;

  constructor(sandbox: Sandbox, hooks: LinkHooks) {
    this.sandbox = sandbox;
    this.files = new FileService((restart) => sandbox.openFileService(restart));
    this.#hooks = hooks;
    this.#untouched = sandbox.newDisk;
  }

  /** Call this before anyone else may use the sandbox. From then on, the programs in the sandbox cannot be trusted. */
  handOver(): void {
    this.#untouched = false;
  }

  has(copy: Copy): boolean {
    return this.#present.has(copy);
  }

  /**
   * Creates the copy unless the sandbox has it, and returns whether it did. `scanned` says that the ledger is up to
   * date.
   */
  async ensure(copy: Copy, rules: Withholding, signal: AbortSignal, scanned = false): Promise<boolean> {
    if (this.has(copy)) return false;
    const missing = !(await explained(copy, hasCopy(copy, this.files)));
    if (missing) {
      const lost = copy.facts.token !== undefined;
      const options = { untouched: this.#untouched, scanned, signal, onProgress: this.#hooks.onProgress };
      const aside = await explained(copy, fill(copy, this.sandbox, this.files, rules, options)).finally(() =>
        this.#hooks.onProgress(null),
      );
      if (lost) {
        const kept = aside ? ` What stood in its place is in ${aside}.` : '';
        this.#hooks.onNotice(
          `The sandbox had lost its copy of ${copy.folder.name}, so it was made again, with the task's collected changes.${kept}`,
        );
      }
    }
    this.#present.add(copy);
    this.#sentAt.delete(copy);
    return missing;
  }

  async collect(copy: Copy, rules: Withholding, options: CollectOptions): Promise<void> {
    try {
      if (this.has(copy)) {
        const stamps = await explained(copy, collect(copy, this.files, rules, options));
        await collectCommits(copy, this.sandbox, stamps, { retry: !options.byEvents, signal: options.signal });
      }
      copy.remember({ uncollectable: undefined });
    } catch (error) {
      const failure = isDiskFull(error) ? new Failure('disk_full', TOO_FULL_TO_COLLECT) : error;
      if (failure instanceof Failure && this.sandbox.isAlive && !options.signal?.aborted) {
        copy.remember({ uncollectable: failure.message });
        throw new CollectionFailure(failure.code, failure.message);
      }
      if (!(error instanceof UnknownCopy)) throw error;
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
  async send(copy: Copy, signal: AbortSignal): Promise<boolean> {
    // With a full disk the guest refuses the whole request. That must not stop commands, since only they can free
    // space.
    const refused = (error: unknown): Unsent => {
      if (!(error instanceof GuestRefusal)) throw error;
      return {
        stale: [],
        failed: [{ path: copy.ledger.unsent('', 1)[0]?.path ?? '', reason: error.message }],
        moved: false,
      };
    };
    const { stale, failed, moved } = await sendUnsent(copy, this.files, { signal }).catch(refused);
    const [first] = failed;
    if (first) {
      const others = failed.length > 1 ? ` and ${failed.length - 1} more` : '';
      this.#tellOnce(
        `"${first.path}"${others} could not be copied into the sandbox: ${first.reason}. The sandbox has an older version, or none.`,
      );
    } else if (stale.length === 0 && !moved) {
      this.#sentAt.set(copy, copy.ledger.revision);
    }
    return stale.length === 0;
  }

  /** Whether collecting these copies also reports running commands, which saves a call of `isBusy`. */
  scansTellOfWork(copies: readonly Copy[]): boolean {
    return this.#seesCommands && copies.length > 0 && copies.every((copy) => this.has(copy));
  }

  /** Whether any process that a command started is still running. */
  async isBusy(): Promise<boolean> {
    const { busy } = await this.files.ask({ operation: 'busy' }, z.object({ busy: z.boolean().nullable() }));
    this.#seesCommands = busy !== null;
    return busy ?? (await this.sandbox.running())?.size !== 0;
  }

  /**
   * Carries out the git reset that a rewind left pending, and with `follow` mirrors the host's HEAD. A copy without git
   * is still useful, so a git failure becomes a notice.
   */
  async mirror(copy: Copy, rules: Withholding, follow: boolean, signal: AbortSignal): Promise<void> {
    // Newly withheld files must leave the history, so in that case mirroring is tried again even after a failure.
    const isOwed = holdsOtherHistory(copy) && (follow || !this.#withoutGit.has(copy));
    if (!this.has(copy) || (this.#withoutGit.has(copy) && !isOwed)) return;
    try {
      await resetOwedHead(copy, this.sandbox, signal);
      if (follow || isOwed) await this.#mirror(copy, rules, signal);
      this.#withoutGit.delete(copy);
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof Failure) || error.code !== 'git_failed') throw error;
      this.#withoutGit.add(copy);
      this.#tellOnce(isOwed ? `${error.message}\n${MAY_REMAIN}` : error.message);
    }
  }

  async remove(name: string): Promise<void> {
    await this.files.ask({ operation: 'remove', folder: name }, Nothing);
  }

  forget(copy: Copy): void {
    this.#present.delete(copy);
  }

  async #mirror(copy: Copy, rules: Withholding, signal: AbortSignal): Promise<void> {
    const { made, hasMoved } = await mirrorRepositories(copy, this.sandbox, rules, signal);
    if (made.length === 0 && !hasMoved) return;
    const stamps = await explained(copy, askForStamps(copy, this.files, signal));
    // A repository that has just been created holds no commits to collect.
    for (const path of made) saveStamp(copy, path, stamps.get(path) ?? null);
    await collectCommits(copy, this.sandbox, stamps, { retry: false, signal });
  }

  #tellOnce(text: string): void {
    if (!this.#told.has(text)) this.#hooks.onNotice(text);
    this.#told.add(text);
  }
}

async function explained<T>(copy: Copy, work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    if (!(error instanceof GuestRefusal)) throw error;
    throw new Failure(
      'sync_failed',
      `The sandbox could not keep its copy of ${copy.folder.name} in step: ${error.message}.`,
    );
  }
}
