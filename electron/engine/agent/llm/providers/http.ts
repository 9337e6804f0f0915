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

async function fetchWithoutRedirects(input: string | URL | Request, init?: RequestInit): Promise<Response> {
  // Following a redirect could carry the key to another host.
  const response = await fetch(input, { ...init, redirect: 'manual' });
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

/** The `fetch` of every model client. */
export const modelFetch: typeof fetch = async (input, init) =>
  limitReplyResponse(await fetchWithoutRedirects(input, init), STALL_MS);

/** Throws the same errors as the SDK's own requests, so that `classifyProviderError` handles both. */
export async function getJson<T>(
  url: string,
  headers: Record<string, string>,
  shape: z.ZodType<T>,
  signal: AbortSignal,
): Promise<T> {
  assertProxyUsable(url);
  const request = { url, requestBodyValues: null };
  const init = { headers, signal: AbortSignal.any([signal, AbortSignal.timeout(LISTING_DEADLINE_MS)]) };
  const [response, text] = await fetchWithoutRedirects(url, init)
    .then(
      async (answer) =>
        [answer, await withChunkCheck(answer, createSizeCheck(MAX_LISTING_BYTES, 'its answer')).text()] as const,
    )
    .catch((cause: unknown) => {
      throw new APICallError({ ...request, message: 'No answer', cause });
    });
  const data = parseJson(text, z.unknown()) ?? undefined;
  if (!response.ok) {
    const said = z.object({ error: z.object({ message: z.string() }) }).safeParse(data).data?.error.message;
    throw new APICallError({ ...request, message: said ?? '', statusCode: response.status, responseBody: text, data });
  }
  const result = shape.safeParse(data);
  if (!result.success) throw new NotAModelServerError('its answer is not a list of models');
  return result.data;
}

export function bearerHeader(key: string | null): Record<string, string> {
  return key ? { authorization: `Bearer ${key}` } : {};
}
