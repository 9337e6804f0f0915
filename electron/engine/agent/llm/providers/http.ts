import { APICallError } from 'ai';
import * as z from 'zod';
import { CONTEXT_SIZES } from '../../../../protocol/models.ts';
import { parseJson } from '../../../base/json.ts';
import { assertProxyUsable } from '../../../network/settings/host-proxy.ts';
import { createSizeCheck, limitReplyResponse, withChunkCheck } from './response-limits.ts';

/** This is just under the five minutes of silence after which Node's `fetch` gives up by itself. */
export const STALL_MS = 290_000;
const MAX_LISTING_BYTES = 16 * 1024 * 1024;
const LISTING_DEADLINE_MS = 15_000;

/** The response cannot be from a model server, so a retry is of no use. */
export class NotAModelServerError extends Error {}

/** A context size as a server reports it. An implausible value becomes null. */
export const ContextSize = z.int().min(256).max(CONTEXT_SIZES.most).nullable().catch(null);

/** Parses a list, and drops the entries that do not match. */
export function lenientArray<T>(entry: z.ZodType<T>): z.ZodType<T[]> {
  return z
    .array(z.unknown())
    .transform((items) => items.slice(0, 5000).flatMap((item) => entry.safeParse(item).data ?? []));
}

export const ModelName = z.string().min(1).max(300);

/** Throws if the response is a redirect or a web page. */
export async function requireModelResponse(response: Response): Promise<Response> {
  const { status, headers, body } = response;
  const redirects = status >= 300 && status < 400;
  if (redirects || (response.ok && headers.get('content-type')?.startsWith('text/html'))) {
    await body?.cancel();
    throw new NotAModelServerError(
      redirects
        ? `it redirects to ${headers.get('location')?.slice(0, 200)}, where the key is not sent`
        : 'it answers with a web page',
    );
  }
  return response;
}

async function fetchWithoutRedirects(input: string | URL | Request, init?: RequestInit): Promise<Response> {
  // Following a redirect could carry the key to another host.
  return requireModelResponse(await fetch(input, { ...init, redirect: 'manual' }));
}

/** The `fetch` of every model client. */
export const modelFetch: typeof fetch = async (input, init) =>
  limitReplyResponse(await fetchWithoutRedirects(input, init), STALL_MS);

/** The message of an error body, in OpenAI's form or as the plain text that Ollama and LM Studio send. */
export const ErrorMessage = z
  .object({ error: z.union([z.string(), z.object({ message: z.string() })]) })
  .transform(({ error }) => (typeof error === 'string' ? error : error.message));

/** Builds the error that the SDK would throw for a response with an error status. */
export function createStatusError(url: string, { status, headers }: Response, text: string): APICallError {
  const data = parseJson(text, z.unknown()) ?? undefined;
  return new APICallError({
    url,
    requestBodyValues: null,
    message: ErrorMessage.safeParse(data).data ?? '',
    statusCode: status,
    responseHeaders: Object.fromEntries(headers),
    responseBody: text,
    data,
  });
}

/** Builds the error that the SDK would throw for a request that got no response. */
export function createNoAnswerError(url: string, cause: unknown): APICallError {
  return new APICallError({ url, requestBodyValues: null, message: 'No answer', cause });
}

/**
 * Throws the same errors as the SDK's own requests, so that `classifyProviderError` handles both. With `query`, the
 * request is a POST of that value.
 */
export async function getJson<T>(
  url: string,
  headers: Record<string, string>,
  shape: z.ZodType<T>,
  signal: AbortSignal,
  query?: object,
): Promise<T> {
  assertProxyUsable(url);
  const init = {
    headers,
    signal: AbortSignal.any([signal, AbortSignal.timeout(LISTING_DEADLINE_MS)]),
    ...(query && { method: 'POST', body: JSON.stringify(query) }),
  };
  const [response, text] = await fetchWithoutRedirects(url, init)
    .then(
      async (answer) =>
        [answer, await withChunkCheck(answer, createSizeCheck(MAX_LISTING_BYTES, 'its answer')).text()] as const,
    )
    .catch((cause: unknown) => Promise.reject(createNoAnswerError(url, cause)));
  if (!response.ok) throw createStatusError(url, response, text);
  const result = shape.safeParse(parseJson(text, z.unknown()) ?? undefined);
  if (!result.success) throw new NotAModelServerError('its answer is not a list of models');
  return result.data;
}

export function bearerHeader(key: string | null): Record<string, string> {
  return key ? { authorization: `Bearer ${key}` } : {};
}
