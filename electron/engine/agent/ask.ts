import type { ModelMessage, ToolSet } from 'ai';
import { Failure } from '../../protocol/failure.ts';
import { MAIN_AGENT } from '../../protocol/task.ts';
import type { ModelWait } from '../../protocol/usage.ts';
import { unlessAborted } from '../base/abort.ts';
import type { StoredMessage } from './chat.ts';
import { handOver, SUMMARY_INSTRUCTIONS, summarise } from './compact.ts';
import type { Draft } from './draft.ts';
import { type Fitted, fitToContext } from './fit.ts';
import type { Model } from './models.ts';
import { refusePictures } from './pictures.ts';
import type { PinnedInstructions } from './pinned.ts';
import { type Remedy, Trouble } from './providers/trouble.ts';
import { type Reply, type Request, requestReply } from './reply.ts';
import { USUAL_PACE, waitAfter } from './retry.ts';
import type { Turn } from './runner.ts';
import type { LoopServices } from './services.ts';
import { tokensIn, tokensOfTools } from './tokens.ts';
import { type Step, stepsOf } from './transcript.ts';
import { ratioFor, recordUsage, type Spender, stepsInTurn } from './usage.ts';

const MOST_REMEDIES = 10;

/** The remedies that are remembered for a model, with the flag in `LearnedLimits` that each sets. */
const LEARNED_FLAGS: Partial<Record<Remedy, 'alternateRoles' | 'omitOptions'>> = {
  'alternate-roles': 'alternateRoles',
  'drop-options': 'omitOptions',
  'drop-reasoning': 'omitOptions',
};

/** The part of a request that comes before the conversation. */
export interface Frame {
  instructions: string;
  tools: ToolSet;
}

/** The agent that a request is made for. */
interface RequestingAgent {
  id: string;
  pinned: PinnedInstructions;
  buildPreamble(model: Model): Promise<Frame>;
}

export interface Answer {
  model: Model;
  /** Our own estimate of the request's tokens. */
  guess: number;
  reply: Reply;
  /** The streamed chat message, which the caller must finish or discard. */
  draft: Draft;
  thread: StoredMessage[];
}

/**
 * Gets one agent's next reply from the model. It fits the conversation into the context window, compacting it if need
 * be, and adjusts or retries a request that fails.
 */
export class Asking {
  readonly #services: LoopServices;
  readonly #turn: Turn;
  readonly #signal: AbortSignal;
  readonly #agent: RequestingAgent;
  readonly #spender: Spender;
  /** Summaries by prompt, so that a compaction that fails halfway does not pay for its earlier pieces again. */
  readonly #summaries = new Map<string, string>();
  /**
   * What the server's refusals of this request have made us change: a lower limit on tokens, and leaving out the
   * pictures (with the refusal's text). Both are reset when the model or the server changes.
   */
  #mends = { model: '', ceiling: Number.POSITIVE_INFINITY, pictureRefusal: null as string | null };
  /** The size of the last request, in the server's tokens. `fixed` is the instructions and the tools. */
  #sent = { fixed: 0, total: 0, pictures: false };

  constructor(services: LoopServices, turn: Turn, signal: AbortSignal, agent: RequestingAgent) {
    this.#services = services;
    this.#turn = turn;
    this.#signal = signal;
    this.#agent = agent;
    this.#spender = { task: turn.task, turn: turn.position, agent: agent.id };
  }

  async answer(): Promise<Answer> {
    const { db, retryTiming = USUAL_PACE } = this.#services;
    let [failures, remedies] = [0, 0];
    for (;;) {
      this.#signal.throwIfAborted();
      const model = await this.#services.resolveModel(this.#turn, this.#signal);
      if (`${model.url} ${model.id}` !== this.#mends.model) {
        this.#mends = { model: `${model.url} ${model.id}`, ceiling: Number.POSITIVE_INFINITY, pictureRefusal: null };
        failures = 0;
      }
      try {
        return await this.#attempt(model);
      } catch (error) {
        // The error tells the user to raise the server's context size, so forget the size that we learned.
        if (error instanceof Failure && error.code === 'context_too_small' && !(error instanceof Trouble))
          delete model.lessons.context;
        if (!(error instanceof Trouble)) throw error;
        if (remedies < MOST_REMEDIES && this.#mend(model, error)) remedies++;
        else if (!error.mayPass) throw error;
        else {
          const hasAnswered = stepsInTurn(db, this.#spender) > 0;
          const { milliseconds, retries } = waitAfter(error, ++failures, { ...retryTiming, hasAnswered });
          await this.#wait(model, milliseconds, `${error.brief}. Retry ${failures} of ${retries}`);
        }
      } finally {
        this.#show(null);
      }
    }
  }

  async #attempt(model: Model): Promise<Answer> {
    const { db, chat } = this.#services;
    const { task, agent } = this.#spender;
    const frame = await this.#agent.buildPreamble(model);
    const { thread, instructions, messages, guess, isClipped } = await this.#fit(model, frame);

    const draft = chat.draft(task, agent, model.id);
    try {
      const reply = await this.#request(model, {
        instructions,
        messages,
        tools: frame.tools,
        onText: (text) => draft.append(text),
        onReasoning: (text) => draft.think(text),
        onCall: () => draft.endThought(),
      });
      const { pictureRefusal, ceiling } = this.#mends;
      // The adjusted request worked, which shows that the adjustments were the right ones.
      if (pictureRefusal !== null) {
        refusePictures(db, thread.at(-1)?.id ?? '', model.id);
        this.#tell(`The model refused the pictures (${pictureRefusal}), so the agent goes on without them.`);
      }
      if (model.assumed && ceiling < model.size) model.lessons.context = ceiling;
      if (isClipped) this.#tell("The message is too long for this model's context. It saw only the start and the end.");
      return { model, guess, reply, draft, thread };
    } catch (error) {
      // A subagent's partial reply is dropped, since a resumed turn would mistake it for the report.
      if (this.#signal.aborted && agent === MAIN_AGENT) draft.cutOff();
      else draft.discard();
      throw error;
    }
  }

  async #fit(model: Model, frame: Frame): Promise<Fitted & { thread: StoredMessage[]; instructions: string }> {
    const { db, chat, gate } = this.#services;
    const { task, agent } = this.#spender;
    const ratio = ratioFor(db, this.#spender, model.id);
    const toolTokens = await tokensOfTools(frame.tools);
    for (let mayCompact = true; ; mayCompact = false) {
      // Messages that the user typed during a wait or a compaction go into this request.
      if (agent === MAIN_AGENT) chat.deliverQueued(task);
      const thread = chat.thread(task, agent);
      const { instructions, thread: noted } = this.#agent.pinned.apply(frame.instructions, thread);
      const steps = stepsOf(noted, gate.actions.ofAgent(task, agent));
      const fixed = tokensIn(instructions) + toolTokens;
      const context = Math.min(model.size, this.#mends.ceiling);
      const plan = fitToContext(db, steps, model, {
        context,
        ratio,
        fixed,
        mayCompact,
        omitPictures: this.#mends.pictureRefusal !== null,
      });
      this.#sent = { fixed: fixed * ratio, total: 0, pictures: false };
      if ('cut' in plan) await this.#compact(model, steps.slice(0, plan.cut), plan, ratio);
      else {
        this.#sent = { ...this.#sent, total: plan.guess * ratio, pictures: plan.hasPictures };
        return { ...plan, thread, instructions };
      }
    }
  }

  async #compact(model: Model, steps: Step[], sizes: { size: number; room: number }, ratio: number): Promise<void> {
    const { db, chat } = this.#services;
    const { task, agent } = this.#spender;
    const notes = await summarise(steps, sizes, async (prompt) => {
      const known = this.#summaries.get(prompt);
      if (known !== undefined) return known;
      this.#show({ text: 'Summarising the conversation, to make room in the context', retryAt: null });
      const guess = tokensIn([SUMMARY_INSTRUCTIONS, prompt]);
      this.#sent.total = guess * ratio;
      const messages: ModelMessage[] = [{ role: 'user', content: prompt }];
      const request = { instructions: SUMMARY_INSTRUCTIONS, messages, tools: {}, onQuiet: undefined };
      const reply = await this.#request(model, request);
      recordUsage(db, this.#spender, { model, guess, reply }, null);
      const text = reply.parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
      this.#summaries.set(prompt, text);
      return text;
    });
    const through = steps.at(-1)?.position ?? 0;
    chat.addSummary(task, agent, notes, handOver(notes, chat.requests(task, agent, through), sizes.room), through);
    this.#show(null);
  }

  #request(model: Model, request: Omit<Request, 'model' | 'thread' | 'signal'>): Promise<Reply> {
    return requestReply({
      model,
      thread: `${this.#turn.task}-${this.#agent.id}`,
      signal: this.#signal,
      stallMs: this.#services.retryTiming?.stallMs,
      onQuiet: (quiet) => this.#show(quiet ? { text: 'Still waiting for the model', retryAt: null } : null),
      ...request,
    });
  }

  /** Changes what the next attempt sends. Returns false when there is nothing left to change. */
  #mend({ lessons, size }: Model, { remedy, context, brief }: Trouble): boolean {
    const { chat } = this.#services;
    const { task } = this.#turn;
    const { fixed, total, pictures } = this.#sent;
    if (remedy === null || remedy === 'wait' || remedy === 'reconnect') return false;
    if (remedy === 'fewer-tokens' || (remedy === 'fewer-bytes' && !pictures)) {
      if (context && context < size) lessons.context = context;
      // The server named no context size, or the one that we already used, so our token estimate was too low.
      else this.#mends.ceiling = Math.floor(fixed + 0.6 * (Math.min(total, this.#mends.ceiling) - fixed));
      return true;
    }
    if (remedy === 'drop-reasoning' && chat.disownReplies(task, this.#spender.agent)) return true;
    const flag = LEARNED_FLAGS[remedy];
    if (flag && !lessons[flag]) {
      lessons[flag] = true;
      return true;
    }
    // Many servers refuse pictures with a message that does not mention them.
    if (!pictures) return false;
    this.#mends.pictureRefusal = brief;
    return true;
  }

  /** Waits before a retry. The wait ends early when the user changes the model, its URL or its key. */
  async #wait(model: Model, milliseconds: number, text: string): Promise<void> {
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
      this.#show({ text, retryAt: Date.now() + milliseconds });
      await unlessAborted(promise, this.#signal);
    } finally {
      clearTimeout(timer);
      stop();
    }
  }

  #show(wait: ModelWait | null): void {
    this.#turn.onWait(this.#agent.id, wait);
  }

  #tell(text: string): void {
    this.#services.chat.addNotice(this.#turn.task, 'notice', text);
  }
}
