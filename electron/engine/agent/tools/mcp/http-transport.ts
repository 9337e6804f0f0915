import {
  type FetchLike,
  isJSONRPCRequest,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
} from '@modelcontextprotocol/client';
import type { RemoteDefinition } from '../../../../protocol/mcp.ts';
import { assertProxyUsable } from '../../../network/settings/host-proxy.ts';
import type { TrafficLimiter } from './traffic-limiter.ts';

/** Makes a request by calling `send`, with the access token of the server's sign-in if there is one. */
export type Authorize = (send: (token?: string) => Promise<Response>) => Promise<Response>;

/** The error message for a request whose stream ended before the answer came. */
export const STREAM_ENDED_MESSAGE = 'The connection ended before it had answered.';

/** The only code that adds a server's headers or its token to a request. It refuses every origin but the server's. */
function createSameOriginFetch(
  { url, headers }: RemoteDefinition,
  limiter: TrafficLimiter,
  authorize: Authorize,
): FetchLike {
  const { origin } = new URL(url);
  return async (address, init) => {
    if (new URL(address).origin !== origin) throw new Error('It pointed to another origin, which is not followed');
    if (!limiter.allowFetch()) throw new Error('It was cut off');
    assertProxyUsable(url);
    const response = await authorize((token) => {
      const all = new Headers(headers);
      for (const [name, value] of new Headers(init?.headers)) all.set(name, value);
      if (token) all.set('authorization', `Bearer ${token}`);
      // The SDK follows a redirect within the origin by calling the outer function again.
      return fetch(address, { ...init, headers: all, redirect: 'manual' });
    });
    if (!response.body) return response;
    const isLines = /event-stream/i.test(response.headers.get('content-type') ?? '');
    const metered = new TransformStream<Uint8Array, Uint8Array>({
      transform: (data, next) =>
        limiter.allowData(data, isLines) ? next.enqueue(data) : next.error(new Error('It was cut off')),
    });
    return new Response(response.body.pipeThrough(metered), response);
  };
}

/** Fails a request as soon as its stream has ended for good. The SDK alone would wait for the timeout. */
class FailFastTransport extends StreamableHTTPClientTransport {
  override send(...[message, options]: Parameters<StreamableHTTPClientTransport['send']>): Promise<void> {
    if (Array.isArray(message) || !isJSONRPCRequest(message)) return super.send(message, options);
    // If the request was already answered, the SDK ignores this second answer.
    const onRequestStreamEnd = (): void =>
      this.onmessage?.({ jsonrpc: '2.0', id: message.id, error: { code: -32603, message: STREAM_ENDED_MESSAGE } });
    return super.send(message, { onRequestStreamEnd, ...options });
  }
}

/** `sse` is the older transport, with one long stream for all answers. */
export function createHttpTransport(
  definition: RemoteDefinition,
  kind: RemoteDefinition['type'],
  limiter: TrafficLimiter,
  authorize: Authorize,
): Transport {
  const [url, options] = [new URL(definition.url), { fetch: createSameOriginFetch(definition, limiter, authorize) }];
  return kind === 'sse' ? new SSEClientTransport(url, options) : new FailFastTransport(url, options);
}
