import type { ApplyRecord, ApplyResult, HeldPath } from '../../../protocol/changes.ts';
import { Failure } from '../../../protocol/failure.ts';
import { NEVER_ABORTED } from '../../base/abort.ts';
import { isFailure } from '../../base/errors.ts';
import { applyItems } from '../../folders/changes/apply.ts';
import { type JudgedItem, needsExplicitYes, toApplyArguments } from '../../folders/changes/review.ts';
import { countUndoable, describeApply, toUndoArguments, undoApply } from '../../folders/changes/undo.ts';
import { CollectionError } from '../../folders/guest-sync.ts';
import type { Version } from '../../folders/state/version.ts';
import type { SyncFailures, Workspace } from '../../folders/workspace.ts';
import { Journal } from '../../folders/writer/journal.ts';
import type { StoredAction } from '../../gate/actions.ts';
import type { ActionOutcome, ApprovalDecision } from '../../gate/gate.ts';
import type { Services } from '../services.ts';
import type { ApplyApprovals } from './approvals.ts';
import { listJudgedChanges } from './listing.ts';
import type { ChangeRefresher } from './refresher.ts';

const CONFLICT = "It has changed in your folder too. Keep your version or the task's first.";
const NOT_YET = 'It has not been applied yet. Only a turn that finishes applies changes by itself.';
const INCOMPLETE =
  'The sandbox is not running, and may hold work that was never collected. This apply has only the listed changes.';

/** The changes that the user has picked. With `part`, only some hunks of one file are applied, giving that version. */
export interface Selection {
  items: readonly JudgedItem[];
  part: Version;
}

export type ApplyRequest =
  /** The user approved the offer. */
  | { trigger: 'approval'; decision: ApprovalDecision; actor: string }
  /** The user picked changes. `select` runs once they are up to date, and `yes` confirms those that need it. */
  | { trigger: 'selection'; select(): Promise<Selection>; yes: boolean; actor: string }
  /** The agent has finished. What the mode and the rules allow is applied, and the rest is offered. */
  | { trigger: 'policy'; signal: AbortSignal };

type RequestOf<Trigger> = Extract<ApplyRequest, { trigger: Trigger }>;
type ApplierServices = Pick<Services, 'db' | 'gate' | 'chat' | 'folders'>;

export interface ApplierParts {
  workspace: Workspace;
  refresher: ChangeRefresher;
  approvals: ApplyApprovals;
}

function toOutcome({ applied, held }: ApplyResult, verb: string): ActionOutcome {
  const lines = held.slice(0, 50).map(({ path, reason }) => `Held ${path}: ${reason}`);
  const count = `${verb} ${applied.length} of ${applied.length + held.length} changes.`;
  return { state: held.length === 0 ? 'done' : 'failed', output: [count, ...lines].join('\n') };
}

/** Sets aside the changes that may not be written, each with the reason. Throws if no change's folder could be read. */
function splitHeld(
  items: readonly JudgedItem[],
  failures: SyncFailures,
  yes: boolean,
): { ready: JudgedItem[]; held: HeldPath[] } {
  const [failure] = failures.values();
  if (failure && items.every((item) => failures.has(item.copy))) throw failure;
  const whyHeld = (item: JudgedItem): string | undefined => {
    if (item.verdict.effect === 'deny') return item.verdict.reason;
    if (item.conflict) return CONFLICT;
    if (needsExplicitYes(item) && !yes) return `It needs an explicit yes. ${item.verdict.reason}`;
    return failures.get(item.copy)?.message;
  };
  const held = items.flatMap((item) => {
    const reason = whyHeld(item);
    return reason ? { path: item.name, reason } : [];
  });
  return { ready: items.filter((item) => !whyHeld(item)), held };
}

/** Takes a task's changes through the gate to the writer, and takes applies back. */
export class Applier {
  readonly #services: ApplierServices;
  readonly #parts: ApplierParts;
  /** Why the last apply in this engine did not write some of its changes, by name. */
  #lastHeld = new Map<string, string>();

  constructor(services: ApplierServices, parts: ApplierParts) {
    this.#services = services;
    this.#parts = parts;
  }

  /**
   * The one entrance to an apply, whoever asks for it. It first wakes a sandbox that holds uncollected work and brings
   * both sides up to date, so that the decision is on the changes as they really are.
   */
  apply(request: ApplyRequest): Promise<ApplyResult> {
    const { refresher } = this.#parts;
    switch (request.trigger) {
      case 'approval':
        return refresher.run((failures) => this.#applyApproved(request, failures));
      case 'selection':
        return refresher.run((failures) => this.#applySelected(request, failures));
      case 'policy':
        // Most turns apply nothing, so the real folders are scanned in full only when there is something to write.
        return refresher.run((failures) => this.#applyAllowed(request, failures), { ...request, quick: true });
    }
  }

  /** For work that was stopped, failed or may be unfinished: nothing is applied unasked. */
  offerWithoutApplying({ collect }: { collect: boolean }): Promise<void> {
    const { workspace, approvals } = this.#parts;
    return workspace.withLock(async () => {
      if (collect) await workspace.syncUnderLock({ host: 'none', collect: true });
      approvals.offer();
    });
  }

  /** The task's applies, newest first. */
  history(): ApplyRecord[] {
    const { task, copies } = this.#parts.workspace;
    return Journal.listApplies(this.#services.db, task).map((apply) => describeApply(copies, apply));
  }

  /** Names the changes that the applies between two times wrote. */
  listApplied(from: number, until: number): string[] {
    const { task, copies } = this.#parts.workspace;
    const applies = Journal.listApplies(this.#services.db, task).filter(
      ({ createdAt }) => createdAt >= from && createdAt <= until,
    );
    return [
      ...new Set(applies.reverse().flatMap((apply) => describeApply(copies, apply).files.map(({ name }) => name))),
    ];
  }

  /** Lists the task's changes, each with the reason why it is not in the real folder. */
  listHeld(): HeldPath[] {
    const items = listJudgedChanges(this.#services.gate, this.#parts.workspace);
    const { ready, held } = splitHeld(items, new Map(), false);
    const others = ready.map(({ name, verdict }) => ({
      path: name,
      reason: this.#lastHeld.get(name) ?? (verdict.effect === 'allow' ? NOT_YET : verdict.reason),
    }));
    return [...held, ...others];
  }

  /** How many changes an undo of the latest remaining apply would take back. */
  countUndoable(): number {
    const { task, copies } = this.#parts.workspace;
    const apply = Journal.findLatestUndoable(this.#services.db, task);
    return apply ? countUndoable(copies, apply) : 0;
  }

  /** Takes back the apply with that number, or else the latest that remains. Call it inside `ChangeRefresher.run`. */
  undo(number: number | undefined, actor: string): Promise<ApplyResult> {
    const { task, copies } = this.#parts.workspace;
    const apply = this.#findUndoable(number);
    const action = this.#parts.approvals.approveByUser('undo', toUndoArguments(copies, apply), actor);
    return this.#runWriter(action, 'Undid', () => undoApply(task, copies, apply));
  }

  /** At the engine's start: cancels the applies and undos that a crash cut off, and tidies up after them. */
  recover(): void {
    const { gate } = this.#services;
    const { workspace, approvals } = this.#parts;
    const open = gate.actions.listOpen(workspace.task);
    const cutOff = open.filter(({ kind, state }) => kind === 'apply' && state !== 'pending');
    if (cutOff.length === 0) return;
    for (const action of cutOff) gate.abandon(action, 'cancelled', 'Not applied: Guesthouse was cut off first.');
    const recoverWrites = async (): Promise<void> => {
      await workspace.recoverWrites();
      if (cutOff.some(({ tool }) => tool === 'apply')) approvals.offer();
    };
    // If the real folder is missing now, the workspace tries again before it next scans it.
    workspace.withLock(recoverWrites).catch(() => {});
  }

  async #applyApproved({ decision, actor }: RequestOf<'approval'>, failures: SyncFailures): Promise<ApplyResult> {
    const { workspace, approvals } = this.#parts;
    this.#checkNotStopped();
    const { ready, held } = splitHeld(listJudgedChanges(this.#services.gate, workspace), failures, true);
    // If the refresh found other changes than the card showed, the offer has been superseded and this throws.
    const result = await this.#write(approvals.decide(decision, actor), { items: ready, part: null }, held);
    // Only paths that the writer itself held back are offered again. The others would just be held once more.
    if (result.held.length > held.length) approvals.offerUnlessInTurn();
    else approvals.withdrawOutdatedOffer();
    return result;
  }

  async #applySelected({ select, yes, actor }: RequestOf<'selection'>, failures: SyncFailures): Promise<ApplyResult> {
    const { workspace, refresher, approvals } = this.#parts;
    this.#checkNotStopped();
    const { items, part } = await select();
    if (items.length === 0 && refresher.wakeError) throw refresher.wakeError;
    const { ready, held } = splitHeld(items, failures, yes);
    if (ready.length === 0) return { applied: [], held };
    const args = toApplyArguments(workspace.copies, ready);
    if (part) args.changes = args.changes.map((change) => ({ ...change, next: part }));
    return this.#write(approvals.approveByUser('apply', args, actor), { items: ready, part }, held);
  }

  /** Throws, after it has made the offer, if some of the sandbox's changes could not be collected. */
  async #applyAllowed({ signal }: RequestOf<'policy'>, hintedFailures: SyncFailures): Promise<ApplyResult> {
    const { gate, chat } = this.#services;
    const { workspace, refresher, approvals } = this.#parts;
    const listAllowed = (): JudgedItem[] =>
      listJudgedChanges(gate, workspace).filter((item) => item.verdict.effect === 'allow' && !item.conflict);
    const scanFailures =
      listAllowed().length > 0 ? await workspace.syncUnderLock({ host: 'all', collect: false, signal }) : [];
    const failures = new Set(new Map([...hintedFailures, ...scanFailures]).values());
    const collectionFailure = [...failures].find((failure) => failure instanceof CollectionError);
    for (const failure of failures)
      if (failure !== collectionFailure) chat.addNotice(workspace.task, 'error', failure.message);
    const uncollected = collectionFailure ?? (refresher.isIncomplete && refresher.wakeError);
    // Half of a set of changes is never applied unasked.
    const items = failures.size > 0 || refresher.isIncomplete ? [] : listAllowed();
    signal.throwIfAborted();
    const result =
      items.length > 0
        ? await this.#write(approvals.approveByPolicy(items), { items, part: null }, [])
        : { applied: [], held: [] };
    approvals.offer();
    if (uncollected) throw uncollected;
    return result;
  }

  /** An apply that was waiting for the sandbox must not go ahead without it because the user has pressed Stop. */
  #checkNotStopped(): void {
    const { wakeError } = this.#parts.refresher;
    if (isFailure(wakeError, 'stopped')) throw wakeError;
  }

  #findUndoable(number: number | undefined): Journal {
    const { db } = this.#services;
    const { task, copies } = this.#parts.workspace;
    const apply =
      number === undefined
        ? Journal.findLatestUndoable(db, task)
        : Journal.listApplies(db, task).find((each) => each.number === number);
    if (apply === null) throw new Failure('nothing_to_undo', 'This task has no apply to undo.');
    if (!apply) throw new Failure('not_found', `This task has no apply ${number}. "guesthouse applies" lists them.`);
    if (countUndoable(copies, apply) === 0)
      throw new Failure('nothing_to_undo', `Apply ${apply.number} has been undone already.`);
    return apply;
  }

  #write(action: StoredAction, { items, part }: Selection, held: readonly HeldPath[]): Promise<ApplyResult> {
    return this.#runWriter(action, 'Applied', async () => {
      const { workspace, refresher } = this.#parts;
      if (refresher.isIncomplete) this.#services.chat.addNotice(workspace.task, 'notice', INCOMPLETE);
      const result = await applyItems(workspace.task, items, part);
      this.#lastHeld = new Map(result.held.map(({ path, reason }) => [path, reason]));
      return { applied: result.applied, held: [...held, ...result.held] };
    });
  }

  /** Has the gate run an approved action, so that its start and its outcome are recorded. */
  async #runWriter(action: StoredAction, verb: string, write: () => Promise<ApplyResult>): Promise<ApplyResult> {
    const { db, gate, folders } = this.#services;
    let writing: Promise<ApplyResult> | undefined;
    const run = async (): Promise<ActionOutcome> => {
      writing = folders.withWriteLock(write);
      return toOutcome(await writing, verb);
    };
    await gate.runWhenApproved(action.id, { run }, NEVER_ABORTED);
    db.emit({ type: 'changes/updated', task: action.task });
    folders.cleanSoon();
    if (!writing) throw new Error('An approved apply did not run.');
    return writing;
  }
}
