import { APICallError, type AssistantContent, type ModelMessage, RetryError, streamText, type ToolSet } from 'ai';
import { Failure, messageOf } from '../../protocol/failure.ts';
import type { Model } from './models.ts';

export type Part = Extract<Exclude<AssistantContent, string>[number], { type: 'text' | 'reasoning' | 'tool-call' }>;
export type Call = Extract<Part, { type: 'tool-call' }>;

export interface Reply {
  parts: Part[];
  /** The model ran into its limit on output. */
  cutShort: boolean;
}

export interface Request {
  model: Model;
  instructions: string;
  messages: ModelMessage[];
  /** Without `execute`: the SDK only ever proposes. */
  tools: ToolSet;
  signal: AbortSignal;
  onText(text: string): void;
}

// The SDK would print its warnings on the engine's standard output.
globalThis.AI_SDK_LOG_WARNINGS = false;

function rootCause(error: unknown): string {
  const cause = error instanceof Error ? error.cause : null;
  return cause ? rootCause(cause) : messageOf(error) || String((error as { code?: string }).code);
}

function explain(raw: unknown, { id, url, key, keyVariable }: Model): Failure {
  const error = RetryError.isInstance(raw) ? raw.lastError : raw;
  const said =
    error instanceof Error ? error.message : ((error as { message?: string })?.message ?? JSON.stringify(error));
  const detail = (key ? String(said).replaceAll(key, '[the key]') : String(said)).slice(0, 600);
  const status = APICallError.isInstance(error) ? error.statusCode : 200;
  const again = 'then send a message to go on';
  if (status === undefined && /certificate/i.test(rootCause(error))) {
    return new Failure(
      'model_unreachable',
      `The certificate of ${url} is not trusted (${rootCause(error)}). If your network re-signs connections, add its authority to this computer's certificates or name it in NODE_EXTRA_CA_CERTS, and restart Guesthouse.`,
    );
  }
  if (status === undefined) {
    return new Failure(
      'model_unreachable',
      `The model server at ${url} could not be reached (${rootCause(error)}). Check that it runs and that the address is right, ${again}.`,
    );
  }
  if (status === 401 || status === 403) {
    const what = key ? 'rejected the key' : 'needs a key';
    return new Failure(
      'model_key_rejected',
      `The model server at ${url} ${what} (${status}: ${detail}). Enter the right key in the model settings or in ${keyVariable}, ${again}.`,
    );
  }
  if (status === 404) {
    return new Failure(
      'model_not_found',
      `The server at ${url} does not know ${id} (404: ${detail}). Check the model's name, and that the address ends in /v1, ${again}.`,
    );
  }
  return new Failure(
    'model_failed',
    `The model did not answer (${status === 200 ? '' : `${status}: `}${detail}). Wait a little or choose another model, ${again}.`,
  );
}

/** One answer of the model, streamed. */
export async function requestReply(request: Request): Promise<Reply> {
  const { model, instructions, messages, tools, signal } = request;
  try {
    const result = streamText({
      model: model.client,
      instructions,
      messages,
      tools,
      abortSignal: signal,
      onError: () => {},
    });
    for await (const part of result.stream) {
      if (part.type === 'text-delta') request.onText(part.text);
      if (part.type === 'error') throw part.error;
    }
    signal.throwIfAborted();
    const parts = (await result.content).flatMap((part): Part[] => {
      // Signatures and the like must go back to the provider exactly as they came.
      const providerOptions = 'providerMetadata' in part ? part.providerMetadata : undefined;
      if (part.type === 'reasoning' || (part.type === 'text' && part.text.trim()))
        return [{ type: part.type, text: part.text, providerOptions }];
      if (part.type !== 'tool-call') return [];
      return [
        { type: 'tool-call', toolCallId: part.toolCallId, toolName: part.toolName, input: part.input, providerOptions },
      ];
    });
    return { parts, cutShort: (await result.finishReason) === 'length' };
  } catch (error) {
    signal.throwIfAborted();
    throw explain(error, model);
  }
}
