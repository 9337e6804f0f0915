import type { Apply, ApplyArguments, ApplyResult, Held } from '../../../protocol/changes.ts';
import { Failure } from '../../../protocol/failure.ts';
import type { Verdict } from '../../../protocol/gate.ts';
import { MAIN_AGENT } from '../../../protocol/task.ts';
import { NEVER_ABORTED } from '../../base/abort.ts';
import { applyItems } from '../../folders/apply.ts';
import { isDelivered } from '../../folders/git/work.ts';
import { CollectionFailure } from '../../folders/link.ts';
import { type JudgedItem, judge, listItems, nameIn, needsExplicitYes, toArguments } from '../../folders/review.ts';
import { countUndoable, describeApply, undoApply, undoArguments } from '../../folders/undo.ts';
import type { Version } from '../../folders/version.ts';
import type { SyncFailures, Workspace } from '../../folders/workspace.ts';
import { Journal } from '../../folders/writer/journal.ts';
import { fingerprintOf, type StoredAction } from '../../gate/actions.ts';
import type { Decision, Outcome } from '../../gate/gate.ts';
import type { Services } from '../services.ts';

const MOST_REASONS = 5;
const CONFLICT = "It has changed in your folder too. Keep your version or the task's first.";
const TAKEN = 'The changes were taken as a branch.';
const BY_HAND: Verdict = { effect: 'ask', source: 'mode', rules: [], reason: 'The user asked for it.' };

/** One verdict for a set of changes that all run, or of which some ask. */
function verdictFor(items: readonly JudgedItem[], effect: Verdict['effect']): Verdict {
  const cautions = items.filter(needsExplicitYes);
  const deciding = cautions.length > 0 ? cautions : items.filter(({ verdict }) => verdict.effect === effect);
  const reasons = [...new Set(deciding.map(({ verdict }) => verdict.reason))];
  const more = reasons.length > MOST_REASONS ? ` And ${reasons.length - MOST_REASONS} more.` : '';
  const otherwise = items.some(({ conflict }) => conflict)
    ? 'These changes have conflicts to resolve first.'
    : 'The work may not be finished, so it is not applied unasked.';
  return {
    effect,
    source: deciding[0]?.verdict.source ?? 'mode',
    rules: [...new Set(deciding.flatMap(({ verdict }) => verdict.rules))],
    reason: reasons.slice(0, MOST_REASONS).join(' ') + more || otherwise,
  };
}

function outcomeOf({ applied, held }: ApplyResult, verb: string): Outcome {
  const lines = held.slice(0, 50).map(({ path, reason }) => `Held ${path}: ${reason}`);
  const count = `${verb} ${applied.length} of ${applied.length + held.length} changes.`;
  return { state: held.length === 0 ? 'done' : 'failed', output: [count, ...lines].join('\n') };
}

/** The way from a task's changes through the gate to the writer. Methods that take items run inside `exclusive`. */
export class Applies {
  readonly #context: Services;
  readonly #workspace: Workspace;
  readonly #task: string;
  readonly #isBetweenTurns: () => boolean;

  constructor(context: Services, workspace: Workspace, isBetweenTurns: () => boolean) {
    this.#context = context;
    this.#workspace = workspace;
    this.#task = workspace.task;
    this.#isBetweenTurns = isBetweenTurns;
  }

  items(): JudgedItem[] {
    return judge(listItems(this.#workspace.copies), this.#context.gate.policy(this.#task));
  }

  unavailable(): Held[] {
    const { copies } = this.#workspace;
    return copies.flatMap((copy) =>
      (copy.facts.unavailable ?? []).map(({ path, reason }) => ({ path: nameIn(copies, copy, path), reason })),
    );
  }

  /** Applies what the mode and the rules let through, and leaves one approval for the rest. Throws if it has not seen all. */
  afterTurn(signal: AbortSignal): Promise<void> {
    return this.#workspace.exclusive(async () => {
      const automatic = (): JudgedItem[] =>
        this.items().filter((item) => item.verdict.effect === 'allow' && !item.conflict);
      let failures = await this.#workspace.bringUpToDate({ host: 'hints', collect: true, signal });
      if (automatic().length > 0)
        failures = await this.#workspace
          .bringUpToDate({ host: 'all', collect: false, signal })
          .then((more) => new Map([...failures, ...more]));
      const uncollected = [...failures.values()].find((failure) => failure instanceof CollectionFailure);
      for (const failure of new Set(failures.values()))
        if (failure !== uncollected) this.#context.chat.addNotice(this.#task, 'error', failure.message);
      // Half of a set of changes is never applied unasked.
      const items = failures.size === 0 ? automatic() : [];
      signal.throwIfAborted();
      if (items.length > 0)
        await this.#write(this.#propose('apply', this.#argumentsFor(items), verdictFor(items, 'allow')), items);
      this.offer();
      if (uncollected) throw uncollected;
    });
  }

  /** After a turn that did not complete, nothing is applied unasked. */
  offerWhatThereIs(collect: boolean): Promise<void> {
    return this.#workspace.exclusive(async () => {
      if (collect) await this.#workspace.bringUpToDate({ host: 'none', collect: true });
      this.offer();
    });
  }

  /** A pending approval must always describe the changes as they are. */
  refreshOffer(): void {
    if (this.#pending()) this.offer(this.#isBetweenTurns());
  }

  /** A person's answer to the pending approval. */
  decide(decision: Decision, decider: string): Promise<{ action: StoredAction; result: ApplyResult | null }> {
    const { db, gate } = this.#context;
    return this.#workspace.exclusive(async () => {
      const applying = decision.decision === 'approve' && gate.actions.get(decision.id).state === 'pending';
      const failures = applying ? await this.#workspace.bringUpToDate({ host: 'all', collect: true }) : new Map();
      const { ready, held } = this.#sort(applying ? this.items() : [], failures, true);
      const action = db.transaction(() => {
        const decided = gate.decide(decision, decider).action;
        // What a person has said no to is never applied automatically, whatever the mode.
        for (const copy of decided.state === 'rejected' ? this.#workspace.copies : []) {
          for (const { path } of copy.ledger.changed())
            copy.ledger.update(path, (state) => ({ ...state, undone: true }));
        }
        return decided;
      });
      if (!applying) return { action, result: null };
      const result = await this.#write(action, ready, held);
      this.offer(held.length < result.held.length && this.#isBetweenTurns());
      return { action: gate.actions.get(action.id), result };
    });
  }

  /** The user's own apply. It answers the pending approval if that is for the very same changes. */
  async byHand(
    items: readonly JudgedItem[],
    failures: SyncFailures,
    yes: boolean,
    decider: string,
    part: Version = null,
  ): Promise<ApplyResult> {
    const { ready, held } = this.#sort(items, failures, yes);
    if (ready.length === 0) return { applied: [], held };
    const args = this.#argumentsFor(ready);
    if (part) args.changes = args.changes.map((change) => ({ ...change, next: part }));
    return this.#write(this.#approveOwn('apply', args, decider), ready, held, part);
  }

  /** Newest first. */
  history(): Apply[] {
    return Journal.applies(this.#context.db, this.#task).map((apply) => describeApply(this.#workspace.copies, apply));
  }

  /** How many changes an undo of the latest remaining apply would take back. */
  undoable(): number {
    const apply = Journal.latest(this.#context.db, this.#task);
    return apply ? countUndoable(this.#workspace.copies, apply) : 0;
  }

  /** Takes back the apply of that number, or else the latest that remains. */
  async undo(number: number | undefined, decider: string): Promise<ApplyResult> {
    const { db } = this.#context;
    const { copies } = this.#workspace;
    const apply =
      number === undefined
        ? Journal.latest(db, this.#task)
        : Journal.applies(db, this.#task).find((each) => each.number === number);
    if (apply === null) throw new Failure('nothing_to_undo', 'This task has no apply to undo.');
    if (!apply) throw new Failure('not_found', `This task has no apply ${number}. "guesthouse applies" lists them.`);
    if (countUndoable(copies, apply) === 0)
      throw new Failure('nothing_to_undo', `Apply ${apply.number} has been undone already.`);
    const action = this.#approveOwn('undo', undoArguments(copies, apply), decider);
    return this.#carryOut(action, 'Undid', () => undoApply(this.#task, copies, apply));
  }

  /** For a new engine. */
  recover(): void {
    const { gate } = this.#context;
    const cutOff = gate.actions.open(this.#task).filter(({ kind, state }) => kind === 'apply' && state !== 'pending');
    if (cutOff.length === 0) return;
    for (const action of cutOff) gate.abandon(action, 'cancelled', 'Not applied: Guesthouse was cut off first.');
    const resume = async (): Promise<void> => {
      await this.#workspace.recoverWrites();
      if (cutOff.some(({ tool }) => tool === 'apply')) this.offer();
    };
    // If the folder is away, this is tried again before it is next looked at.
    this.#workspace.exclusive(resume).catch(() => {});
  }

  #sort(items: readonly JudgedItem[], failures: SyncFailures, yes: boolean): { ready: JudgedItem[]; held: Held[] } {
    const [failure] = failures.values();
    if (failure && items.every((item) => failures.has(item.copy))) throw failure;
    const reasonFor = (item: JudgedItem): string | undefined => {
      if (item.verdict.effect === 'deny') return item.verdict.reason;
      if (item.conflict) return CONFLICT;
      return needsExplicitYes(item) && !yes
        ? `It needs an explicit yes. ${item.verdict.reason}`
        : failures.get(item.copy)?.message;
    };
    const held = items.flatMap((item) =>
      reasonFor(item) ? [{ path: item.name, reason: reasonFor(item) as string }] : [],
    );
    return { ready: items.filter((item) => !reasonFor(item)), held };
  }

  #argumentsFor(items: readonly JudgedItem[]): ApplyArguments {
    return toArguments(this.#workspace.copies, items);
  }

  #pending(): StoredAction | undefined {
    return this.#context.gate.actions
      .open(this.#task)
      .find(({ kind, state }) => kind === 'apply' && state === 'pending');
  }

  /** Supersedes an approval that no longer fits, and with `create` sees to it that there is one that does. */
  offer(create = true): void {
    const { db, gate } = this.#context;
    const items = this.items();
    const args = this.#argumentsFor(items);
    const pending = this.#pending();
    // Changes that the user has taken as a branch can still be applied, and no longer wait for that.
    const waiting = items.filter(({ copy }) => !isDelivered(copy));
    const isSame = pending?.fingerprint === fingerprintOf({ kind: 'apply', tool: 'apply', arguments: args });
    if (isSame && waiting.length > 0) return;
    db.transaction(() => {
      if (pending) gate.abandon(pending, 'superseded', isSame ? TAKEN : 'The changes are no longer the same.');
      if (create && waiting.some(({ verdict }) => verdict.effect !== 'deny'))
        this.#propose('apply', args, verdictFor(items, 'ask'));
    });
  }

  #propose(tool: 'apply' | 'undo', args: ApplyArguments, verdict: Verdict, agentName = MAIN_AGENT): StoredAction {
    const proposal = { task: this.#task, agent: MAIN_AGENT, agentName, message: null, subject: null, preview: null };
    return this.#context.gate.propose({ ...proposal, kind: 'apply', tool, arguments: args }, verdict);
  }

  #approveOwn(tool: 'apply' | 'undo', args: ApplyArguments, decider: string): StoredAction {
    const { db, gate } = this.#context;
    const fingerprint = fingerprintOf({ kind: 'apply', tool, arguments: args });
    return db.transaction(() => {
      const pending = this.#pending();
      const { id } = pending?.fingerprint === fingerprint ? pending : this.#propose(tool, args, BY_HAND, decider);
      return gate.decide({ id, fingerprint, decision: 'approve' }, decider).action;
    });
  }

  #write(
    action: StoredAction,
    items: readonly JudgedItem[],
    held: readonly Held[] = [],
    part: Version = null,
  ): Promise<ApplyResult> {
    return this.#carryOut(action, 'Applied', async () => {
      const result = await applyItems(this.#task, items, part);
      return { applied: result.applied, held: [...held, ...result.held] };
    });
  }

  async #carryOut(action: StoredAction, verb: string, work: () => Promise<ApplyResult>): Promise<ApplyResult> {
    const { db, gate, folders } = this.#context;
    let running: Promise<ApplyResult> | undefined;
    const run = async (): Promise<Outcome> => {
      running = folders.asWriter(work);
      return outcomeOf(await running, verb);
    };
    await gate.carryOut(action.id, { run }, NEVER_ABORTED);
    db.emit({ type: 'changes/updated', task: this.#task });
    folders.cleanSoon();
    if (!running) throw new Error('An approved apply did not run.');
    return running;
  }
}
