import type { IncomingHttpHeaders } from 'node:http';
import type { WireFormat } from '../../../../protocol/agents.ts';
import { getModelName, getProvider } from '../../../../protocol/models.ts';
import { isObject } from '../../../base/json.ts';
import { loosenToolSchemas } from '../../llm/local/schemas.ts';
import type { Model } from '../../llm/models.ts';
import { anthropicHeaders } from '../../llm/providers/anthropic.ts';
import { googleHeaders } from '../../llm/providers/google.ts';
import { bearerHeader } from '../../llm/providers/http.ts';
import { isOpenRouter } from '../../llm/providers/openrouter.ts';
import { type ModelEndpoint, toGeminiName } from './endpoints.ts';
import { chatForm } from './forms/chat.ts';
import type { Form } from './forms/form.ts';
import { geminiForm } from './forms/gemini.ts';
import { messagesForm } from './forms/messages.ts';
import { responsesForm } from './forms/responses.ts';

export type RequestBody = Record<string, unknown>;

/** A request from the sandbox whose body has been checked. */
export interface CheckedRequest {
  endpoint: ModelEndpoint;
  headers: IncomingHttpHeaders;
  body: RequestBody;
}

const FORMS: Record<WireFormat, Form> = {
  messages: messagesForm,
  responses: responsesForm,
  chat: chatForm,
  gemini: geminiForm,
};

/** These headers of the agent's say which variant of a format its body is in, or help the provider's cache. */
const PASSED_HEADERS: Record<WireFormat, readonly string[]> = {
  messages: ['anthropic-beta'],
  responses: ['originator', 'session-id', 'x-codex-beta-features', 'x-openai-internal-codex-responses-lite'],
  chat: [],
  gemini: [],
};
const HEADER_VALUE = /^[ -~]{1,2000}$/;

/** Returns a copy of a request's body with only the parts that are known to be safe, or throws a `FormError`. */
export function checkBody(format: WireFormat, body: unknown): RequestBody {
  return FORMS[format](body, '') as RequestBody;
}

/** Whether a stream of chat completions would end without token counts, unless the relay asked for them. */
export function lacksUsageOption({ endpoint, body }: CheckedRequest): boolean {
  const asks = isObject(body.stream_options) && body.stream_options.include_usage === true;
  return endpoint.format === 'chat' && body.stream === true && !asks;
}

export function buildHeaders({ endpoint: { format }, headers }: CheckedRequest, model: Model): Record<string, string> {
  const passed = ['user-agent', ...PASSED_HEADERS[format]].flatMap((name) => {
    const value = headers[name];
    return typeof value === 'string' && HEADER_VALUE.test(value) ? [[name, value]] : [];
  });
  const provider = getProvider(model.id);
  return {
    ...Object.fromEntries(passed),
    'content-type': 'application/json',
    // Compatible servers differ in which of the two headers they read the key from, in Anthropic's format.
    ...(format === 'messages' && anthropicHeaders(model)),
    ...(provider === 'google' ? googleHeaders(model) : provider !== 'anthropic' && bearerHeader(model.key)),
  };
}

/** Addresses a checked body to the task's model, whichever model the agent named. */
export function buildBody(request: CheckedRequest, model: Model): RequestBody {
  const { kind, format } = request.endpoint;
  const [provider, name] = [getProvider(model.id), getModelName(model.id)];
  const body = { ...request.body };
  if (format === 'gemini') {
    for (const field of ['generateContentRequest', 'generate_content_request'])
      if (isObject(body[field])) body[field] = { ...body[field], model: toGeminiName(name) };
    return body;
  }
  body.model = name;
  if (format === 'responses' && kind === 'generate') body.store = false;
  if (lacksUsageOption(request) && !model.learned.omitOptions) body.stream_options = { include_usage: true };
  // OpenAI's reasoning models refuse the older name, which is the one that clients for compatible servers use.
  if (format === 'chat' && provider === 'openai') {
    body.max_completion_tokens ??= body.max_tokens;
    body.max_tokens = undefined;
  }
  // In the Responses format, a tool's `format` is no schema keyword, and a gateway to OpenAI needs it.
  const mayBeLlama =
    provider === 'local' || (provider === 'compatible' && format !== 'responses' && !isOpenRouter(model));
  return mayBeLlama ? loosenToolSchemas(body) : body;
}
