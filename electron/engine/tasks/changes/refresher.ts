import { getErrorMessage } from '../../../protocol/failure.ts';
import { NEVER_ABORTED, unlessAborted } from '../../base/abort.ts';
import { mayHaveUncollectedCommits } from '../../folders/git/work/collect-commits.ts';
import { findDamagedChanges, isInSandbox } from '../../folders/storage/damage.ts';
import type { SyncFailures, Workspace } from '../../folders/workspace.ts';
import type { Database } from '../../store/database.ts';
import type { SandboxLease } from '../machine/lease.ts';
import type { ApplyApprovals } from './approvals.ts';
import type { Branches } from './branches.ts';

export interface RefresherParts {
  workspace: Workspace;
  machine: SandboxLease;
  approvals: Pick<ApplyApprovals, 'offerUnlessInTurn'>;
  branches: Pick<Branches, 'reopenDeleted'>;
}

export interface RefreshOptions {
  /** With false, a sandbox that is off stays off, even if it holds work that the host has not seen. */
  wake?: boolean;
  /**
   * For the end of a turn: the real folders are scanned only where the watcher saw something, and nothing is sent to the
   * sandbox afterwards. Sending would collect again, and could supersede the offer that the turn has just made.
   */
  quick?: boolean;
  signal?: AbortSignal;
}

/** Brings the host's view of a task's changes up to date before anything is shown, applied or discarded. */
export class ChangeRefresher {
  /** What went wrong in the last full refresh, in words for people. */
  problem: string | null = null;
  /** Why the sandbox did not start when it was last needed to collect changes. */
  wakeError: unknown = null;
  readonly #db: Database;
  readonly #parts: RefresherParts;

  constructor(db: Database, parts: RefresherParts) {
    this.#db = db;
    this.#parts = parts;
  }

  /**
   * Wakes the sandbox if it holds work that the host lacks, collects its changes and scans the real folders. Then it runs
   * `work` under the workspace's lock, and sends the sandbox whatever `work` changed.
   */
  async run<T>(work: (failures: SyncFailures) => Promise<T>, options: RefreshOptions = {}): Promise<T> {
    const { wake = true, quick = false, signal = NEVER_ABORTED } = options;
    const { workspace, approvals, branches } = this.#parts;
    if (wake) this.wakeError = await this.#wakeIfNeeded(signal);
    return workspace.withLock(async () => {
      const failures = await workspace.syncUnderLock({ host: quick ? 'hints' : 'all', collect: true, signal });
      if (quick) return work(failures);
      this.#recordProblem([...failures.values(), ...(wake && this.wakeError ? [this.wakeError] : [])]);
      if (failures.size === 0 && (await branches.reopenDeleted())) approvals.offerUnlessInTurn();
      const result = await work(failures);
      await workspace.syncUnderLock({ host: 'none', collect: false });
      return result;
    });
  }

  /** Whether a sandbox that is not running may hold changes that the host has not seen. */
  get isIncomplete(): boolean {
    return this.#parts.workspace.hasUncollected && !this.#parts.machine.sandbox;
  }

  /** Returns the error if the sandbox was needed and did not start. */
  async #wakeIfNeeded(signal: AbortSignal): Promise<unknown> {
    if (!(await this.#needsSandbox())) return null;
    signal.throwIfAborted();
    const waking = this.#parts.machine.ensure().then(
      () => null,
      (error: unknown) => error,
    );
    return unlessAborted(waking, signal);
  }

  /** A sandbox that was cut off may hold changes or commits that were never collected, or bytes that the store has lost. */
  async #needsSandbox(): Promise<boolean> {
    const { copies, folders, hasUncollected } = this.#parts.workspace;
    if (hasUncollected || this.#parts.machine.sandbox) return hasUncollected;
    if (copies.some((copy) => copy.facts.uncollectable !== undefined || mayHaveUncollectedCommits(copy))) return true;
    const damaged = await folders.usingStore(() => Promise.all(copies.map(findDamagedChanges)));
    return damaged.flat().some(isInSandbox);
  }

  #recordProblem(errors: readonly unknown[]): void {
    const problem = [...new Set(errors.map(getErrorMessage))].join('\n') || null;
    if (problem !== this.problem) this.#db.emit({ type: 'changes/updated', task: this.#parts.workspace.task });
    this.problem = problem;
  }
}
