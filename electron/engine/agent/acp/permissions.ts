import { LIMITS } from '../../../protocol/limits.ts';
import { MAIN_AGENT } from '../../../protocol/task.ts';
import { changeSameLines } from '../../base/diffs.ts';
import { isFailure } from '../../base/errors.ts';
import { computeFingerprint, type Proposal, type StoredAction } from '../../gate/actions.ts';
import type { Gate } from '../../gate/gate.ts';
import type { Database } from '../../store/database.ts';
import type { Turn } from '../runner.ts';
import { OUTDATED_MESSAGE } from '../tools/executor.ts';
import type { CallFacts, ToolContext } from '../tools/tool.ts';
import type { Effect } from './describe-call.ts';
import { inspectEffect } from './inspect-effect.ts';
import { ACP_LIMITS } from './limits.ts';

const SIBLING_REFUSED = 'Not run: another part of the same call was refused.';
const NO_LONGER_ASKED = 'The agent did not wait for an answer.';

/** The abort reason of a permission request whose call has ended without an answer. */
export class RequestWithdrawn extends Error {}

export type CallOwner = Pick<Proposal, 'task' | 'agent' | 'agentName' | 'message' | 'kind'>;

export function getCallOwner(task: string, label: string): CallOwner {
  return { task, agent: MAIN_AGENT, agentName: label, message: null, kind: 'tool' };
}

/** Either all of a call's actions are marked as running, or one of them was refused and none runs. */
export type Permission = { started: StoredAction[] } | { refused: StoredAction };

interface Inspection {
  effect: Effect;
  facts: CallFacts | null;
  refusal: string | null;
}

function findOversize(effect: Effect): string | null {
  if (effect.class === 'command' && Buffer.byteLength(effect.command) > LIMITS.command)
    return `The command is longer than ${LIMITS.command} bytes. Write it to a file, and run that.`;
  if ('path' in effect && Buffer.byteLength(effect.path) > ACP_LIMITS.pathBytes)
    return `The path is longer than ${ACP_LIMITS.pathBytes} bytes.`;
  const isTooLarge = JSON.stringify(effect.arguments).length > LIMITS.toolArguments;
  return isTooLarge ? `The call's arguments are longer than ${LIMITS.toolArguments} characters.` : null;
}

async function inspect(effect: Effect, toolContext: ToolContext, objection: string | null): Promise<Inspection> {
  const oversize = findOversize(effect);
  if (oversize) return { effect: { ...effect, arguments: {} }, facts: null, refusal: oversize };
  if (objection) return { effect, facts: null, refusal: objection };
  try {
    return { effect, facts: await inspectEffect(effect, toolContext), refusal: null };
  } catch (error) {
    if (!isFailure(error, 'file_refused')) throw error;
    return { effect, facts: null, refusal: error.message };
  }
}

/** Whether an action still stands for what the call would do now. */
function isCurrent({ target, preview }: StoredAction, { facts }: Inspection): boolean {
  const targetNow = facts && 'target' in facts.subject ? facts.subject.target : null;
  return targetNow === target && changeSameLines(facts?.preview ?? '', preview ?? '');
}

/** Takes the permission requests of one prompt through the gate. */
export class PermissionRequests {
  readonly #db: Database;
  readonly #gate: Gate;
  readonly #turn: Turn;
  readonly #owner: CallOwner;
  /** The calls that were approved after the process that asked had ended. The agent is told to make them again. */
  readonly #approvedEarlier: Set<string>;

  constructor({ db, gate }: { db: Database; gate: Gate }, turn: Turn, owner: CallOwner) {
    this.#db = db;
    this.#gate = gate;
    this.#turn = turn;
    this.#owner = owner;
    this.#approvedEarlier = new Set(gate.actions.listOpenCalls(turn.task).map(({ id }) => id));
  }

  /**
   * Proposes an action for each effect, and waits for the decisions. An `objection` refuses them all. If the signal
   * aborts, the actions stay as they are, unless its reason is a `RequestWithdrawn`.
   */
  async decide(effects: readonly Effect[], objection: string | null, signal: AbortSignal): Promise<Permission> {
    const gate = this.#gate;
    const inspections = await this.#inspectAll(effects, objection);
    signal.throwIfAborted();
    const proposed = this.#db.transaction(() => inspections.map((inspection) => this.#propose(inspection)));
    const read = (): StoredAction[] => proposed.map(({ id }) => gate.actions.get(id));
    const findRefused = (): StoredAction | undefined =>
      read().find(({ state }) => state !== 'pending' && state !== 'approved');
    const isApproved = (): boolean => read().every(({ state }) => state === 'approved');
    // A new rule can put an approved action back to waiting, at any time until it starts.
    try {
      while (!findRefused() && !isApproved()) {
        await this.#db.waitUntil(() => findRefused() || isApproved() || undefined, signal);
        if (!findRefused()) await this.#supersedeOutdated(proposed, effects, signal);
      }
    } catch (error) {
      if (signal.reason instanceof RequestWithdrawn)
        for (const action of read()) gate.abandon(action, 'cancelled', NO_LONGER_ASKED);
      throw error;
    }
    return this.#db.transaction(() => {
      const refused = findRefused();
      if (!refused) return { started: read().flatMap(({ id }) => gate.start(id) ?? []) };
      for (const action of read()) gate.abandon(action, 'cancelled', SIBLING_REFUSED);
      return { refused };
    });
  }

  /** This also sends the sandbox the user's latest edits. */
  async #inspectAll(effects: readonly Effect[], objection: string | null): Promise<Inspection[]> {
    const toolContext = await this.#turn.openToolContext();
    return Promise.all(effects.map((effect) => inspect(effect, toolContext, objection)));
  }

  /** The user approved the diff on the card. If the file has changed so that the diff differs, the edit is not run. */
  async #supersedeOutdated(
    actions: readonly StoredAction[],
    effects: readonly Effect[],
    signal: AbortSignal,
  ): Promise<void> {
    const now = await this.#inspectAll(effects, null);
    signal.throwIfAborted();
    for (const [index, action] of actions.entries())
      if (!isCurrent(action, now[index] as Inspection))
        this.#gate.abandon(this.#gate.actions.get(action.id), 'superseded', OUTDATED_MESSAGE);
  }

  #propose(inspection: Inspection): StoredAction {
    const { effect, facts, refusal: reason } = inspection;
    const { subject = null, preview = null } = facts ?? {};
    const proposal = { ...this.#owner, tool: effect.tool, arguments: effect.arguments, subject, preview };
    if (reason) return this.#gate.propose(proposal, { effect: 'deny', source: 'floor', rules: [], reason });
    const fingerprint = computeFingerprint(proposal);
    const earlier = [...this.#approvedEarlier]
      .map((id) => this.#gate.actions.get(id))
      .find((action) => action.fingerprint === fingerprint && isCurrent(action, inspection));
    if (earlier) this.#approvedEarlier.delete(earlier.id);
    return earlier ?? this.#gate.propose(proposal);
  }
}
