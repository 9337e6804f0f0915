import type { ServerResponse } from 'node:http';
import type { WireFormat } from '../../../../protocol/agents.ts';
import { type ListingEndpoint, toGeminiName } from './endpoints.ts';
import type { ModelRoute } from './route.ts';

// The answers that the relay gives itself, each in the shape that a client of the format expects.

/** The name of each status in Anthropic's and OpenAI's errors, and in Google's. */
const ERROR_NAMES = {
  400: ['invalid_request_error', 'INVALID_ARGUMENT'],
  401: ['authentication_error', 'UNAUTHENTICATED'],
  404: ['not_found_error', 'NOT_FOUND'],
  413: ['request_too_large', 'INVALID_ARGUMENT'],
  502: ['api_error', 'UNAVAILABLE'],
} as const;

/** Why the relay did not pass a request on, as the agent is told. */
export class Refusal extends Error {
  readonly status: keyof typeof ERROR_NAMES;
  /** OpenAI's code for the error, if clients act on it. */
  readonly code: string | null;

  constructor(status: Refusal['status'], message: string, code: string | null = null) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** A client that shortens its conversation when the context is full looks for Anthropic's wording or OpenAI's code. */
export function createOverflowRefusal(tokens: number, limit: number): Refusal {
  return new Refusal(400, `prompt is too long: ${tokens} tokens > ${limit} maximum`, 'context_length_exceeded');
}

function sendJson(outgoing: ServerResponse, status: number, body: object): void {
  outgoing.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}

/** Sends an error, or cuts the response if it has already begun. */
export function sendRefusal(outgoing: ServerResponse, format: WireFormat, refusal: Refusal): void {
  if (outgoing.headersSent) return void outgoing.destroy();
  const { status, code } = refusal;
  const message = `Guesthouse: ${refusal.message}`;
  const [type, googleStatus] = ERROR_NAMES[status];
  if (format === 'messages') sendJson(outgoing, status, { type: 'error', error: { type, message } });
  else if (format === 'gemini') sendJson(outgoing, status, { error: { code: status, message, status: googleStatus } });
  else sendJson(outgoing, status, { error: { message, type, param: null, code } });
}

/** Lists the task's model alone, without asking the provider. */
export function sendListing(
  outgoing: ServerResponse,
  { kind }: ListingEndpoint,
  { format, model, contextSize }: ModelRoute,
): void {
  if (format === 'gemini') {
    const supportedGenerationMethods = ['generateContent', 'countTokens'];
    const entry = {
      name: toGeminiName(model),
      displayName: model,
      inputTokenLimit: contextSize,
      supportedGenerationMethods,
    };
    sendJson(outgoing, 200, kind === 'list' ? { models: [entry] } : entry);
    return;
  }
  const entry =
    format === 'messages'
      ? { type: 'model', id: model, display_name: model, created_at: new Date(0), max_input_tokens: contextSize }
      : { object: 'model', id: model, created: 0, owned_by: 'guesthouse', context_length: contextSize };
  sendJson(outgoing, 200, kind === 'list' ? { object: 'list', data: [entry], has_more: false } : entry);
}
