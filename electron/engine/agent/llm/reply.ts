import {
  type ContentPart,
  type LanguageModelUsage,
  type ModelMessage,
  type StepResult,
  streamText,
  type ToolSet,
  wrapLanguageModel,
} from 'ai';
import * as z from 'zod';
import { getModelName } from '../../../protocol/models.ts';
import { type Billing, readBilling } from './billing.ts';
import { mergeDeltasMiddleware, type StreamPart } from './merge-deltas.ts';
import type { ReplyPart } from './parts.ts';
import {
  classifyProviderError,
  createBrokenStreamError,
  createOverflowError,
  type ProviderError,
} from './providers/errors.ts';
import type { ModelConnection, Prompt } from './providers/provider.ts';
import { getRawCallIds, repairStreamedCalls } from './repair-calls.ts';
import { type SilenceOptions, SilenceWatch } from './silence.ts';

/** Servers report a failed reply with finish reasons of their own, which the SDK passes on as unknown ones. */
const FAILED_FINISH = /error|abort|insufficient|malformed|unexpected|missing/i;

/** Anthropic lists what it changed in a request. */
const InputTransformations = z.array(z.object({ type: z.string() })).catch([]);

export interface TokenCounts {
  input: number;
  cached: number;
  output: number;
}

export interface Reply {
  parts: ReplyPart[];
  /** `length` means that the model reached its output limit, and `filter` that the provider withheld the rest. */
  ending: 'whole' | 'length' | 'filter';
  /** Null if the server reports no token counts. */
  tokens: TokenCounts | null;
  billing: Billing;
  /** The server ignored earlier reasoning, because the request before that reasoning had changed. */
  droppedReasoning?: boolean;
}

/** What a reply is charged by. */
export type ReplyUsage = Pick<Reply, 'parts' | 'tokens' | 'billing'>;

export interface ReplyRequest extends SilenceOptions {
  model: ModelConnection & { id: string };
  thread: string;
  instructions: string;
  messages: ModelMessage[];
  /** The tools have no `execute`, so the SDK never runs a call. */
  tools: ToolSet;
  signal: AbortSignal;
  onText?(text: string): void;
  onReasoning?(text: string): void;
  /** Called when the model begins to write a tool call. */
  onCall?(): void;
  /** Called before the request fails, if its reply cannot be used but the server has reported its tokens or its cost. */
  onDiscarded?(usage: ReplyUsage): void;
}

// The SDK would print its warnings on the engine's standard output.
globalThis.AI_SDK_LOG_WARNINGS = false;

function toReplyParts(content: readonly ContentPart<ToolSet>[]): ReplyPart[] {
  const parts = content.flatMap((part): ReplyPart[] => {
    // Provider metadata, such as signatures, must go back to the provider unchanged.
    const providerOptions = 'providerMetadata' in part ? part.providerMetadata : undefined;
    if (part.type === 'reasoning') return [{ type: part.type, text: part.text, providerOptions }];
    if (part.type === 'text' && (part.text.trim() || providerOptions?.google?.thoughtSignature))
      return [{ type: part.type, text: part.text.toWellFormed(), providerOptions }];
    if (part.type !== 'tool-call') return [];
    return [
      { type: 'tool-call', toolCallId: part.toolCallId, toolName: part.toolName, input: part.input, providerOptions },
    ];
  });
  // Providers refuse a message that ends in reasoning, so trailing reasoning is dropped.
  return parts.slice(0, parts.findLastIndex(({ type }) => type !== 'reasoning') + 1);
}

function toTokenCount(count: number | undefined): number {
  return count && count > 0 ? Math.min(Math.round(count), 2 ** 31) : 0;
}

/**
 * Local servers report a full context as an output limit. It counts as an overflow if the request took most of the
 * context, since a shorter request would not help a model that writes without end.
 */
function isCrowdedOut({ inputTokens = 0, outputTokens = 0 }: LanguageModelUsage, context: number | null): boolean {
  return context !== null && inputTokens > context / 2 && inputTokens + outputTokens >= context - 1;
}

/** Returns the error for a reply whose stream has ended without a usable result, or null if the reply can be used. */
function findFailedEnding(
  model: ReplyRequest['model'],
  { finishReason: reason, rawFinishReason: rawReason, usage }: StepResult<ToolSet>,
): ProviderError | null {
  if (reason === 'interrupted' || reason === 'error' || FAILED_FINISH.test(rawReason ?? ''))
    return createBrokenStreamError(model.url, rawReason?.slice(0, 100) ?? 'it ended early');
  if (rawReason === 'model_context_window_exceeded' || (reason === 'length' && isCrowdedOut(usage, model.context)))
    return createOverflowError(getModelName(model.id), 'the context was full before the reply had ended');
  return null;
}

function readTokenCounts({ inputTokens, inputTokenDetails, outputTokens }: LanguageModelUsage): TokenCounts | null {
  const [input, cached] = [toTokenCount(inputTokens), toTokenCount(inputTokenDetails.cacheReadTokens)];
  return input > 0 ? { input, cached, output: toTokenCount(outputTokens) } : null;
}

/** Makes one streaming request to the model, without retries, and returns the whole reply. */
export async function requestReply(request: ReplyRequest): Promise<Reply> {
  const { model, thread, instructions, messages, tools, signal } = request;
  const prompt: Prompt = { instructions: { role: 'system', content: instructions }, messages, tools };
  // Disposing of the watch also ends the request. The server would otherwise keep generating after an error in mid-stream.
  using watch = new SilenceWatch(model, request);
  const rawIds = new Set<string>();
  const onPart = (part: StreamPart): void => {
    // Parts that arrive after an abort must not reach a draft that has been discarded.
    if (signal.aborted || watch.signal.aborted) return;
    // The SDK itself makes the part that starts a stream.
    if (part.type !== 'stream-start') watch.hear();
    if (part.type === 'raw') for (const id of getRawCallIds(part.rawValue)) rawIds.add(id);
    if (part.type === 'text-delta' && part.delta) request.onText?.(part.delta);
    if (part.type === 'reasoning-delta' && part.delta) request.onReasoning?.(part.delta);
    if (part.type === 'reasoning-end') request.onReasoning?.('\n\n');
    if (part.type === 'tool-input-start') request.onCall?.();
  };
  try {
    const result = streamText({
      ...(model.addProviderOptions?.(prompt, thread) ?? prompt),
      model: wrapLanguageModel({ model: model.client, middleware: mergeDeltasMiddleware(onPart) }),
      abortSignal: AbortSignal.any([signal, watch.signal]),
      maxRetries: 0,
      include: { rawChunks: true },
      onError: () => {},
    });
    for await (const part of result.stream) if (part.type === 'error') throw part.error;
    signal.throwIfAborted();
    watch.signal.throwIfAborted();
    const step = await result.finalStep;
    const reason = step.finishReason;
    const usage = {
      parts: toReplyParts(step.content),
      tokens: readTokenCounts(step.usage),
      billing: readBilling(step),
    };
    const failure = findFailedEnding(model, step);
    if (failure) {
      if (usage.tokens || usage.billing.reportedCost) request.onDiscarded?.(usage);
      throw failure;
    }
    const changes = InputTransformations.parse(step.providerMetadata?.anthropic?.inputTransformations);
    return {
      ...usage,
      droppedReasoning: changes.some(({ type }) => type === 'thinking_dropped'),
      parts: repairStreamedCalls(usage.parts, rawIds, reason === 'length'),
      ending: reason === 'length' ? 'length' : reason === 'content-filter' ? 'filter' : 'whole',
    };
  } catch (error) {
    signal.throwIfAborted();
    watch.signal.throwIfAborted();
    throw classifyProviderError(error, model, getModelName(model.id));
  }
}
