import { StreamProviderError } from 'ai';
import { LOCAL_STALL_MS } from '../local/llama-server.ts';
import { createNoAnswerError, createStatusError, ErrorMessage } from './http.ts';
import { limitReplyResponse } from './response-limits.ts';
import { postToSlowServer } from './slow-server.ts';

async function* readJsonLines({ body }: Response): AsyncGenerator<unknown> {
  let rest = '';
  for await (const text of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const lines = text.split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? '';
    for (const line of lines) if (line.trim()) yield JSON.parse(line);
  }
  if (rest.trim()) yield JSON.parse(rest);
}

async function* readChunks(response: Response): AsyncGenerator<unknown> {
  for await (const chunk of readJsonLines(response)) {
    const message = ErrorMessage.safeParse(chunk).data;
    if (message !== undefined) throw new StreamProviderError({ message });
    yield chunk;
    if ((chunk as { done?: unknown } | null)?.done) return;
  }
  throw new Error('it ended early');
}

/**
 * Posts a request to Ollama, and returns the chunks of its reply. Ollama's own client is not used, because it cannot
 * cancel a request before the first chunk, skips lines that it cannot parse, and prints them.
 */
export async function streamFromOllama(
  url: string,
  body: object,
  signal?: AbortSignal,
): Promise<AsyncIterable<unknown>> {
  const request = { headers: { 'content-type': 'application/json' }, body: JSON.stringify(body), signal };
  const answer = await postToSlowServer(url, request).catch((cause: unknown) =>
    Promise.reject(createNoAnswerError(url, cause)),
  );
  const response = limitReplyResponse(answer, LOCAL_STALL_MS, 'lines');
  if (!response.ok) throw createStatusError(url, response, await response.text());
  return readChunks(response);
}
