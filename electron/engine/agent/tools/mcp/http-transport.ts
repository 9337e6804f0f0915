import {
  type FetchLike,
  isJSONRPCRequest,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
} from '@modelcontextprotocol/client';
import type { ServerDefinition } from '../../../../protocol/mcp.ts';
import { assertProxyUsable } from '../../../network/settings/host-proxy.ts';
import type { TrafficLimiter } from './traffic-limiter.ts';

type Definition = Exclude<ServerDefinition, { type: 'stdio' }>;

/** The error message for a request whose stream ended before the answer came. */
export const STREAM_ENDED_MESSAGE = 'The connection ended before it had answered.';

/** The only code that adds a server's headers to a request. It refuses every origin but the server's. */
function createSameOriginFetch({ url, headers }: Definition, limiter: TrafficLimiter): FetchLike {
  const { origin } = new URL(url);
  return async (address, init) => {
    if (new URL(address).origin !== origin) throw new Error('It pointed to another origin, which is not followed');
    if (!limiter.allowFetch()) throw new Error('It was cut off');
    assertProxyUsable(url);
    const all = new Headers(headers);
    for (const [name, value] of new Headers(init?.headers)) all.set(name, value);
    // The SDK follows a redirect within the origin by calling this function again.
    const response = await fetch(address, { ...init, headers: all, redirect: 'manual' });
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
  definition: Definition,
  kind: Definition['type'],
  limiter: TrafficLimiter,
): Transport {
  const [url, options] = [new URL(definition.url), { fetch: createSameOriginFetch(definition, limiter) }];
  return kind === 'sse' ? new SSEClientTransport(url, options) : new FailFastTransport(url, options);
}
