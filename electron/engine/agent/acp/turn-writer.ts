import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import type { PlanStep } from '../../../protocol/plans-and-questions.ts';
import { MAIN_AGENT } from '../../../protocol/task.ts';
import { TokenHider } from '../../base/hide-tokens.ts';
import type { ActionOutcome, Gate } from '../../gate/gate.ts';
import type { Chat } from '../history/chat.ts';
import type { ReplyDraft } from '../history/draft.ts';
import type { Effect } from './describe-call.ts';
import { previewDiff } from './inspect-effect.ts';
import { ACP_LIMITS } from './limits.ts';
import type { PlanEntry } from './messages.ts';
import { type CallOwner, getCallOwner } from './permissions.ts';

const STEP_STATUSES = { pending: 'pending', in_progress: 'active', completed: 'done' } as const;
const PLAN_LIMITS = { steps: 50, text: 300 };

/** Writes what an agent says and reports in one turn into the chat, and keeps it within the turn's limits. */
export class TurnWriter {
  readonly owner: CallOwner;
  readonly #chat: Chat;
  readonly #gate: Gate;
  readonly #mayHoldSignIn: () => boolean;
  #reply: { draft: ReplyDraft; role: 'text' | 'thought'; length: number; hider: TokenHider | null } | null = null;
  #lastPlan = '[]';
  #used = { entries: 0, characters: 0 };

  constructor({ chat, gate }: { chat: Chat; gate: Gate }, task: string, label: string, mayHoldSignIn: () => boolean) {
    this.#mayHoldSignIn = mayHoldSignIn;
    this.#chat = chat;
    this.#gate = gate;
    this.owner = getCallOwner(task, label);
  }

  append(role: 'text' | 'thought', text: string): void {
    if (text === '') return;
    if (this.#reply?.role !== role) this.endReply();
    this.count(this.#reply ? 0 : 1, text.length);
    this.#reply ??= {
      draft: this.#chat.startDraft(this.owner.task, MAIN_AGENT, this.owner.agentName),
      role,
      length: 0,
      hider: this.#mayHoldSignIn() ? new TokenHider() : null,
    };
    this.#reply.length += text.length;
    if (this.#reply.length > LIMITS.replyText)
      throw this.#createExcess(`a reply of over ${LIMITS.replyText} characters`);
    const shown = this.#reply.hider?.push(text) ?? text;
    if (role === 'text') this.#reply.draft.appendText(shown);
    else this.#reply.draft.appendReasoning(shown);
  }

  /** Saves the message that is streaming. Further text begins a new one. */
  endReply(): void {
    this.#reply?.draft.savePartial();
    this.#reply = null;
  }

  showPlan(entries: readonly PlanEntry[]): void {
    const steps = entries
      .filter(({ content }) => content.trim())
      .slice(0, PLAN_LIMITS.steps)
      .map(
        ({ content, status }): PlanStep => ({
          text: content.trim().slice(0, PLAN_LIMITS.text).toWellFormed(),
          status: STEP_STATUSES[status],
        }),
      );
    if (JSON.stringify(steps) === this.#lastPlan) return;
    this.#lastPlan = JSON.stringify(steps);
    this.#report({ tool: 'plan', arguments: { steps } }, null, { state: 'done', output: '' });
  }

  /** Shows a call that the agent made without asking. */
  reportCall(effects: readonly Effect[], outcome: ActionOutcome): void {
    for (const effect of effects)
      this.#report(effect, effect.class === 'edit' && effect.diff ? previewDiff(effect.diff, null) : null, outcome);
  }

  /** Counts what is about to be stored. Throws once the turn is over a limit. */
  count(entries: number, characters: number): void {
    this.#used = { entries: this.#used.entries + entries, characters: this.#used.characters + characters };
    if (this.#used.entries > ACP_LIMITS.entriesPerTurn)
      throw this.#createExcess(`over ${ACP_LIMITS.entriesPerTurn} messages and calls in one turn`);
    if (this.#used.characters > ACP_LIMITS.charactersPerTurn)
      throw this.#createExcess(`over ${ACP_LIMITS.charactersPerTurn} characters in one turn`);
  }

  #report(
    { tool, arguments: given }: Pick<Effect, 'tool' | 'arguments'>,
    preview: string | null,
    outcome: ActionOutcome,
  ): void {
    const { length } = JSON.stringify(given);
    this.count(1, length + outcome.output.length);
    this.endReply();
    const args = length > LIMITS.toolArguments ? { path: given.path } : given;
    this.#gate.recordUnasked({ ...this.owner, tool, arguments: args, subject: null, preview }, outcome);
  }

  #createExcess(what: string): Failure {
    const next = 'What it has changed so far stays for review.';
    return new Failure('agent_failed', `${this.owner.agentName} sent ${what}, and was ended. ${next}`);
  }
}
