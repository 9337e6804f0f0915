import type { IncomingMessage, ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { PROVIDER_FORMATS } from '../../../../protocol/agent-models.ts';
import type { WireFormat } from '../../../../protocol/agents.ts';
import { Failure } from '../../../../protocol/failure.ts';
import { formatBytes } from '../../../../protocol/format.ts';
import { MAIN_AGENT } from '../../../../protocol/task.ts';
import type { ModelWait } from '../../../../protocol/usage.ts';
import { unlessAborted } from '../../../base/abort.ts';
import { parseJson } from '../../../base/json.ts';
import { Semaphore } from '../../../base/semaphore.ts';
import { createHangUpSignal } from '../../../network/proxy.ts';
import type { Database } from '../../../store/database.ts';
import { MB } from '../../../store/disk-space.ts';
import type { Chat } from '../../history/chat.ts';
import { countStepsInTurn, recordRequest } from '../../history/usage.ts';
import { type Model, parseModelId } from '../../llm/models.ts';
import { ProviderError } from '../../llm/providers/errors.ts';
import { isOpenRouter } from '../../llm/providers/openrouter.ts';
import { checkMayRetry, DEFAULT_RETRY_TIMING, getRetryDelay, type RetryTiming } from '../../llm/retry.ts';
import { requireKnownPrice } from '../../loop/cost-limit.ts';
import { TurnPause } from '../../loop/pause.ts';
import { StepLimiter } from '../../loop/step-limiter.ts';
import type { ModelTurn } from '../../runner.ts';
import { watchModelChoice } from '../../turn-model.ts';
import { createOverflowRefusal, Refusal } from './answers.ts';
import type { ModelEndpoint } from './endpoints.ts';
import { estimateJsonTokens } from './estimate.ts';
import { type Outcome, runExchange } from './exchange.ts';
import { classify, FORMAT_NAMES, isAboutAccount, isFinal, refusesUsageOption } from './failures.ts';
import { FormError } from './forms/form.ts';
import { UsageMeter } from './meter.ts';
import { type CheckedRequest, checkBody, lacksUsageOption, type RequestBody } from './request.ts';
import { listToolNames } from './tool-names.ts';

/** Further requests wait, with their bodies unread. */
export const MAX_PARALLEL_REQUESTS = 8;
/** This is Anthropic's own limit. */
const MAX_BODY_BYTES = 32 * MB;
const BODY_DEADLINE_MS = 120_000;
/** Some agents try again without end. Rate limits do not count, since waiting does mend them. */
export const MAX_FAILURES_IN_A_ROW = 24;
/** The rest of a context that is cut silently is left for the reply. */
const PROMPT_SHARE = 0.9;
/** Owns the relay's waits, and the requests that are not the agent's main conversation. */
const SIDE_AGENT = 'relay';

export interface RelayServices {
  db: Database;
  chat: Chat;
  /** Tests shorten the delays. */
  retryTiming?: RetryTiming;
}

export interface RelayedTurn {
  turn: ModelTurn;
  /** Ends the requests that are under way. */
  signal: AbortSignal;
  /** Is called before each request, so that a change of key takes effect at once. */
  resolveModel(): Promise<Model>;
  /** Ends the turn: with a `TurnPause` at a limit, or with a `Failure` that trying again would not mend. */
  end(reason: Error): void;
}

/** A request on its way. The signal aborts when the agent hangs up or the turn is over. */
interface Call {
  request: CheckedRequest;
  outgoing: ServerResponse;
  signal: AbortSignal;
}

async function readBody(incoming: IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  // The rest of a body that is too large is read too, since a client sees no answer until it has sent everything.
  for await (const chunk of incoming) {
    size += chunk.length;
    if (size <= MAX_BODY_BYTES) chunks.push(chunk);
  }
  if (size > MAX_BODY_BYTES) throw new Refusal(413, `The request is larger than ${formatBytes(MAX_BODY_BYTES)}.`);
  return Buffer.concat(chunks);
}

/** Serves the requests of one turn: it checks each, keeps the turn's limits, and records what was spent. */
export class TurnService implements Disposable {
  readonly #services: RelayServices;
  readonly #relayed: RelayedTurn;
  /** The format that the agent was told to speak. */
  readonly #format: WireFormat;
  readonly #limiter: StepLimiter;
  readonly #permits = new Semaphore(MAX_PARALLEL_REQUESTS);
  readonly #closed = new AbortController();
  readonly #signal: AbortSignal;
  readonly #toldOf = new Set<'form' | 'overflow'>();
  /** Each request that is at the provider has a function here, which records what it has spent. */
  readonly #unrecorded = new Set<() => void>();
  /** The tools of the turn's first request that had any. */
  #mainTools: string[] = [];
  #running = 0;
  #failuresInARow = 0;
  #silencesInARow = 0;
  #hasAnswered = false;
  #hasEnded = false;
  #isWaiting = false;

  constructor(services: RelayServices, relayed: RelayedTurn, format: WireFormat) {
    this.#services = services;
    this.#relayed = relayed;
    this.#format = format;
    this.#limiter = new StepLimiter(services.db, relayed.turn);
    this.#signal = AbortSignal.any([relayed.signal, this.#closed.signal]);
  }

  get isBusy(): boolean {
    return this.#running > 0;
  }

  get isOpen(): boolean {
    return !this.#hasEnded && !this.#signal.aborted;
  }

  /** Answers a request, or rejects with what the agent is to be told. */
  async answer(endpoint: ModelEndpoint, incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const signal = AbortSignal.any([this.#signal, createHangUpSignal(outgoing)]);
    let release: (() => void) | undefined;
    this.#running++;
    try {
      release = await this.#permits.acquire(signal);
      const bytes = await unlessAborted(
        readBody(incoming),
        AbortSignal.any([signal, AbortSignal.timeout(BODY_DEADLINE_MS)]),
      );
      const request = { endpoint, headers: incoming.headers, body: this.#check(endpoint.format, bytes) };
      const send = (): Promise<void> => this.#sendWithRetries({ request, outgoing, signal });
      // Counting tokens is free.
      await (endpoint.kind === 'count' ? send() : this.#limiter.runStep(send, signal));
    } catch (error) {
      if (!signal.aborted && (error instanceof Failure || error instanceof TurnPause)) this.#end(error);
      // The reason is for the user. It may name the provider's address, or quote a part of the key.
      throw this.isOpen ? error : new Refusal(400, 'The turn has ended.');
    } finally {
      release?.();
      this.#running--;
    }
  }

  [Symbol.dispose](): void {
    // The turn's totals must be complete before its end is reported.
    for (const record of this.#unrecorded) record();
    this.#showWait(null);
    this.#closed.abort();
  }

  #check(format: WireFormat, bytes: Buffer): RequestBody {
    const json = parseJson(bytes, z.record(z.string(), z.unknown()));
    if (!json) throw new Refusal(400, 'The request is not a JSON object.');
    try {
      return checkBody(format, json);
    } catch (error) {
      if (error instanceof RangeError) throw new Refusal(400, 'The request is nested too deeply.');
      if (!(error instanceof FormError)) throw error;
      const why =
        "The provider's own tools, and whatever else could make it fetch, run or look up something, would go round your approvals of hosts.";
      this.#tellOnce('form', `A request to the model was refused, because it had ${error.message}. ${why}`);
      throw new Refusal(
        400,
        `A request with ${error.message} is not passed on. Use only tools that run in the sandbox, and send files inline.`,
      );
    }
  }

  /** Only a server that cannot be reached is tried again here. An agent knows best how to handle any other error. */
  async #sendWithRetries(call: Call): Promise<void> {
    const { db, retryTiming = DEFAULT_RETRY_TIMING } = this.#services;
    const { task, position: turn } = this.#relayed.turn;
    const { request, outgoing, signal } = call;
    for (let tries = 1; ; tries++) {
      const model = await this.#resolveModel(call);
      // A parallel request may learn of a refusal while this one is under way.
      const asksForUsage = lacksUsageOption(request) && !model.learned.omitOptions;
      using choice = watchModelChoice(db, task);
      const outcome = await this.#send(call, model, choice.signal);
      signal.throwIfAborted();
      // Once the agent has been sent a part of a reply, only the agent can ask again.
      if (choice.signal.aborted && outcome.failure && !outgoing.headersSent) tries = 0;
      else if (
        outcome.kind === 'unreached' &&
        outcome.failure instanceof ProviderError &&
        outcome.failure.isTransient
      ) {
        const hasAnswered = countStepsInTurn(db, { task, turn }) > 0;
        const { milliseconds, retries } = getRetryDelay(outcome.failure, tries, { ...retryTiming, hasAnswered });
        const text = `${outcome.failure.shortMessage}. Retry ${tries} of ${retries}`;
        this.#showWait({ text, retryAt: Date.now() + milliseconds });
        await sleep(milliseconds, undefined, { signal: AbortSignal.any([signal, choice.signal]) })
          .catch(() => signal.throwIfAborted())
          .finally(() => this.#showWait(null));
      } else if (asksForUsage && outcome.kind === 'refused' && refusesUsageOption(outcome.failure)) {
        model.learned.omitOptions = true;
      } else return this.#conclude(outcome, request.endpoint, outgoing);
    }
  }

  #conclude(outcome: Outcome, { kind }: ModelEndpoint, outgoing: ServerResponse): void {
    const { failure } = outcome;
    if (!failure) {
      if (kind !== 'count') [this.#failuresInARow, this.#silencesInARow, this.#hasAnswered] = [0, 0, true];
      return void outgoing.end();
    }
    // Many servers lack the other endpoints, and agents manage without them.
    const isOptional = kind === 'count' || (kind === 'compact' && !isAboutAccount(failure));
    if (isOptional && outcome.kind === 'refused') {
      // A gateway may forbid only this path. Its error could quote a part of the key, or make the agent ask to sign in.
      if (isAboutAccount(failure)) throw new Refusal(404, 'The provider does not count tokens for this key.');
    } else {
      if (isFinal(failure)) throw failure;
      // An agent would ask a silent server again for hours.
      if (failure instanceof ProviderError && failure.silence && kind !== 'count')
        checkMayRetry(failure, ++this.#silencesInARow, this.#hasAnswered);
      const isRateLimit = outcome.kind === 'refused' && outcome.status === 429;
      if (!isRateLimit && ++this.#failuresInARow >= MAX_FAILURES_IN_A_ROW)
        throw new Failure(failure.code, `${failure.message} ${MAX_FAILURES_IN_A_ROW} requests in a row have failed.`);
      if (failure instanceof ProviderError && failure.isTransient)
        this.#showWait({ text: failure.shortMessage, retryAt: null });
    }
    if (outcome.kind === 'answered') outgoing.end();
    else if (outcome.kind === 'refused') outcome.pass();
    else throw new Refusal(502, "The model's answer broke off.");
  }

  async #resolveModel({ request: { endpoint }, signal }: Call): Promise<Model> {
    const model = await unlessAborted(this.#relayed.resolveModel(), signal);
    const { provider, name } = parseModelId(model.id);
    if (!PROVIDER_FORMATS[provider].includes(endpoint.format)) {
      const cause = `${model.id} does not take requests in ${FORMAT_NAMES[endpoint.format]}.`;
      if (endpoint.format !== this.#format) throw new Refusal(404, cause);
      throw new Failure('model_failed', `${cause} Retry, and the agent starts again with that model.`);
    }
    if (/:online(:|$)/.test(name))
      throw new Failure(
        'usage',
        `${name} searches the web at the provider, which would go round your approvals of hosts. Choose the model without ":online".`,
      );
    if (endpoint.kind !== 'count') requireKnownPrice(this.#services.db, this.#relayed.turn.task, model);
    return model;
  }

  async #send({ request, outgoing, signal }: Call, model: Model, replaced: AbortSignal): Promise<Outcome> {
    const isFree = request.endpoint.kind === 'count';
    const estimatedTokens = isFree ? 0 : estimateJsonTokens(request.body);
    try {
      const limit = isFree
        ? undefined
        : await model.findSilentLimit?.(model.contextSize, AbortSignal.any([signal, replaced]));
      if (limit) this.#requireRoom(estimatedTokens, Math.floor(limit * PROMPT_SHARE));
    } catch (error) {
      if (error instanceof Refusal) throw error;
      return { kind: 'unreached', failure: classify(error, model) };
    }
    signal.throwIfAborted();
    if (!this.isOpen) throw new Refusal(400, 'The turn has ended.');
    const tools = listToolNames(request.body);
    if (!isFree && this.#mainTools.length === 0) this.#mainTools = tools;
    const meter = new UsageMeter(request.endpoint.format);
    const record = (): void => {
      if (this.#unrecorded.delete(record)) this.#record(model, meter, estimatedTokens, new Set(tools));
    };
    if (!isFree) this.#unrecorded.add(record);
    this.#showWait(null);
    const outcome = await runExchange({
      ...{ request, model, outgoing, meter, signal, replaced },
      stallMs: this.#services.retryTiming?.stallMs,
      onQuiet: (wait) => this.#showWait(wait),
    });
    if (outcome.kind === 'answered' || outcome.kind === 'broken') record();
    else this.#unrecorded.delete(record);
    return outcome;
  }

  #requireRoom(tokens: number, room: number): void {
    if (tokens <= room) return;
    this.#tellOnce(
      'overflow',
      `A request of about ${tokens.toLocaleString('en')} tokens was refused, because there is room for ${room.toLocaleString('en')} and Ollama would silently drop the rest. If the agent cannot shorten it, raise OLLAMA_CONTEXT_LENGTH, and set the same context size in the model settings.`,
    );
    throw createOverflowRefusal(tokens, room);
  }

  #record(model: Model, meter: UsageMeter, estimatedTokens: number, tools: ReadonlySet<string>): void {
    const { db, chat } = this.#services;
    const { turn } = this.#relayed;
    // The context meter is to show the main conversation. Titles, summaries and subagents have fewer tools than it.
    const agent = this.#mainTools.every((name) => tools.has(name)) ? MAIN_AGENT : SIDE_AGENT;
    const counted = { model, estimatedTokens, ...meter.total(estimatedTokens, isOpenRouter(model)) };
    // The relay cannot tell which message a reply becomes, so the request goes with the message that asked for it.
    recordRequest(db, { task: turn.task, turn: turn.position, agent }, counted, chat.lastRequestId(turn.task));
    turn.onUsage();
  }

  #end(reason: Error): void {
    if (!this.isOpen) return;
    this.#hasEnded = true;
    this.#relayed.end(reason);
  }

  #tellOnce(topic: 'form' | 'overflow', text: string): void {
    if (this.#toldOf.has(topic)) return;
    this.#toldOf.add(topic);
    this.#services.chat.addNotice(this.#relayed.turn.task, 'notice', text);
  }

  #showWait(wait: ModelWait | null): void {
    if (wait === null && !this.#isWaiting) return;
    this.#isWaiting = wait !== null;
    this.#relayed.turn.onWait(SIDE_AGENT, wait);
  }
}
