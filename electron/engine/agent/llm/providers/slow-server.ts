import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { Readable } from 'node:stream';
import { requireModelResponse } from './http.ts';
import type { WireRequest } from './provider.ts';

/**
 * Stands in for `fetch`, which gives up after five silent minutes. A local server is silent while it reads a prompt,
 * and Ollama also while the model writes a tool call. Without a GPU, either can take longer.
 */
export async function postToSlowServer(url: string, { body, ...options }: Partial<WireRequest>): Promise<Response> {
  const answer = await new Promise<IncomingMessage>((resolve, reject) => {
    (url.startsWith('https:') ? https : http)
      .request(url, { ...options, method: 'POST' }, resolve)
      .on('error', reject)
      .end(body);
  });
  const headers = Object.entries(answer.headers).map(([name, value]): [string, string] => [name, String(value)]);
  return requireModelResponse(
    new Response(Readable.toWeb(answer) as ReadableStream, { status: answer.statusCode, headers }),
  );
}

/** Resolves when the server gives any answer, even an error. The request therefore needs no key. */
export async function pingServer(url: string, signal: AbortSignal): Promise<void> {
  await (await fetch(url, { signal, redirect: 'manual' })).body?.cancel();
}
