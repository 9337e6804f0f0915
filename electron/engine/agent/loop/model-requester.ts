import type { ModelMessage, ToolSet } from 'ai';
import { getModelName } from '../../../protocol/models.ts';
import { MAIN_AGENT } from '../../../protocol/task.ts';
import type { ModelWait } from '../../../protocol/usage.ts';
import { unlessAborted } from '../../base/abort.ts';
import { isFailure } from '../../base/errors.ts';
import { sha256 } from '../../base/hash.ts';
import type { StoredMessage } from '../history/chat.ts';
import { formatSummaryMessage, SUMMARY_INSTRUCTIONS, summariseSteps } from '../history/compaction.ts';
import type { ReplyDraft } from '../history/draft.ts';
import {
  chooseResultCap,
  createSmallContextError,
  type FittedConversation,
  fitToContext,
} from '../history/fit-context.ts';
import { markPicturesRefused } from '../history/pictures.ts';
import { applyLayout, extendLayout, type RequestLayout, readLayout, saveLayout } from '../history/request-layout.ts';
import { buildSteps, type Step } from '../history/transcript.ts';
import { countStepsInTurn, getTokenRatio, recordUsage, type UsageOwner } from '../history/usage.ts';
import type { Model } from '../llm/models.ts';
import { ProviderError, type Remedy } from '../llm/providers/errors.ts';
import { type Reply, type ReplyRequest, requestReply } from '../llm/reply.ts';
import { DEFAULT_RETRY_TIMING, getRetryDelay } from '../llm/retry.ts';
import { clipToTokens, describeTools, estimateTokens } from '../llm/tokens.ts';
import type { ModelTurn } from '../runner.ts';
import { watchModelChoice } from '../turn-model.ts';
import { checkCostLimit, requireKnownPrice } from './cost-limit.ts';
import type { LoopServices } from './services.ts';

const MAX_REMEDIES = 10;
const MAX_EMPTY_RETRIES = 2;

/** The remedies that are remembered for a model, with the flag in `LearnedLimits` that each sets. */
const LEARNED_FLAGS: Partial<Record<Remedy, 'alternateRoles' | 'omitOptions' | 'omitBinding'>> = {
  'drop-binding': 'omitBinding',
  'alternate-roles': 'alternateRoles',
  'drop-options': 'omitOptions',
  'drop-reasoning': 'omitOptions',
};

/** The part of a request that comes before the conversation. */
export interface Preamble {
  instructions: string;
  tools: ToolSet;
}

/** The agent that a request is made for. */
interface RequestingAgent {
  id: string;
  buildPreamble(model: Model): Promise<Preamble>;
}

export interface ModelAnswer {
  model: Model;
  /** Our own estimate of the request's tokens. */
  estimatedTokens: number;
  reply: Reply;
  /** The streamed chat message, which the caller must finish or discard. */
  draft: ReplyDraft;
  thread: StoredMessage[];
}

function isEmptyReply({ ending, parts }: Reply): boolean {
  return (
    ending === 'whole' && !parts.some((part) => part.type === 'tool-call' || (part.type === 'text' && part.text.trim()))
  );
}

/**
 * Gets one agent's next reply from the model. It fits the conversation into the context window, compacting it if need
 * be, and adjusts or retries a request that fails.
 */
export class ModelRequester {
  readonly #services: LoopServices;
  readonly #turn: ModelTurn;
  readonly #signal: AbortSignal;
  readonly #agent: RequestingAgent;
  readonly #owner: UsageOwner;
  /** Summaries by prompt, so that a compaction that fails halfway does not pay for its earlier pieces again. */
  readonly #summaries = new Map<string, string>();
  /**
   * What the server's refusals of this request have made us change: a lower limit on tokens, and leaving out the
   * pictures (with the refusal's text). Both are reset when the model or the server changes.
   */
  #adjustments = { model: '', ceiling: Number.POSITIVE_INFINITY, pictureRefusal: null as string | null };
  /** The size of the last request, in the server's tokens. `fixed` is the instructions and the tools. */
  #lastRequest = { fixed: 0, total: 0, pictures: false, isShortest: false };
  /** Aborts when the user chooses another model than that of the current attempt. */
  #replaced: AbortSignal | undefined;

  constructor(services: LoopServices, turn: ModelTurn, signal: AbortSignal, agent: RequestingAgent) {
    this.#services = services;
    this.#turn = turn;
    this.#signal = signal;
    this.#agent = agent;
    this.#owner = { task: turn.task, turn: turn.position, agent: agent.id };
  }

  getReply(): Promise<ModelAnswer> {
    return this.#withRetries(
      (model) => this.#attempt(model),
      () => this.#requireMoneyForRetry(),
    );
  }

  /** Replaces these steps with a summary, at the user's request. `keep` is what they want kept. Returns the model used. */
  compactNow(steps: Step[], keep: string): Promise<Model> {
    return this.#withRetries(async (model) => {
      const ratio = getTokenRatio(this.#services.db, this.#owner, model.id);
      const size = Math.min(model.contextSize, this.#adjustments.ceiling) / ratio;
      const wish = keep && `\n\nThe user asks this of the notes: ${clipToTokens(keep, size / 8)}`;
      await this.#compact(model, steps, { size, room: size / 2 }, ratio, wish);
      return model;
    });
  }

  async #withRetries<T>(attempt: (model: Model) => Promise<T>, beforeRetry?: () => void): Promise<T> {
    const { db, retryTiming = DEFAULT_RETRY_TIMING } = this.#services;
    let [failures, silences, remedies] = [0, 0, 0];
    for (;;) {
      this.#signal.throwIfAborted();
      const model = await this.#services.resolveModel(this.#turn, this.#signal);
      requireKnownPrice(db, this.#turn.task, model);
      if (`${model.url} ${model.id}` !== this.#adjustments.model) {
        this.#adjustments = {
          model: `${model.url} ${model.id}`,
          ceiling: Number.POSITIVE_INFINITY,
          pictureRefusal: null,
        };
        [failures, silences] = [0, 0];
      }
      using choice = watchModelChoice(db, this.#turn.task);
      this.#replaced = choice.signal;
      try {
        return await attempt(model);
      } catch (error) {
        // The error tells the user to raise the server's context size, so forget the size that we learned.
        if (isFailure(error, 'context_too_small') && !(error instanceof ProviderError)) delete model.learned.context;
        if (!(error instanceof ProviderError)) throw error;
        if (error.isReplaced) continue;
        if (remedies < MAX_REMEDIES && this.#adjustRequest(model, error)) remedies++;
        else if (!error.isTransient) throw error;
        else {
          const hasAnswered = countStepsInTurn(db, this.#owner) > 0;
          const count = error.silence ? ++silences : ++failures;
          const { milliseconds, retries } = getRetryDelay(error, count, { ...retryTiming, hasAnswered });
          beforeRetry?.();
          await this.#waitBeforeRetry(model, milliseconds, `${error.shortMessage}. Retry ${count} of ${retries}`);
        }
      } finally {
        this.#showWait(null);
      }
    }
  }

  async #attempt(model: Model): Promise<ModelAnswer> {
    for (let retries = model.hasEmptyReplies ? MAX_EMPTY_RETRIES : 0; ; retries--) {
      const answer = await this.#sendConversation(model);
      if (retries === 0 || !isEmptyReply(answer.reply)) return answer;
      answer.draft.discard();
      recordUsage(this.#services.db, this.#owner, answer, null);
      if (model.emptyReplyNote) this.#services.chat.tellAgent(this.#turn.task, this.#agent.id, model.emptyReplyNote);
      this.#requireMoneyForRetry();
    }
  }

  /** Each failed reply may be charged for, so the retries of one step could otherwise cost many times the limit. */
  #requireMoneyForRetry(): void {
    const pause = checkCostLimit(this.#services.db, this.#owner, { more: 0, recent: 0 });
    if (pause) throw pause;
  }

  async #sendConversation(model: Model): Promise<ModelAnswer> {
    const { db, chat } = this.#services;
    const { task, agent } = this.#owner;
    const preamble = await this.#agent.buildPreamble(model);
    const { thread, layout, messages, estimatedTokens, isClipped } = await this.#fitConversation(model, preamble);

    const draft = chat.startDraft(task, agent, model.id);
    try {
      const reply = await this.#request(model, estimatedTokens, {
        instructions: layout.instructions,
        messages,
        tools: preamble.tools,
        onText: (text) => draft.appendText(text),
        onReasoning: (text) => draft.appendReasoning(text),
        onCall: () => draft.endReasoning(),
      });
      // The server drops all reasoning after a stale block, so sending that block again would cost the new reasoning too.
      if (reply.droppedReasoning) saveLayout(db, thread, { ...layout, staleReasoning: thread.at(-1)?.position ?? 0 });
      const { pictureRefusal, ceiling } = this.#adjustments;
      // The adjusted request worked, which shows that the adjustments were the right ones.
      if (pictureRefusal !== null) {
        markPicturesRefused(db, thread.at(-1)?.id ?? '', model.id);
        this.#addNotice(`The model refused the pictures (${pictureRefusal}), so the agent goes on without them.`);
      }
      if (!model.isSizeCertain && ceiling < model.contextSize) model.learned.context = ceiling;
      if (isClipped)
        this.#addNotice("The message is too long for this model's context. It saw only the start and the end.");
      return { model, estimatedTokens, reply, draft, thread };
    } catch (error) {
      // A subagent's partial reply is dropped, since a resumed turn would mistake it for the report.
      if (this.#signal.aborted && agent === MAIN_AGENT) draft.savePartial();
      else draft.discard();
      throw error;
    }
  }

  async #fitConversation(
    model: Model,
    preamble: Preamble,
  ): Promise<FittedConversation & { thread: StoredMessage[]; layout: RequestLayout }> {
    const { db, chat, gate } = this.#services;
    const { task, agent } = this.#owner;
    const ratio = getTokenRatio(db, this.#owner, model.id);
    const tools = await describeTools(preamble.tools);
    const toolTokens = estimateTokens(tools);
    for (let mayCompact = true; ; mayCompact = false) {
      // Messages that the user typed during a wait or a compaction go into this request.
      if (agent === MAIN_AGENT) chat.deliverQueued(task);
      const thread = chat.thread(task, agent);
      const context = Math.min(model.contextSize, this.#adjustments.ceiling);
      const { instructions } = preamble;
      // A compaction shows as a new first message.
      const basis = sha256(JSON.stringify([model.url, model.id, context, tools, thread[0]?.role, thread[0]?.position]));
      const cap = chooseResultCap({ context, ratio, fixed: estimateTokens(instructions) + toolTokens });
      const previous = readLayout(db, task, agent);
      const layout = extendLayout(previous, { basis, instructions, cap }, thread);
      const steps = applyLayout(buildSteps(thread, gate.actions.listByAgent(task, agent)), layout);
      const fixed = estimateTokens(layout.instructions) + toolTokens;
      const plan = fitToContext(db, steps, model, {
        context,
        ratio,
        fixed,
        cap: layout.cap,
        mayCompact,
        omitPictures: this.#adjustments.pictureRefusal !== null,
      });
      this.#lastRequest = { fixed: fixed * ratio, total: 0, pictures: false, isShortest: false };
      if ('cut' in plan) await this.#compact(model, steps.slice(0, plan.cut), plan, ratio);
      else {
        const { estimatedTokens, hasPictures: pictures, isShortest } = plan;
        this.#lastRequest = { ...this.#lastRequest, total: estimatedTokens * ratio, pictures, isShortest };
        if (layout !== previous) saveLayout(db, thread, layout);
        return { ...plan, thread, layout };
      }
    }
  }

  async #compact(
    model: Model,
    steps: Step[],
    sizes: { size: number; room: number },
    ratio: number,
    wish = '',
  ): Promise<void> {
    const { db, chat } = this.#services;
    const { task, agent } = this.#owner;
    const notes = await summariseSteps(steps, sizes, async (prompt) => {
      const known = this.#summaries.get(prompt);
      if (known !== undefined) return known;
      const summarising = { text: 'Summarising the conversation, to make room in the context', retryAt: null };
      this.#showWait(summarising);
      const onQuiet = (wait: ModelWait | null): void => this.#showWait({ ...wait, ...summarising });
      const estimatedTokens = estimateTokens([SUMMARY_INSTRUCTIONS, prompt]);
      this.#lastRequest.total = estimatedTokens * ratio;
      const messages: ModelMessage[] = [{ role: 'user', content: prompt + wish }];
      const request = { instructions: SUMMARY_INSTRUCTIONS, messages, tools: {}, onQuiet };
      const reply = await this.#request(model, estimatedTokens, request);
      recordUsage(db, this.#owner, { model, estimatedTokens, reply }, null);
      const text = reply.parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
      this.#summaries.set(prompt, text);
      return text;
    });
    const through = steps.at(-1)?.position ?? 0;
    chat.addSummary(
      task,
      agent,
      notes,
      formatSummaryMessage(notes, chat.listPrompts(task, agent, through), sizes.room),
      through,
    );
    this.#showWait(null);
  }

  #request(
    model: Model,
    estimatedTokens: number,
    request: Omit<ReplyRequest, 'model' | 'thread' | 'signal'>,
  ): Promise<Reply> {
    return requestReply({
      model,
      thread: `${this.#turn.task}-${this.#agent.id}`,
      signal: this.#signal,
      stallMs: this.#services.retryTiming?.stallMs,
      replaced: this.#replaced,
      onQuiet: (wait) => this.#showWait(wait),
      onDiscarded: (reply) => {
        recordUsage(this.#services.db, this.#owner, { model, estimatedTokens, reply }, null);
        this.#turn.onUsage();
      },
      ...request,
    });
  }

  /** Changes what the next attempt sends. Returns false, or throws a clearer error, if nothing is left to change. */
  #adjustRequest({ id, learned, contextSize: size }: Model, { remedy, context, shortMessage }: ProviderError): boolean {
    const { chat } = this.#services;
    const { task } = this.#turn;
    const { fixed, total, pictures, isShortest } = this.#lastRequest;
    if (remedy === null || remedy === 'wait' || remedy === 'reconnect') return false;
    if (remedy === 'fewer-tokens' || (remedy === 'fewer-bytes' && !pictures)) {
      if (context && context < size) learned.context = context;
      else if (isShortest && remedy === 'fewer-tokens') {
        delete learned.context;
        throw createSmallContextError(`The context of ${getModelName(id)} is too small (${shortMessage})`, fixed);
      }
      // The server named no context size, or the one that we already used, so our token estimate was too low.
      else this.#adjustments.ceiling = Math.floor(fixed + 0.6 * (Math.min(total, this.#adjustments.ceiling) - fixed));
      return true;
    }
    if (remedy === 'drop-reasoning' && chat.forgetReplyModels(task, this.#owner.agent)) return true;
    const flag = LEARNED_FLAGS[remedy];
    if (flag && !learned[flag]) {
      learned[flag] = true;
      return true;
    }
    // Many servers refuse pictures with a message that does not mention them.
    if (!pictures) return false;
    this.#adjustments.pictureRefusal = shortMessage;
    return true;
  }

  /** Waits before a retry. The wait ends early when the user changes the model, its URL or its key. */
  async #waitBeforeRetry(model: Model, milliseconds: number, text: string): Promise<void> {
    const { db } = this.#services;
    const { task } = this.#turn;
    const { promise, resolve } = Promise.withResolvers<void>();
    const timer = setTimeout(resolve, milliseconds);
    const stop = db.listen((event) => {
      const updated = event.type === 'task/updated' && event.task.id === task ? event.task : null;
      if (updated && updated.model !== model.id) resolve();
      if (event.type !== 'model/updated') return;
      // The provider's requested delay still applies while the URL and the key are unchanged.
      const isSame = ({ url, key }: Model): boolean => url === model.url && key === model.key;
      this.#services.resolveModel(this.#turn, this.#signal).then(
        (now) => isSame(now) || resolve(),
        () => resolve(),
      );
    });
    try {
      this.#showWait({ text, retryAt: Date.now() + milliseconds });
      await unlessAborted(promise, this.#signal);
    } finally {
      clearTimeout(timer);
      stop();
    }
  }

  #showWait(wait: ModelWait | null): void {
    this.#turn.onWait(this.#agent.id, wait);
  }

  #addNotice(text: string): void {
    this.#services.chat.addNotice(this.#turn.task, 'notice', text);
  }
}
